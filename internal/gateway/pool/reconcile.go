package pool

import (
	"math/rand/v2"
	"time"
)

const (
	// safetyNet bounds the harm of a signal that should have come and did not.
	safetyNet = 5 * time.Second
	// surplusAge is how long a connection beyond Warm may stay unused.
	surplusAge = time.Minute
	// maxDials keeps a large Warm from arriving at a backend all at once.
	maxDials = 16
)

// reconcileUntilStopped is the only thing that adds ready connections, or
// removes sound ones.
func (p *Pool) reconcileUntilStopped() {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-p.stop:
			return
		case <-p.signal:
		case <-timer.C:
		}
		seats, next := p.reconcile(time.Now())
		for _, s := range seats {
			p.options.Dial(s)
		}
		timer.Reset(time.Until(next))
	}
}

// reconcile returns the seats to dial on, and when to look again.
func (p *Pool) reconcile(now time.Time) (seats []*Seat, next time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	next = now.Add(safetyNet - rand.N(safetyNet/4))
	if p.stopped {
		return nil, next
	}
	for _, b := range p.backends {
		for len(b.ready) > p.options.Warm && now.Sub(b.ready[0].readyAt) >= surplusAge {
			b.ready[0].retire()
		}
		if n, at := b.wantedDials(); !at.After(now) {
			for range n {
				seats = append(seats, b.newSeat(Dialling))
				b.suspect, b.probedAt = false, now
			}
		}
		if n, at := b.wantedDials(); n > 0 && at.Before(next) {
			next = at
		}
	}
	p.plannedAt = next
	return seats, next
}

// wantedDials returns how many connections the reconciler should start, and when.
func (b *Backend) wantedDials() (n int, at time.Time) {
	options := &b.pool.options
	free, dialling := b.freeSeats(), b.seats[Dialling]
	standing := dialling + b.seats[Ready] + b.seats[Probing]
	switch {
	case free <= 0:
		return 0, at
	case !b.down && standing < options.Warm:
		return min(options.Warm-standing, free, maxDials-dialling), b.retryAt
	case dialling > 0:
		return 0, at
	case b.down || b.suspect:
		return 1, later(b.retryAt, b.probedAt.Add(min(firstBackoff, options.MaxBackoff)))
	case options.ProbeEvery > 0 && standing == 0:
		return 1, later(b.retryAt, b.probedAt.Add(options.ProbeEvery))
	}
	return 0, at
}

// signalIfNeeded wakes the reconciler for work that it has not planned for.
func (p *Pool) signalIfNeeded() {
	for _, b := range p.backends {
		if n, at := b.wantedDials(); n > 0 && at.Before(p.plannedAt) {
			select {
			case p.signal <- struct{}{}:
			default:
			}
			return
		}
	}
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
