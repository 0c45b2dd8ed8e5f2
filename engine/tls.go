package engine

import (
	"cmp"
	"container/list"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"time"
)

// maxRecord is the most text that one TLS record carries.
const maxRecord = 16 << 10

// ServeTLS returns a handler for Listen that speaks TLS beneath h. h gets
// Opened at once, so that its own deadlines include the handshake, which must
// also end within timeout; zero stands for 10 s. The config's callbacks run on
// the engine's workers, so one that waits holds up other handshakes and jobs.
func ServeTLS(config *tls.Config, timeout time.Duration, h Handler) Handler {
	return &tlsStarter{config, cmp.Or(timeout, 10*time.Second), h}
}

type tlsStarter struct {
	config  *tls.Config
	timeout time.Duration
	next    Handler
}

func (*tlsStarter) OnData(*Conn, []byte) int { return 0 }
func (*tlsStarter) OnClose(*Conn, error)     {}

func (t *tlsStarter) OnEvent(c *Conn, event Event) {
	if event == Opened {
		s := c.secure()
		s.conn = tls.Server(s, t.config)
		s.timed, s.until = true, c.Loop().tick+ticks(t.timeout)
		c.Loop().schedule(c)
		c.SetHandler(t.next)
		t.next.OnEvent(c, Opened)
	}
}

// UseTLS makes a dial speak TLS. It must directly follow Dial, before any
// Write; Opened then comes after the handshake. Renegotiation is always refused.
func (c *Conn) UseTLS(config *tls.Config) {
	if c.is(ending) {
		return
	}
	if !c.is(connecting) || c.is(encrypted) || c.Queued() > 0 {
		panic("UseTLS must directly follow Dial")
	}
	if config.Renegotiation != tls.RenegotiateNever { // it would run on the loop, where it cannot wait
		config = config.Clone()
		config.Renegotiation = tls.RenegotiateNever
	}
	s := c.secure()
	s.conn = tls.Client(s, config)
}

// TLS returns the state of a finished handshake, or nil.
func (c *Conn) TLS() *tls.ConnectionState {
	if !c.is(encrypted) || c.is(handshaking) {
		return nil
	}
	return new(c.rare.tls.conn.ConnectionState())
}

func (c *Conn) secure() *secure {
	c.state |= encrypted | handshaking
	c.needRare().tls = &secure{owner: c}
	return c.rare.tls
}

// secure is crypto/tls over memory: it is the net.Conn beneath a tls.Conn.
type secure struct {
	owner *Conn
	conn  *tls.Conn
	in    []byte // records not yet taken by conn

	// Of the handshake.
	stepper   *stepper
	place     *list.Element // among the loop's handshakes
	since     tick          // when it joined the line, or it became the peer's turn
	until     tick
	timed     bool
	computing bool // a step is with the workers

	ended bool // no more records will come
}

// Read returns a bare EAGAIN, the one kind of error that tls.Conn survives,
// once the handshake is over. Until then it waits.
func (s *secure) Read(p []byte) (int, error) {
	for len(s.in) == 0 {
		if s.ended {
			return 0, io.EOF
		} else if s.stepper == nil {
			return 0, errAgain
		} else if !s.stepper.yield(struct{}{}) {
			return 0, net.ErrClosed
		}
	}
	n := copy(p, s.in)
	s.in = s.in[n:]
	return n, nil
}

// Write never refuses, as tls.Conn could not survive that.
func (s *secure) Write(p []byte) (int, error) {
	if s.stepper != nil {
		s.stepper.out = append(s.stepper.out, p...)
	} else if c := s.owner; !c.is(closing | dead | writeBroken) {
		c.Loop().enqueue(c, p)
	}
	return len(p), nil
}

// Only a handshake asks for the addresses.
func (s *secure) LocalAddr() net.Addr {
	return net.TCPAddrFromAddrPort(cmp.Or(s.stepper, new(stepper)).local)
}

func (s *secure) RemoteAddr() net.Addr {
	return net.TCPAddrFromAddrPort(cmp.Or(s.stepper, new(stepper)).remote)
}

func (*secure) Close() error                     { return nil }
func (*secure) SetDeadline(time.Time) error      { return nil }
func (*secure) SetReadDeadline(time.Time) error  { return nil }
func (*secure) SetWriteDeadline(time.Time) error { return nil }

// decrypt reads until tls.Conn has nothing more, paused or not, since epoll
// cannot see what it holds.
func (l *Loop) decrypt(c *Conn, records []byte) {
	if l.cleartext == nil {
		l.cleartext = make([]byte, bulkSlots*readSlot)
	}
	s := c.rare.tls
	s.in = records
	var err error
	for err == nil && !c.is(ending) {
		total := 0
		for err == nil && total < len(l.cleartext) {
			var n int
			n, err = s.conn.Read(l.cleartext[total:])
			total += n
		}
		if total > 0 {
			l.deliver(c, l.cleartext[:total:total])
		}
	}
	s.in = nil
	switch {
	case err == errAgain || c.is(ending):
	case errors.Is(err, io.EOF):
		// From here on, a close_notify takes the same path as a FIN.
		l.system.shutDownInput(c.fd)
		c.state |= readable | readToEnd
		l.queueRead(c)
	default:
		l.expel(c, err)
	}
}

// checkEnd follows the end of the socket's input. As crypto/tls does, it forgives
// a missing close_notify between records, but not a record that is cut short.
func (s *secure) checkEnd() error {
	s.ended = true
	if _, err := s.conn.Read(make([]byte, 1)); errors.Is(err, io.ErrUnexpectedEOF) {
		return err
	}
	return nil
}

// writeClear collects a turn's writes, so that they share a record.
func (l *Loop) writeClear(c *Conn, p []byte) {
	for len(p) > 0 {
		b, n := l.buffersOf(c), len(p)
		if !c.is(handshaking) {
			n = min(n, maxRecord-len(b.clear))
		}
		b.clear, p = append(l.grow(c, b.clear, max(n, minChunk-len(b.clear))), p[:n]...), p[n:]
		if len(b.clear) >= maxRecord {
			l.seal(c)
		}
	}
	if !c.is(blocked | handshaking) {
		l.queueFlush(c)
	} else if c.Queued() >= highWater {
		c.state |= full
	}
}

// seal encrypts the collected writes into the output.
func (l *Loop) seal(c *Conn) {
	b := c.buf
	if b == nil || b.clear == nil || c.is(handshaking) {
		return
	}
	text := b.clear
	b.clear = nil
	_, _ = c.rare.tls.conn.Write(text) // it fails only after an error that has expelled c
	l.giveBack(c, text)
	l.tidy(c)
}

// endTLS precedes a close in good order.
func (l *Loop) endTLS(c *Conn) {
	if c.is(handshaking) {
		l.dropClear(c)
		l.endHandshake(c)
		return
	}
	l.seal(c)
	_ = c.rare.tls.conn.CloseWrite()
}

func (l *Loop) dropClear(c *Conn) {
	if b := c.buf; b != nil {
		l.giveBack(c, b.clear)
		b.clear = nil
	}
}
