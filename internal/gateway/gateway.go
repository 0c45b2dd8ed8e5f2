// Package gateway relays WebSocket clients to a pool of backends. A session is
// a client's side and a link a backend's; once joined, both are on one loop, so
// the relay takes no lock.
package gateway

import (
	"log/slog"
	"time"

	"throng/engine"
	"throng/internal/config"
	"throng/internal/gateway/pool"
	"throng/internal/ws"
)

// A Gateway serves one pool. Its methods may be called from any goroutine.
type Gateway struct {
	config   config.Pool
	limits   *ws.Limits
	log      *slog.Logger
	pool     *pool.Pool
	fields   []byte     // of the handshake of a connection that is not for one client
	counters []counters // by loop

	// Owned by the reconciler.
	loops []*engine.Loop
	turn  int
}

// New starts dialling the pool's ready connections. Stop ends that.
func New(e *engine.Engine, settings config.Pool, limits ws.Limits, log *slog.Logger) (*Gateway, error) {
	g := &Gateway{config: settings, limits: &limits, log: log.With("pool", settings.Name), loops: e.Loops(), counters: make([]counters, len(e.Loops()))}
	if settings.Subprotocol != "" {
		g.fields = ws.AppendField(nil, ws.ProtocolField, settings.Subprotocol)
	}
	var backends []pool.Spec
	for _, b := range settings.Backends {
		target, err := ws.ParseTarget(b.URL)
		if err != nil {
			return nil, err
		}
		backends = append(backends, pool.Spec{URL: b.URL, Target: target, Capacity: b.Capacity})
	}
	options := pool.Options{
		Warm:        settings.Warm,
		KeepSurplus: settings.Mode == config.ModeReuse,
		Queue:       settings.Queue,
		MaxBackoff:  settings.MaxBackoff.Duration,
		Dial:        g.dialAhead,
		Logger:      g.log,
	}
	if settings.Mode == config.ModeDirect {
		options.Warm = 0
	}
	if settings.Health.Send != "" {
		options.ProbeEvery = settings.Health.Every.Duration
	}
	g.pool = pool.New(pool.NewLedger(), options, backends)
	return g, nil
}

// Stop refuses further clients and closes the ready connections. Sessions go on.
func (g *Gateway) Stop() { g.pool.Stop() }

// Status returns the state of the pool.
func (g *Gateway) Status() pool.Status { return g.pool.Status() }

// dialAhead deals ready connections out to the loops. Clients follow them.
func (g *Gateway) dialAhead(seat *pool.Seat) {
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
