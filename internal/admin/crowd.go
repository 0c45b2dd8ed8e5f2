package admin

import (
	"net"
	"net/http"
	"slices"
	"sync"
)

const maxConnections = 32

// A crowd bounds the port's connections. The oldest of those that are in no request makes
// room, so that forgotten ones cannot keep a health check out.
type crowd struct {
	mu      sync.Mutex
	waiting []net.Conn // oldest first
	busy    []net.Conn
}

func (c *crowd) track(conn net.Conn, state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	same := func(other net.Conn) bool { return other == conn }
	c.waiting, c.busy = slices.DeleteFunc(c.waiting, same), slices.DeleteFunc(c.busy, same)
	switch state {
	case http.StateActive:
		c.busy = append(c.busy, conn)
	case http.StateNew, http.StateIdle:
		if c.waiting = append(c.waiting, conn); len(c.waiting)+len(c.busy) > maxConnections {
			c.waiting[0].Close()
			c.waiting = slices.Delete(c.waiting, 0, 1)
		}
	}
}
