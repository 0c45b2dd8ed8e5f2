package engine

import (
	"net"
	"time"
)

const (
	// sharedTurn is how many connections a process takes before it goes to the
	// back of the kernel's line, which otherwise always wakes the first.
	sharedTurn = 16
	// sharedLook is how often a process looks unasked, for a connection whose
	// wake-up went to one that then filled up or died.
	sharedLook = 100 * time.Millisecond
)

// Share is Listen on a socket that other processes accept from too. It takes l
// over. At its connection limit the engine leaves newcomers to the others, until
// SetCrowded says that they have no room either. A Portable engine accepts ahead
// of its loop and so cannot leave them: keep it crowded.
func (e *Engine) Share(l *net.TCPListener, h Handler) (*Listener, error) { return e.serve(l, h, true) }

// Full reports whether the engine is at its connection limit. It waits for a
// loop, so a handler must not call it.
func (e *Engine) Full() (full bool) {
	l := e.loops[0]
	l.call(func() { full = l.overLimit(e.accepted.Load() + 1) })
	return full
}

// SetCrowded says whether all processes that share its listeners are Full. If
// so, newcomers are turned away instead of left waiting.
func (e *Engine) SetCrowded(crowded bool) { e.crowded.Store(crowded) }

// mayAccept steps out of the kernel's line while there is no room.
func (s *Listener) mayAccept() bool {
	l := s.loop
	if !s.shared {
		return true
	}
	open := !l.overLimit(l.engine.accepted.Load()+1) || l.engine.crowded.Load()
	if s.watched && (!open || s.taken >= sharedTurn) {
		l.poller.forget(s.fd)
		s.watched, s.taken = false, 0
	}
	if open && !s.watched {
		s.watched = l.poller.watchShared(s.fd) == nil
	}
	return open
}
