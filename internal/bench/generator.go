package bench

import (
	"io"
	"log/slog"
	"net/netip"
	"runtime"
	"time"

	"throng/engine"
	"throng/internal/bench/pace"
)

// buffers is the engine's budget. Only output that the target refused is held.
const buffers = 1 << 30

// A job is one process's part of a plan.
type job struct {
	Plan     Plan
	Address  netip.AddrPort
	Part, Of int
	Loops    int // in each process
	Shifts   int
}

// diallingShifts is how many orders to connect there are. Automatic pacing goes
// shift by shift: each window is sized to keep the target busy by itself, and a
// target's pings then reach one shift at a time too.
func (j *job) diallingShifts() int {
	if j.Plan.ConnectRate == ConnectAuto {
		return j.Shifts
	}
	return 1
}

// An order moves every shard on to the next phase, or only asks for its tally.
type order struct {
	Verb verb
	// At is on the wall clock, the only one that processes share.
	At time.Time
	// Shift is the one that an order about dialling is for.
	Shift int
}

type verb int

const (
	verbReport     verb = iota
	verbConnect         // start dialling at At
	verbAwaitDials      // report once every link has been dialled, or at At
	verbLoad            // start sending at At
	verbStop            // end dialling or sending early, at At
	verbGiveUp          // count what is still unanswered
)

// A member of the crew carries out orders.
type member interface {
	// obey fills an empty tally with all that happened since the last order.
	obey(o order, into *tally) error
	close()
}

// A generator is the member in this process.
type generator struct {
	engine *engine.Engine
	shards []*shard
	// spares take the place of the shards' tallies, which are merged off the loops.
	spares []*tally
}

// MakeRoomFor gives the Go scheduler one processor more than there are loops.
// With none idle, it hands over a loop's processor each time that the loop
// sleeps, and the tallies are merged in a loop's time.
func MakeRoomFor(loops int) { runtime.GOMAXPROCS(loops + 1) }

func newGenerator(j job, log io.Writer) (*generator, error) {
	t, err := j.Plan.target()
	if err != nil {
		return nil, err
	}
	e, err := engine.New(engine.Options{
		Loops:        j.Loops,
		Gather:       engine.NoGather,
		Buffers:      buffers,
		StallTimeout: 2 * j.Plan.Timeout, // so that the links' own timeouts come first
		Logger:       slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelWarn})),
	})
	if err != nil {
		return nil, err
	}
	g := &generator{engine: e}
	for i, loop := range e.Loops() {
		share := pace.ShareOf(j.Part+i*j.Of, j.Of*j.Loops, j.Shifts, j.Plan.Connections)
		g.shards = append(g.shards, newShard(&j, t, loop, share))
		g.spares = append(g.spares, new(tally))
	}
	return g, nil
}

func (g *generator) obey(o order, into *tally) error {
	if o.Verb == verbAwaitDials {
		g.awaitDials(o)
	}
	done := make(chan struct{}, len(g.shards))
	for i, s := range g.shards {
		if err := s.loop.Post(func() {
			defer func() { done <- struct{}{} }()
			s.obey(o)
			s.tally, g.spares[i] = g.spares[i], s.tally
		}); err != nil {
			return err
		}
		s.dozer.wake()
	}
	for range g.shards {
		<-done
	}
	for _, t := range g.spares {
		into.add(t)
		t.reset()
	}
	return nil
}

func (g *generator) awaitDials(o order) {
	for _, s := range g.shards {
		if s.dialer.shift == o.Shift {
			select {
			case <-s.dialer.allDialled:
			case <-time.After(time.Until(o.At)):
			}
		}
	}
}

func (g *generator) close() { g.engine.Close() }
