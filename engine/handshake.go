package engine

import (
	"container/list"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"sync/atomic"
	"time"
)

const (
	recordHeader = 5
	// staleHandshake is how long a peer may keep its handshake waiting, if another needs the place.
	staleHandshake = time.Second
)

var (
	errHandshakeTimeout = errors.New("the TLS handshake was not finished in time")
	errHandshakeLimit   = errors.New("the TLS handshake was too slow, at the limit of handshakes")
)

// handshakes is one loop's TLS handshakes. Any error in one is permanent, and it
// waits on the peer, so each needs a goroutine: hence a cap of their own.
type handshakes struct {
	active  list.List // of *Conn, in the order of since
	waiting list.List // of *Conn, which have no goroutine yet
	retry   *Alarm
}

// A stepper runs a handshake as a coroutine, a step for each flight of records,
// on the engine's workers. So only a few compute at once, however many wait.
type stepper struct {
	next  func() (struct{}, bool)
	stop  func()
	yield func(struct{}) bool
	// users is the loop, and a worker during a step. The last to leave stops it.
	users atomic.Int32

	// Passed between worker and loop by Work.
	out []byte
	err error
}

func newStepper(s *secure) *stepper {
	p := new(stepper)
	p.users.Store(1)
	p.next, p.stop = iter.Pull(func(yield func(struct{}) bool) {
		p.yield = yield
		p.err = s.conn.Handshake()
	})
	return p
}

func (p *stepper) leave() {
	if p.users.Add(-1) == 0 {
		p.stop()
	}
}

// wholeRecords returns how much of data is worth a step. What is not TLS is
// worth one at once, to fail.
func wholeRecords(data []byte) (n int) {
	for rest := data; len(rest) > 0; rest = data[n:] {
		if rest[0] < 20 || rest[0] > 23 { // RFC 8446, section 5.1
			if len(rest) < recordHeader {
				return n
			}
			return len(data)
		}
		if len(rest) < recordHeader || len(rest) < recordHeader+int(binary.BigEndian.Uint16(rest[3:])) {
			break
		}
		n += recordHeader + int(binary.BigEndian.Uint16(rest[3:]))
	}
	return n
}

// advanceHandshake follows new input, which waits in the input buffer.
func (l *Loop) advanceHandshake(c *Conn) {
	s := c.rare.tls
	switch {
	case c.is(working | ending | connecting):
	case s.stepper != nil:
		if wholeRecords(c.Unread()) > 0 {
			l.step(c)
		}
	case s.place == nil && (!c.is(accepted) || wholeRecords(c.Unread()) > 0):
		if c.is(accepted) {
			s.place = l.handshakes.waiting.PushBack(c)
		} else { // or a crowd at the door would make our own dials time out
			s.place = l.handshakes.waiting.PushFront(c)
		}
		c.state |= working // it reads no more until its turn
		l.admitHandshakes()
	}
}

func (l *Loop) admitHandshakes() {
	h := &l.handshakes
	for h.waiting.Len() > 0 {
		if h.active.Len() >= max(l.options.Handshakes/l.options.Loops, 1) {
			oldest := h.active.Front().Value.(*Conn)
			if l.tick.before(oldest.rare.tls.since + ticks(staleHandshake)) {
				l.retryHandshakes(staleHandshake / 10)
				return
			}
			if oldest.is(working | inReady) { // the delay is ours
				l.renewHandshake(oldest)
				continue
			}
			oldest.Abort(errHandshakeLimit)
		}
		c := h.waiting.Remove(h.waiting.Front()).(*Conn)
		s := c.rare.tls
		s.stepper, s.place, s.since = newStepper(s), h.active.PushBack(c), l.tick
		c.state &^= working
		l.step(c)
	}
}

func (l *Loop) renewHandshake(c *Conn) {
	c.rare.tls.since = l.tick
	l.handshakes.active.MoveToBack(c.rare.tls.place)
}

func (l *Loop) retryHandshakes(after time.Duration) {
	if l.handshakes.retry == nil {
		l.handshakes.retry = l.NewAlarm(l.admitHandshakes)
	}
	l.handshakes.retry.Set(after)
}

func (l *Loop) step(c *Conn) {
	s, n := c.rare.tls, wholeRecords(c.Unread())
	p := s.stepper
	err := c.Work(c.Unread()[:n], func(records []byte) func(*Conn) {
		if !p.users.CompareAndSwap(1, 2) {
			return nil
		}
		defer p.leave()
		s.in = records
		_, more := p.next()
		return func(c *Conn) { l.stepped(c, more) }
	})
	if err != nil {
		c.Abort(err)
	} else if n == len(c.Unread()) {
		l.dropInput(c)
	} else {
		l.consumeInput(c, n)
	}
}

func (l *Loop) stepped(c *Conn, more bool) {
	s := c.rare.tls
	p := s.stepper
	if len(p.out) > 0 && !c.is(writeBroken) {
		l.enqueue(c, p.out)
		l.renewHandshake(c)
	}
	p.out = nil
	if more {
		l.advanceHandshake(c)
		return
	}
	if p.err != nil {
		c.blame(fmt.Errorf("TLS handshake: %w", p.err))
		c.Close()
		return
	}
	c.state &^= handshaking
	l.endHandshake(c)
	s.stepper = nil
	records := append(s.in, c.Unread()...)
	l.dropInput(c)
	l.seal(c)
	if !c.is(accepted) {
		l.emit(c, Opened)
	}
	l.decrypt(c, records)
}

// endHandshake gives up c's place, however the handshake ended.
func (l *Loop) endHandshake(c *Conn) {
	s, h := c.rare.tls, &l.handshakes
	if s.place == nil {
		return
	}
	if s.stepper == nil {
		h.waiting.Remove(s.place)
	} else {
		h.active.Remove(s.place)
		s.stepper.leave()
	}
	s.place = nil
	if c.is(handshaking) {
		l.counters.failedHandshakes.Add(1)
	}
	if h.waiting.Len() > 0 {
		l.retryHandshakes(0)
	}
}
