package server

import (
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"

	"throng/internal/config"
)

// adminPort is apart from the engine, so that it answers at the connection
// limit and during a drain.
type adminPort struct {
	http     *http.Server
	draining atomic.Bool
	serving  sync.WaitGroup
}

func startAdmin(c *config.Config, log *slog.Logger) (*adminPort, error) {
	listener, err := net.Listen("tcp", c.Admin.Listen)
	if err != nil {
		return nil, fmt.Errorf("the admin port: %w (choose another with --admin, or --admin off)", err)
	}
	a, mux := new(adminPort), http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if a.draining.Load() {
			http.Error(w, "draining", http.StatusServiceUnavailable)
		} else {
			_, _ = fmt.Fprintln(w, "ok")
		}
	})
	a.http = &http.Server{Handler: mux, ReadTimeout: c.Limits.HeadTimeout.Duration, IdleTimeout: c.Limits.IdleTimeout.Duration}
	a.serving.Go(func() { _ = a.http.Serve(listener) }) // it ends only by close
	log.Info("the admin port is open", "address", listener.Addr())
	return a, nil
}

func (a *adminPort) close() {
	_ = a.http.Close()
	a.serving.Wait()
}
