package websocket

import (
	"time"

	"throng/engine"
	"throng/internal/ws"
)

// Rest stops reading for d, which slows a peer down and drops nothing. Writing goes on.
// It does nothing if d is not above zero or the connection is closing, and Close ends it.
func (c *Conn) Rest(d time.Duration) {
	if d <= 0 || !c.end.CanSend() {
		return
	}
	transport := c.Transport()
	transport.SetHandler((*resting)(c))
	transport.Pause()
	transport.SetDeadline(d)
}

// resting is a wire during a Rest. A type of its own costs a Conn no field.
type resting wire

func (r *resting) OnData(transport *engine.Conn, data []byte) int {
	return (*wire)(r).OnData(transport, data)
}

func (r *resting) OnClose(transport *engine.Conn, err error) { (*wire)(r).OnClose(transport, err) }

func (r *resting) OnEvent(transport *engine.Conn, event engine.Event) {
	w := (*wire)(r)
	if event == engine.Deadline && r.end.CanSend() {
		transport.SetHandler(w)
		if !transport.Full() || r.end.Role() == ws.Client {
			transport.Resume()
		}
		return
	}
	w.OnEvent(transport, event)
	if event == engine.Drained && r.end.CanSend() {
		transport.Pause() // the wire resumed
	}
}
