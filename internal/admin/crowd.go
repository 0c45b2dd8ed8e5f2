package admin

import (
	"context"
	"net"
	"net/http"
	"slices"
	"sync"
)

const maxConnections = 32

// A crowd bounds the port's connections. The one that has been quiet longest makes room, unless
// its request has shown the token, so that forgotten or stalled ones cannot keep a health check out.
type crowd struct {
	mu      sync.Mutex
	waiting []net.Conn // oldest first
	kept    []net.Conn
}

type connKey struct{}

func withConn(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, conn)
}

func (c *crowd) track(conn net.Conn, state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.remove(conn); state == http.StateClosed || state == http.StateHijacked {
		return
	}
	if c.waiting = append(c.waiting, conn); len(c.waiting)+len(c.kept) > maxConnections {
		c.waiting[0].Close()
		c.waiting = slices.Delete(c.waiting, 0, 1)
	}
}

// keep spares the connection of r until r is answered.
func (c *crowd) keep(r *http.Request) {
	conn := r.Context().Value(connKey{}).(net.Conn)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.remove(conn)
	c.kept = append(c.kept, conn)
}

func (c *crowd) remove(conn net.Conn) {
	same := func(other net.Conn) bool { return other == conn }
	c.waiting, c.kept = slices.DeleteFunc(c.waiting, same), slices.DeleteFunc(c.kept, same)
}
