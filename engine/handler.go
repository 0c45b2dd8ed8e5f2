package engine

import "errors"

// A Handler serves connections. Its methods run on the connection's loop. A
// panic in one of them closes that connection only.
type Handler interface {
	// OnData is given the input not yet consumed, and returns how much of it
	// it consumed. It is called again with the rest until it consumes nothing;
	// what is left then comes back with the next input. It may change data,
	// but not keep it.
	OnData(c *Conn, data []byte) int
	// OnEvent reports a change. Handlers ignore events that they do not know.
	OnEvent(c *Conn, event Event)
	// OnClose is the last call, made once, after the socket is closed. The
	// error is nil after Close, and io.EOF if the peer ended first.
	OnClose(c *Conn, err error)
}

// An Event is something that happened to a connection, other than input.
type Event uint8

const (
	// Opened: the connection was accepted, or its dial succeeded.
	Opened Event = iota + 1
	// Blocked: the peer takes no more output. Pause whatever produces it.
	Blocked
	// Drained: the connection was Full, and all of its output has now gone.
	Drained
	// Deadline: the time given to SetDeadline has passed.
	Deadline
	// Silent: nothing has arrived for the time given to SetSilence.
	Silent
	// HungUp: the peer has finished sending while reading is paused. Input
	// that it sent before may still be waiting.
	HungUp
	// EOF: all input has been offered, and Unread has what was not consumed.
	// The connection then closes, unless the handler pauses it or starts Work,
	// in which case EOF comes again afterwards.
	EOF
	// Moved: the connection has arrived on the loop given to Move.
	Moved
	// Draining: the engine is shutting down, and waits for its accepted
	// connections. It comes again after a Move or a further Drain.
	Draining
	// Expelled: the engine is closing the connection, for the reason in Err.
	// The handler may write its last words.
	Expelled
)

// Reasons for which the engine closes a connection or refuses a request.
var (
	ErrStalled    = errors.New("no progress within the stall timeout")
	ErrOverBudget = errors.New("the buffer budget is used up")
	ErrPanic      = errors.New("the handler panicked")
	ErrStopped    = errors.New("the server is stopping")
	ErrBusy       = errors.New("the queue is full")
	ErrClosed     = errors.New("the connection is closed")
)

// Funcs is a Handler made of functions, any of which may be nil. Without Data,
// input is discarded.
type Funcs struct {
	Data  func(c *Conn, data []byte) int
	Event func(c *Conn, event Event)
	Close func(c *Conn, err error)
}

// OnData calls Data.
func (f Funcs) OnData(c *Conn, data []byte) int {
	if f.Data == nil {
		return len(data)
	}
	return f.Data(c, data)
}

// OnEvent calls Event.
func (f Funcs) OnEvent(c *Conn, event Event) {
	if f.Event != nil {
		f.Event(c, event)
	}
}

// OnClose calls Close.
func (f Funcs) OnClose(c *Conn, err error) {
	if f.Close != nil {
		f.Close(c, err)
	}
}
