package bench

import (
	"context"
	"fmt"
	"time"

	"throng/internal/bench/report"
	"throng/internal/doctor"
)

const (
	// lead is the time for an order to reach one process before it takes effect.
	lead = 2 * time.Millisecond
	// linger is how long --verify listens for a repeat of the last reply.
	linger = 50 * time.Millisecond
	// shiftLead is the longest that a shift dials before the next joins it. Alone
	// on a full core, it would get no more time than each worker that answers pings.
	shiftLead = 2 * time.Second
)

// A measurement is one run in progress: connect, load, drain.
type measurement struct {
	*runner
	plan     Plan
	crew     *crew
	result   *report.Result
	interval time.Duration // of the timeline

	phase      Phase
	phaseBegan time.Time
	pointBegan time.Time
	ordered    time.Time     // the last order, which is when its tallies were taken
	connected  time.Time     // the last order that brought news of a connection
	metered    time.Duration // between the two readings of CPU time
	// latest is since the last order, point since the timeline's last point.
	latest, point, total tally
}

func (r *runner) measure(ctx context.Context, plan Plan) (Outcome, error) {
	if plan.Stream != nil { // so that the costs cover a whole session
		plan.Duration = max(plan.Duration, time.Duration(plan.Stream.seconds()*float64(time.Second)), plan.Stream.Chunk)
	}
	var auction *report.Auction
	if plan.Sale != nil {
		s := r.target.sale(&plan)
		if err := s.Begin(ctx, r.saleServer(&plan), plan.Duration); err != nil {
			return Outcome{}, fmt.Errorf("cannot bid at %s: %w", report.PublicURL(r.target.url), err)
		}
		plan.Sale, auction = s, &report.Auction{Bidders: plan.senders(), Watchers: s.Watchers, Lots: s.Lots, Bids: s.Bids}
	}
	crew, err := newCrew(plan, r.address, &r.Options)
	if err != nil {
		return Outcome{}, err
	}
	if r.before == nil {
		r.before = new(takeReading().usage(r.PIDs))
	}
	counters, countersErr := doctor.ReadCounters()
	m := &measurement{
		runner: r, plan: plan, crew: crew,
		result:   &report.Result{Started: time.Now(), Settings: r.settings(&plan), Auction: auction},
		interval: min(max(plan.Duration/40, 100*time.Millisecond), time.Second),
	}
	if plan.counted() { // its duration is only a bound
		m.interval = 100 * time.Millisecond
	}
	m.pointBegan = m.result.Started
	m.connect(ctx)
	if m.total.Connections > 0 && ctx.Err() == nil {
		m.load(ctx)
	}
	m.result.Interrupted = ctx.Err() != nil
	if after, err := doctor.ReadCounters(); err == nil && countersErr == nil {
		m.result.Kernel = new(after.Since(counters))
	}
	crew.close()
	m.sumUp()
	m.result.Conclude(r.Requirements)
	return Outcome{m.result, m.total.FirstError}, nil
}

// begin starts a phase in every process at the same moment.
func (m *measurement) begin(phase Phase, v verb) {
	m.phase, m.phaseBegan = phase, time.Now().Add(lead*time.Duration(len(m.crew.members)))
	m.give(order{Verb: v, At: m.phaseBegan})
}

func (m *measurement) connect(ctx context.Context) {
	m.begin(Connecting, verbConnect)
	for shift := 1; shift < m.crew.diallingShifts && m.awaitDials(ctx, shift-1); shift++ {
		m.give(order{Verb: verbConnect, At: m.phaseBegan, Shift: shift})
	}
	settled := func(l levels) bool { return l.Connecting == 0 }
	m.watch(ctx, maxDuration, true, func(l levels) bool { return settled(l) || m.hopeless() })
	if ctx.Err() != nil || m.hopeless() {
		m.give(order{Verb: verbStop, At: time.Now()})
		m.watch(ctx, maxDuration, true, settled)
	}
	m.endPoint()
}

// hopeless says that a shard has given up dialling and no other is getting through.
// Each later shift would otherwise wait for its turn, and find that out anew.
func (m *measurement) hopeless() bool {
	return m.latest.Levels.GaveUp && m.ordered.Sub(m.connected) >= m.plan.Timeout
}

// awaitDials reports whether the next shift should follow this one. It does not
// wait for the last handshakes, any of which may take the whole timeout.
func (m *measurement) awaitDials(ctx context.Context, shift int) bool {
	for end := time.Now().Add(shiftLead); m.latest.Levels.Undialled > 0 && ctx.Err() == nil && time.Until(end) > 0; {
		wait := min(m.interval-time.Since(m.pointBegan), time.Until(end))
		m.give(order{Verb: verbAwaitDials, At: time.Now().Add(wait), Shift: shift})
		if m.ordered = time.Now(); m.ordered.Sub(m.pointBegan) >= m.interval {
			m.endPoint()
		}
	}
	return ctx.Err() == nil && !m.hopeless()
}

