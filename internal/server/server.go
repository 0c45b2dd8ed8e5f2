// Package server builds listeners, routes and services from a configuration,
// and drains them.
package server

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/netip"

	"throng/engine"
	"throng/internal/config"
	"throng/internal/echo"
	"throng/internal/gateway"
	"throng/internal/ws"
	"throng/web"
	"throng/websocket"
)

// A Server is a running configuration. Its methods may be called from any goroutine.
type Server struct {
	config   *config.Config
	log      *slog.Logger
	engine   *engine.Engine
	web      *web.Server
	gateways map[string]*gateway.Gateway
	addrs    []netip.AddrPort
	admin    *adminPort
}

// Start serves a checked configuration, and any further routes. Shutdown stops it.
func Start(c *config.Config, log *slog.Logger, extra ...web.Route) (*Server, error) {
	e, err := engine.New(engineOptions(c, log))
	if err != nil {
		return nil, err
	}
	s := &Server{config: c, log: log, engine: e, gateways: map[string]*gateway.Gateway{}}
	if err := s.start(extra); err != nil {
		stopped, cancel := context.WithCancel(context.Background())
		cancel()
		s.Shutdown(stopped)
		return nil, err
	}
	return s, nil
}

func engineOptions(c *config.Config, log *slog.Logger) engine.Options {
	return engine.Options{
		Kind:         engine.Kind(c.Engine.Kind),
		Workers:      c.Engine.Workers,
		Gather:       cmp.Or(c.Engine.Gather.Duration, engine.NoGather),
		MaxConns:     c.Limits.Connections,
		Buffers:      int(c.Limits.Buffers),
		StallTimeout: c.Limits.StallTimeout.Duration,
		CloseTimeout: c.Limits.CloseTimeout.Duration,
		Logger:       log,
	}
}

func (s *Server) start(routes []web.Route) (err error) {
	limits := s.config.Limits
	socketLimits := ws.Limits{
		MessageSize:  int(limits.MessageSize),
		PingAfter:    limits.PingAfter.Duration,
		ReplyTimeout: limits.ReplyTimeout.Duration,
		CloseTimeout: limits.CloseTimeout.Duration,
	}
	for _, p := range s.config.Pools {
		g, err := gateway.New(s.engine, p, socketLimits, s.log)
		if err != nil {
			return err
		}
		s.gateways[p.Name] = g
	}
	for _, r := range s.config.Routes {
		if r.Service == config.ServiceGateway {
			routes = append(routes, web.Route{Path: r.Path, Upgrader: s.gateways[r.Pool].Upgrader(r)})
		} else {
			routes = append(routes, web.Route{Path: r.Path, Upgrader: echo.Messages(websocket.Limits(socketLimits))})
		}
	}
	s.web, err = web.NewServer(web.Options{
		HeadSize:     int(limits.HeadSize),
		HeadTimeout:  limits.HeadTimeout.Duration,
		BodySize:     int(limits.MessageSize),
		StallTimeout: limits.StallTimeout.Duration,
		IdleTimeout:  limits.IdleTimeout.Duration,
		Logger:       s.log,
	}, routes...)
	if err != nil {
		return err
	}
	for _, l := range s.config.Listeners {
		if err := s.listen(l); err != nil {
			return err
		}
	}
	if s.config.Admin.Listen != config.Off {
		s.admin, err = startAdmin(s.config, s.log)
	}
	return err
}

func (s *Server) listen(l config.Listener) error {
	lineLimits := echo.LineLimits{LineSize: int(s.config.Limits.LineSize), IdleTimeout: s.config.Limits.IdleTimeout.Duration}
	handler := s.web.Handler()
	switch l.Service {
	case config.ServiceEcho:
		handler = echo.Lines(lineLimits)
	case config.ServiceSHA256:
		handler = echo.Digests(lineLimits)
	}
	listener, err := s.engine.Listen(l.Address, handler)
	if err != nil {
		return fmt.Errorf("%w (choose another address with --listen or in the file)", err)
	}
	s.addrs = append(s.addrs, listener.Addr())
	s.log.Info("listening", "address", listener.Addr(), "service", cmp.Or(l.Service, "http"), "engine", s.engine.Kind())
	return nil
}

// Addrs returns the address of each listener, in the configuration's order.
func (s *Server) Addrs() []netip.AddrPort { return s.addrs }

// Engine returns the engine that the server runs on.
func (s *Server) Engine() *engine.Engine { return s.engine }

// Gateway returns the gateway of a pool, or nil.
func (s *Server) Gateway(pool string) *gateway.Gateway { return s.gateways[pool] }

// Shutdown stops accepting and lets connections finish, until the drain time is
// over or ctx ends. It then closes the rest, and returns when all has stopped.
func (s *Server) Shutdown(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, s.config.Limits.Drain.Duration)
	defer cancel()
	if s.admin != nil {
		s.admin.draining.Store(true)
		defer s.admin.close()
	}
	for _, g := range s.gateways {
		g.Stop()
	}
	s.engine.Shutdown(ctx)
	if s.web != nil {
		s.web.Close()
	}
}
