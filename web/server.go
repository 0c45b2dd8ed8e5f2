// Package web serves HTTP on the engine. A loop reads each connection's first
// head, and answers a plain upgrade request itself. Everything else goes to
// net/http, so there is no second HTTP server to disagree with the first.
package web

import (
	"cmp"
	"fmt"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"throng/engine"
	"throng/internal/httphead"
)

// drainGrace lets a request that is on its way arrive when a drain begins.
const drainGrace = time.Second

// Options configure a Server. A zero field takes its default.
type Options struct {
	// HeadSize limits a request's head; by default 32 KiB.
	HeadSize int
	// HeadTimeout is the time to send it; by default 10 s.
	HeadTimeout time.Duration
	// BodySize limits a request's body; by default 16 MiB.
	BodySize int
	// StallTimeout is how long a body may make no progress; by default 30 s.
	StallTimeout time.Duration
	// IdleTimeout is the wait for a further request; by default 5 min.
	IdleTimeout time.Duration
	// Logger defaults to slog.Default.
	Logger *slog.Logger
}

func (o Options) withDefaults() Options {
	o.HeadSize = cmp.Or(o.HeadSize, 32<<10)
	o.HeadTimeout = cmp.Or(o.HeadTimeout, 10*time.Second)
	o.BodySize = cmp.Or(o.BodySize, 16<<20)
	o.StallTimeout = cmp.Or(o.StallTimeout, 30*time.Second)
	o.IdleTimeout = cmp.Or(o.IdleTimeout, 5*time.Minute)
	o.Logger = cmp.Or(o.Logger, slog.Default())
	return o
}

// A Server routes requests. Its methods may be called from any goroutine.
type Server struct {
	settings atomic.Pointer[settings]
	fallback *fallback
}

type settings struct {
	Options
	routes routes
}

// NewServer returns a server for the routes. Close stops it.
func NewServer(options Options, list ...Route) (*Server, error) {
	s := new(Server)
	if err := s.Update(options, list...); err != nil {
		return nil, err
	}
	s.fallback = startFallback(s)
	return s, nil
}

// Update replaces the options and routes for further requests. On a connection
// that net/http keeps alive, the limits of heads and idle time stay the first ones.
func (s *Server) Update(options Options, list ...Route) error {
	routes, err := newRoutes(list)
	if err == nil {
		s.settings.Store(&settings{options.withDefaults(), routes})
	}
	return err
}

// Handler returns what to give to engine.Engine.Listen.
func (s *Server) Handler() engine.Handler { return (*headReader)(s) }

// Close ends the requests that net/http is serving. Upgraded connections belong
// to the engine, and go on.
func (s *Server) Close() { s.fallback.close() }

// headReader serves a connection until its first head is whole. It keeps
// nothing per connection, which would be garbage by the million.
type headReader Server

func (h *headReader) OnEvent(c *engine.Conn, event engine.Event) {
	options := h.settings.Load()
	switch event {
	case engine.Opened:
		c.SetDeadline(options.HeadTimeout)
	case engine.Draining:
		h.fallback.drain() // or that request would be kept alive
		c.SetDeadline(min(drainGrace, options.HeadTimeout))
	case engine.Deadline:
		Refuse(c, http.StatusRequestTimeout, fmt.Sprintf("no whole request head within head_timeout (%v)", options.HeadTimeout))
	case engine.EOF:
		if len(c.Unread()) > 0 {
			Refuse(c, http.StatusBadRequest, "the request head is cut short")
		}
	case engine.Expelled:
		Refuse(c, http.StatusServiceUnavailable, c.Err().Error(), "Retry-After", RetryAfter())
	}
}

func (h *headReader) OnData(c *engine.Conn, data []byte) int {
	options := h.settings.Load()
	length := httphead.End(data, c.Seen())
	switch {
	case length > options.HeadSize || length == 0 && len(data) >= options.HeadSize:
		Refuse(c, http.StatusRequestHeaderFieldsTooLarge, fmt.Sprintf("the request head is over head_size (%d bytes)", options.HeadSize))
	case length == 0 && httphead.NotRequest(data, c.Seen()):
		Refuse(c, http.StatusBadRequest, "this port speaks HTTP")
	case length > 0:
		c.SetDeadline(0)
		if (*Server)(h).upgrade(c, data[:length]) {
			return length
		}
		h.fallback.take(c)
	}
	return 0
}

func (*headReader) OnClose(*engine.Conn, error) {}

func (*headReader) Refusal() []byte {
	return refusal(http.StatusServiceUnavailable, "the server is at its limit of connections", "Retry-After", RetryAfter())
}

// upgrade reports whether head is a plain WebSocket request that it has dealt with.
func (s *Server) upgrade(c *engine.Conn, head []byte) bool {
	r, ok := httphead.ParseRequest(head)
	if !ok || !r.Fields.HasToken("Upgrade", "websocket") {
		return false
	}
	route, rest, err := s.settings.Load().routes.find(r.Path)
	if err != nil {
		Refuse(c, err.status, err.text)
		return true
	}
	if route.Upgrader == nil {
		return false
	}
	route.Upgrader.Upgrade(c, Request{
		Method: r.Method, Path: r.Path, Rest: rest, Query: r.Query, Header: r.Fields, ContentLength: r.ContentLength,
	})
	return true
}