func (m *measurement) load(ctx context.Context) {
	atStart := takeReading()
	m.begin(Loading, verbLoad)
	start := m.phaseBegan
	m.pointBegan = start
	atEnd, timer := readingBy(start.Add(m.plan.Duration + settle))
	defer timer.Stop()
	drained := func(l levels) bool { return l.Busy == 0 || l.Alive == 0 }
	m.watch(ctx, time.Until(start)+m.plan.Duration, m.plan.counted(), func(l levels) bool { return l.Alive == 0 || m.plan.counted() && drained(l) })
	length := m.plan.lengthOf(time.Since(start), m.latest.Levels)
	if length < m.plan.Duration {
		timer.Reset(settle)
		m.give(order{Verb: verbStop, At: start.Add(length)})
	}
	if m.ordered.After(m.pointBegan) {
		m.endPoint()
	}

	m.phase = Draining
	anyway := context.WithoutCancel(ctx)
	m.watch(anyway, settle, true, drained)
	m.noteCosts(atStart, atEnd())
	m.watch(ctx, m.drainLimit(), true, drained)
	if ctx.Err() != nil {
		m.watch(anyway, m.plan.Grace, true, drained)
	}
	if m.plan.Verify {
		time.Sleep(linger)
	}
	m.give(order{Verb: verbGiveUp})
	m.endPoint()
	if m.plan.Stream != nil {
		length = max(length, m.latest.Levels.Done) // sessions under way were played to their end
	}
	m.result.Seconds = length.Seconds()
	if m.plan.Sale != nil {
		m.audit(ctx)
	}
}

// lengthOf returns how long the load lasted, given the levels at the time when its end was seen.
func (p *Plan) lengthOf(elapsed time.Duration, l levels) time.Duration {
	if elapsed >= p.Duration {
		return p.Duration // Done may be from those that finished, while others ran out of time
	} else if p.counted() && l.Busy == 0 && l.Done > 0 {
		return min(elapsed, l.Done)
	}
	return max(elapsed, 0)
}

func (m *measurement) drainLimit() time.Duration {
	if s := m.plan.Stream; s != nil {
		return time.Duration(s.seconds()*float64(time.Second)) + m.plan.Timeout + s.Quiet
	}
	return m.plan.Grace + m.plan.Timeout
}

// watch collects tallies until done holds, limit has passed or ctx ends. An
// eager watch looks often at first, so as not to prolong a short phase.
func (m *measurement) watch(ctx context.Context, limit time.Duration, eager bool, done func(levels) bool) {
	began := time.Now()
	for !done(m.latest.Levels) && ctx.Err() == nil && time.Since(began) < limit {
		wait := min(m.interval-time.Since(m.pointBegan), limit-time.Since(began))
		if eager {
			wait = min(wait, 5*time.Millisecond+time.Since(began)/8)
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
		m.give(order{Verb: verbReport})
		if m.ordered.Sub(m.pointBegan) >= m.interval {
			m.endPoint()
		}
	}
}

func (m *measurement) give(o order) {
	m.latest.reset()
	m.ordered = time.Now()
	m.crew.obey(o, &m.latest)
	m.point.add(&m.latest)
	if m.latest.Connections > 0 {
		m.connected = m.ordered
	}
}

// endPoint closes an interval of the timeline.
func (m *measurement) endPoint() {
	now, latency := m.ordered, m.point.Latency.brief()
	point := report.Point{
		At: now.Sub(m.result.Started).Seconds(), Seconds: max(now.Sub(m.pointBegan), 0).Seconds(),
		Connections: m.latest.Levels.Open,
		Sent:        m.point.Sent, Received: m.point.Received, Errors: m.point.Errors.Total(),
		P50: latency.P50, P99: latency.P99, Max: latency.Max,
	}
	m.total.add(&m.point)
	m.point.reset()
	m.pointBegan = now
	if m.foldStub(point) {
		return
	}
	m.result.Timeline.Add(point)
	if m.Progress != nil {
		m.Progress(Progress{
			Phase: m.phase, Elapsed: now.Sub(m.phaseBegan), Duration: m.plan.Duration, Point: point,
			Settings: m.result.Settings, Received: m.total.Received, Errors: m.total.Errors.Total(),
		})
	}
}

// foldStub adds what is left of an interval at the load's end to the point
// before. Alone, it would be plotted as a sudden change of rate.
func (m *measurement) foldStub(stub report.Point) bool {
	if m.phase == Connecting || stub.Seconds >= m.interval.Seconds() {
		return false
	}
	last := &m.result.Timeline[len(m.result.Timeline)-1]
	if last.At <= m.phaseBegan.Sub(m.result.Started).Seconds() {
		return false // that one is from connecting
	}
	if m.phase == Loading {
		last.At, last.Seconds = stub.At, last.Seconds+stub.Seconds
	}
	last.Connections = stub.Connections
	last.Sent, last.Received, last.Errors = last.Sent+stub.Sent, last.Received+stub.Received, last.Errors+stub.Errors
	last.P99, last.Max = max(last.P99, stub.P99), max(last.Max, stub.Max)
	return true
}
