package pool

import (
	"container/list"
	"slices"
)

// A Waiter is a client in the queue.
type Waiter interface {
	// Wake says that Collect has an answer. It is called with the pool's lock
	// held, so it only posts to the client's loop.
	Wake()
}

// A Ticket is one client's request for a seat.
type Ticket struct {
	Waiter Waiter
	// Plain says that a ready connection can serve the client. Any other is
	// given one only for its seat, when no seat is free.
	Plain bool
	// Tried lists the backends that have failed this client. It may change only
	// while the ticket is not waiting.
	Tried []*Backend

	// Guarded by the pool's lock.
	admitted bool
	place    *list.Element
	grant    Grant
	err      error
}

// Take returns a seat or a refusal. With neither, the ticket waits in the
// queue. A ticket that comes again keeps its rank, at the front.
func (p *Pool) Take(t *Ticket) (Grant, error) {
	p.mu.Lock()
	defer p.unlock()
	// Whoever waits has been offered all that is free, so this jumps no queue.
	grant, err := p.assign(t)
	switch {
	case grant.Seat != nil || err != nil:
	case t.admitted:
		t.place = p.queue.PushFront(t)
	case p.queue.Len() >= p.options.Queue:
		err = ErrQueueFull
	default:
		t.place = p.queue.PushBack(t)
	}
	t.admitted = true
	return grant, err
}

// Collect returns the answer for a ticket that was woken.
func (p *Pool) Collect(t *Ticket) (Grant, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	grant, err := t.grant, t.err
	t.grant, t.err = Grant{}, nil
	return grant, err
}

// Leave takes a ticket out of the queue, and gives back what it did not collect.
func (p *Pool) Leave(t *Ticket) {
	p.mu.Lock()
	defer p.unlock()
	if t.place != nil {
		p.queue.Remove(t.place)
	} else if t.grant.Seat != nil {
		t.grant.undo()
	}
	t.place, t.grant, t.err = nil, Grant{}, nil
}

// dispatch answers those who wait, in order.
func (p *Pool) dispatch() {
	for place := p.queue.Front(); place != nil; {
		t := place.Value.(*Ticket)
		place = place.Next()
		if t.grant, t.err = p.assign(t); t.grant.Seat != nil || t.err != nil {
			p.queue.Remove(t.place)
			t.place = nil
			t.Waiter.Wake()
		} else if len(t.Tried) == 0 {
			return // it would have taken anything
		}
	}
}

// assign returns neither a seat nor an error if t should wait.
func (p *Pool) assign(t *Ticket) (Grant, error) {
	if p.stopped {
		return Grant{}, ErrStopping
	}
	var best *Backend
	err := ErrNoBackend
	for i := range p.backends {
		b := p.backends[(p.turn+i)%len(p.backends)]
		// A ready connection has answered since its backend went down.
		if b.down && (!t.Plain || len(b.ready) == 0) || slices.Contains(t.Tried, b) {
			continue
		}
		err = nil
		if (len(b.ready) > 0 || b.freeSeats() > 0) && (best == nil || b.lessLoaded(best)) {
			best = b
		}
	}
	if best == nil {
		return Grant{}, err
	}
	p.turn = (p.turn + 1) % len(p.backends)
	if len(best.ready) == 0 || !t.Plain && best.freeSeats() > 0 {
		return Grant{Seat: best.newSeat(InUse)}, nil
	}
	s := best.ready[len(best.ready)-1] // the newest, so that a surplus grows old
	s.move(InUse)
	return Grant{Seat: s, Holder: s.holder}, nil
}
