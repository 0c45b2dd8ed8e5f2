// Package gateway relays WebSocket clients to a pool of backends. A session is
// a client's side and a link a backend's; once joined, both are on one loop, so
// the relay takes no lock.
package gateway

import (
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"throng/engine"
	"throng/internal/config"
	"throng/internal/gateway/pool"
)

// A Gateway serves one pool. Its methods may be called from any goroutine.
type Gateway struct {
	log      *slog.Logger
	pool     *pool.Pool
	loops    []*engine.Loop
	counters []counters // by loop
	current  atomic.Pointer[configured]
	// A burst of clients would otherwise leave more garbage than sessions.
	admissions, handshakes sync.Pool

	turn int // owned by the reconciler
}

// configured is a gateway under one set of settings. A link or a session keeps
// the one that it began with, whatever a reload brings.
type configured struct {
	*Gateway
	*Settings
	generation uint64
}

// New returns a gateway with no backends yet. Stop ends it.
func New(e *engine.Engine, ledger *pool.Ledger, settings *Settings, log *slog.Logger) *Gateway {
	g := &Gateway{log: log.With("pool", settings.config.Name), loops: e.Loops()}
	g.counters = make([]counters, len(g.loops))
	g.admissions.New = func() any { return new(admission) }
	g.handshakes.New = func() any { return new(handshake) }
	first := &configured{Gateway: g, Settings: settings}
	g.current.Store(first)
	g.pool = pool.New(ledger, first.poolOptions(), nil)
	return g
}

// Configure applies new settings, and replaces the ready connections if they
// differ. Calls must not overlap.
func (g *Gateway) Configure(settings *Settings) {
	old := g.current.Load()
	next := &configured{Gateway: g, Settings: settings, generation: old.generation}
	if !settings.sameConnections(old.Settings) {
		next.generation++
	}
	g.pool.Configure(next.poolOptions())
	g.current.Store(next)
}

// SetBackends replaces the list of backends. Sessions on those that go, go on.
func (g *Gateway) SetBackends(list []pool.Spec) { g.pool.SetBackends(list) }

// Stop refuses further clients and closes the ready connections. Sessions go on.
func (g *Gateway) Stop() { g.pool.Stop() }

// Status returns the state of the pool.
func (g *Gateway) Status() pool.Status { return g.pool.Status() }

func (g *Gateway) countersOf(c *engine.Conn) *counters { return &g.counters[c.Loop().Index()] }

func (g *configured) poolOptions() pool.Options {
	options := pool.Options{
		Warm:        g.config.Warm,
		KeepSurplus: g.config.Mode == config.ModeReuse,
		Queue:       g.config.Queue,
		MaxBackoff:  g.config.MaxBackoff.Duration,
		Generation:  g.generation,
		Dial:        g.dialAhead,
		Logger:      g.log,
	}
	if g.config.Mode == config.ModeDirect {
		options.Warm = 0
	}
	if g.config.Health.Send != "" {
		options.ProbeEvery = g.config.Health.Every.Duration
	}
	return options
}

// dialAhead deals ready connections out to the loops. Clients follow them.
func (g *configured) dialAhead(seat *pool.Seat) {
	g.turn = (g.turn + 1) % len(g.loops)
	loop := g.loops[g.turn]
	err := loop.Post(func() {
		k := &link{gateway: g, seat: seat, standby: &standby{born: time.Now(), unproven: true}}
		k.dial(loop, &seat.Backend.Target, g.fields)
	})
	if err != nil {
		seat.Backend.Report(pool.Declined, err)
		seat.Release()
	}
}
