package engine

import (
	"errors"
	"net/netip"
	"time"
)

const (
	// acceptBurst is the most connections that a listener takes in one turn.
	acceptBurst = 64
	// acceptRetry is the wait when the kernel cannot accept at all.
	acceptRetry = 50 * time.Millisecond
	// refusalLogGap keeps a flood of newcomers from flooding the log.
	refusalLogGap = 10 * time.Second
)

// A Refuser is a Handler with something to say to a newcomer that is turned
// away at the connection limit.
type Refuser interface {
	Refusal() []byte
}

// A Listener accepts connections and deals them out to the engine's loops. Its
// methods may be called from any goroutine, but Close not from a handler.
type Listener struct {
	loop    *Loop
	addr    netip.AddrPort
	handler Handler

	// Owned by the loop.
	fd   int32
	turn int // the loop that gets the next connection
}

// acceptor is one loop's listeners.
type acceptor struct {
	listeners []*Listener
	pending   bool // one of them may have a connection waiting
	retry     *Alarm
	spare     spareDescriptor
	quietTill time.Duration
}

// Listen accepts TCP connections on address, as net.Listen spells it. Each
// starts with the handler h, and with the event Opened.
func (e *Engine) Listen(address string, h Handler) (*Listener, error) {
	fd, err := listen(address)
	if err != nil {
		return nil, err
	}
	l := e.loops[int(e.listens.Add(1))%len(e.loops)]
	listener := &Listener{loop: l, addr: localAddress(fd), handler: h, fd: fd}
	err = ErrStopped
	l.call(func() {
		if l.stopping || e.draining.Load() {
			return
		}
		if err = l.poller.watch(fd, listenerSlot, 0); err == nil {
			l.acceptor.listeners = append(l.acceptor.listeners, listener)
			l.acceptor.spare.hold()
		}
	})
	if err != nil {
		closeSocket(fd, false)
		return nil, err
	}
	return listener, nil
}

// Addr returns the address listened on, with the port that the kernel chose.
func (s *Listener) Addr() netip.AddrPort { return s.addr }

// Close stops accepting. Connections already accepted go on.
func (s *Listener) Close() { s.loop.call(s.close) }

func (s *Listener) close() {
	if s.fd >= 0 {
		s.loop.acceptor.listeners = without(s.loop.acceptor.listeners, s)
		s.loop.poller.forget(s.fd)
		closeSocket(s.fd, false)
		s.fd = -1
	}
}

func (l *Loop) closeListeners() {
	for len(l.acceptor.listeners) > 0 {
		l.acceptor.listeners[0].close()
	}
}

func (l *Loop) accept() {
	if !l.acceptor.pending {
		return
	}
	l.acceptor.pending = false
	for _, s := range l.acceptor.listeners {
		more := true
		for i := 0; i < acceptBurst && more; i++ {
			more = l.acceptOne(s)
		}
		l.acceptor.pending = l.acceptor.pending || more
	}
}

// acceptOne reports whether it is worth trying again now.
func (l *Loop) acceptOne(s *Listener) bool {
	fd, err := accept(s.fd)
	if outOfDescriptors(err) && l.acceptor.spare.release() {
		// The spare makes room to say no, so that the newcomer is not left waiting.
		if fd, err = accept(s.fd); err == nil {
			l.refuse(s, fd, "the descriptor limit")
		}
		l.acceptor.spare.hold()
	} else if err == nil {
		l.admit(s, fd)
	}
	if err != nil && !errors.Is(err, errAgain) {
		l.warnRefusing(err.Error())
		if l.acceptor.retry == nil {
			l.acceptor.retry = l.NewAlarm(func() { l.acceptor.spare.hold(); l.acceptor.pending = true })
		}
		l.acceptor.retry.Set(acceptRetry)
	}
	return err == nil
}

func (l *Loop) admit(s *Listener, fd int32) {
	e := l.engine
	n := e.accepted.Add(1)
	if limit := int64(l.options.MaxConns); limit > 0 && n > limit || n+e.dialled.Load() > e.maxOpen {
		e.uncount(true)
		l.refuse(s, fd, "the connection limit")
		return
	}
	l.counters.accepts.Add(1)
	c := &Conn{fd: fd, handler: s.handler, state: accepted}
	s.turn = (s.turn + 1) % len(e.loops)
	if to := e.loops[s.turn]; to == l || !to.send(task{conn: c}) {
		c.loop.Store(l)
		l.adopt(c)
	}
}

func (l *Loop) refuse(s *Listener, fd int32, cause string) {
	var words []byte
	if r, ok := s.handler.(Refuser); ok {
		l.guard(nil, func() { words = r.Refusal() })
	}
	l.counters.refusals.Add(1)
	turnAway(fd, words, l.poller.arena[:readSlot])
	l.warnRefusing(cause)
}

func (l *Loop) warnRefusing(cause string) {
	if l.now >= l.acceptor.quietTill {
		l.acceptor.quietTill = l.now + refusalLogGap
		stats := l.engine.Stats()
		l.engine.options.Logger.Warn("turning new connections away",
			"cause", cause, "accepted", stats.Accepted, "dialled", stats.Dialled)
	}
}
