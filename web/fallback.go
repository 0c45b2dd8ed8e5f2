package web

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"

	"throng/engine"
	"throng/internal/httphead"
)

// fallbackQueue is how many connections may wait for net/http to take them.
const fallbackQueue = 4096

// fallback is net/http, with the loops as its listener.
type fallback struct {
	server   *Server
	http     *http.Server
	incoming chan *bridge
	closed   chan struct{}
	serving  sync.WaitGroup
}

type (
	bridgeKey struct{}
	restKey   struct{}
)

func bridgeOf(r *http.Request) *bridge { return r.Context().Value(bridgeKey{}).(*bridge) }

func startFallback(s *Server) *fallback {
	f := &fallback{server: s, incoming: make(chan *bridge, fallbackQueue), closed: make(chan struct{})}
	options := s.settings.Load()
	f.http = &http.Server{
		Handler:           f,
		MaxHeaderBytes:    options.HeadSize,
		ReadHeaderTimeout: options.HeadTimeout,
		ReadTimeout:       options.HeadTimeout + options.StallTimeout, // for bodies that net/http reads without us
		WriteTimeout:      forever,
		IdleTimeout:       options.IdleTimeout,
		ErrorLog:          slog.NewLogLogger(options.Logger.Handler(), slog.LevelWarn),
		Protocols:         new(http.Protocols),
		ConnState: func(c net.Conn, state http.ConnState) {
			if b, ok := c.(*bridge); ok {
				b.onState(state)
			}
		},
		ConnContext: func(ctx context.Context, c net.Conn) context.Context {
			return context.WithValue(ctx, bridgeKey{}, c)
		},
	}
	// The engine has done any TLS, so to net/http all HTTP/2 is clear text.
	f.http.Protocols.SetHTTP1(true)
	f.http.Protocols.SetUnencryptedHTTP2(true)
	f.serving.Go(func() { _ = f.http.Serve(f) }) // it ends only by close
	return f
}

// take gives c, with its unconsumed input, to net/http: for a request of
// length bytes, or for good if that is unbounded.
func (f *fallback) take(c *engine.Conn, length int) {
	c.SetSilence(0)
	if c.SetDeadline(0); f.server.draining.Load() {
		c.SetDeadline(drainGrace) // Draining has been, and does not come again
	}
	b := newBridge(c, f.server, length)
	select {
	case f.incoming <- b:
		c.SetHandler(b)
		select {
		case <-f.closed:
			f.refuseWaiting()
		default:
		}
	default:
		Refuse(c, http.StatusServiceUnavailable, "too many requests are waiting", "Retry-After", RetryAfter())
	}
}

func (f *fallback) close() {
	_ = f.http.Close()
	f.serving.Wait()
	f.refuseWaiting()
}

// refuseWaiting ends the connections that net/http, being closed, will never take.
func (f *fallback) refuseWaiting() {
	for {
		select {
		case b := <-f.incoming:
			b.detach(func(c *engine.Conn) {
				Refuse(c, http.StatusServiceUnavailable, engine.ErrStopped.Error(), "Retry-After", RetryAfter())
			})
		default:
			return
		}
	}
}

func (f *fallback) Accept() (net.Conn, error) {
	select {
	case b := <-f.incoming:
		return b, nil
	case <-f.closed:
		return nil, net.ErrClosed
	}
}

func (f *fallback) Close() error   { close(f.closed); return nil } // net/http calls it once
func (f *fallback) Addr() net.Addr { return &net.TCPAddr{} }

func (f *fallback) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	options := f.server.settings.Load()
	r.TLS = bridgeOf(r).tls
	route, rest, err := options.routes.find([]byte(sentPath(r)))
	if len(rest) > 0 {
		r = r.WithContext(context.WithValue(r.Context(), restKey{}, rest))
	}
	if r.ContentLength != 0 {
		body := newTimedBody(w, r, options.StallTimeout)
		defer body.end()
		r = r.WithContext(r.Context())
		r.Body = http.MaxBytesReader(w, body, int64(options.BodySize))
		defer removeUploads(r)
	}
	if r.ProtoMajor == 2 {
		stream := &timedStream{ResponseWriter: w, timeout: options.StallTimeout}
		defer stream.allow(options.StallTimeout) // net/http sends what the handler leaves
		w = stream
	}
	switch {
	case err != nil:
		refuseRequest(w, r, err.status, err.text)
	case route.Upgrader != nil && asksForWebSocket(r):
		f.giveBack(w, r, options)
	case route.Handler == nil:
		w.Header().Set("Upgrade", "websocket")
		w.Header().Set("Connection", "Upgrade")
		refuseRequest(w, r, http.StatusUpgradeRequired, "this path takes WebSocket connections")
	case r.ContentLength > int64(options.BodySize):
		refuseBody(w, r, options.BodySize)
	default:
		route.Handler.ServeHTTP(w, r)
	}
}

// removeUploads does for our copy of a request what net/http does for its own.
func removeUploads(r *http.Request) {
	if r.MultipartForm != nil {
		_ = r.MultipartForm.RemoveAll()
	}
}

func refuseBody(w http.ResponseWriter, r *http.Request, limit int) {
	refuseRequest(w, r, http.StatusRequestEntityTooLarge, fmt.Sprintf("the body is over message_size (%d bytes)", limit))
}

// refuseRequest answers at once. To keep the connection, net/http would first wait for the body.
func refuseRequest(w http.ResponseWriter, r *http.Request, status int, text string) {
	if r.ContentLength != 0 && r.ProtoMajor == 1 {
		w.Header()["Connection"] = append([]string{"close"}, w.Header()["Connection"]...)
	}
	http.Error(w, text, status)
}

// sentPath avoids EscapedPath, which may encode afresh and so lose an encoded slash.
func sentPath(r *http.Request) string {
	if r.URL.RawPath != "" {
		return r.URL.RawPath
	}
	return "/" + strings.TrimPrefix(r.URL.EscapedPath(), "/")
}

func asksForWebSocket(r *http.Request) bool {
	line := "Upgrade:" + strings.Join(r.Header.Values("Upgrade"), ",") + "\r\n"
	return httphead.Fields(line).HasToken("Upgrade", "websocket")
}

// giveBack returns an upgrade to the loop as a plain head, so that it passes
// the same checks as any other.
func (f *fallback) giveBack(w http.ResponseWriter, r *http.Request, options *settings) {
	var head bytes.Buffer
	fmt.Fprintf(&head, "%s %s?%s %s\r\nHost: %s\r\n", r.Method, sentPath(r), r.URL.RawQuery, r.Proto, r.Host)
	_ = r.Header.Write(&head)
	head.WriteString("\r\n")
	if _, plain := httphead.ParseRequest(head.Bytes()); !plain || r.ContentLength != 0 {
		refuseRequest(w, r, http.StatusBadRequest, "a WebSocket handshake must be a well-formed HTTP/1.1 request with no body")
		return
	}
	_, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	early, _ := buffered.Peek(buffered.Reader.Buffered())
	bridgeOf(r).leave(len(early) > 0, func(c *engine.Conn) {
		f.server.rest(c)
		f.server.serve(c, options, head.Bytes(), head.Len())
	})
}
