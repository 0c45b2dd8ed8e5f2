package bench

import (
	"math"
	"time"

	"throng/engine"
	"throng/internal/bench/pace"
	"throng/internal/bench/wire"
)

const (
	// burst bounds the sends or dials of one turn, so that a generator that is
	// behind still reads its replies, and times them when they come.
	burst = 64
	// grace is how long after the load's end what fell due may still be sent.
	grace = time.Second
	never = time.Duration(math.MaxInt64 / 2)
)

// A scenario is what links do once they are open.
type scenario interface {
	// schedule spaces the ticks, which go on for overrun past the load's end.
	schedule() (s pace.Schedule, overrun time.Duration)
	// tick says that one of l's slots, due at the given time, has come.
	tick(l *link, due, now time.Duration)
	// resume says that l can write: it has opened, or its output has drained.
	resume(l *link, now time.Duration)
	reply(l *link, part wire.Part)
	// deadline follows the connection's SetDeadline.
	deadline(l *link, now time.Duration)
	// lost says that l's open connection has ended, and must drop it.
	lost(l *link, err error)
	// busy reports whether l awaits something, which giveUp then counts as missing.
	busy(l *link) bool
	giveUp(l *link, now time.Duration)
}

// A shard is one loop's share of the connections: every stride-th from first on.
// Only that loop may touch it. Its times count from epoch.
type shard struct {
	job *job
	target
	loop          *engine.Loop
	epoch         time.Time
	first, stride int
	links         []link
	senders       int // the first so many of links
	scenario      scenario
	dialer        dialer

	tally       *tally
	open, alive int

	alarm      *engine.Alarm
	schedule   pace.Schedule
	start, end time.Duration // of the load
	lastDone   time.Duration // when a link last finished its count of messages
	slots      int64         // that all shards together have to tick
	round      int64         // the next tick is links[next]'s message of this number
	next       int
}

func newShard(j *job, t target, loop *engine.Loop, first int) *shard {
	s := &shard{job: j, target: t, loop: loop, epoch: time.Now(), first: first, stride: j.Of * j.Loops, tally: new(tally), end: never}
	s.alarm = loop.NewAlarm(s.tickDue)
	s.dialer.init(s)
	switch {
	case j.Plan.Stream != nil:
		s.scenario = newStreaming(s)
	case j.Plan.Sale != nil:
		s.scenario = newBidding(s)
	default:
		s.scenario = newExchange(s)
	}
	return s
}

func (s *shard) now() time.Duration { return time.Since(s.epoch) }

// share is how many of the first n connections are this shard's.
func (s *shard) share(n int) int { return (n - s.first + s.stride - 1) / s.stride }

func (s *shard) obey(o order) {
	clock := time.Now() // read once, or a pause between two readings would move the order
	now := clock.Sub(s.epoch)
	at := now + o.At.Sub(clock)
	switch o.Verb {
	case verbConnect:
		s.links = make([]link, s.share(s.job.Plan.Connections))
		s.senders = s.share(s.job.Plan.senders())
		for i := range s.links {
			s.links[i] = link{shard: s, id: s.first + i*s.stride}
		}
		s.dialer.begin(at)
	case verbLoad:
		s.start = at
		s.endAt(at + s.job.Plan.Duration)
		s.tickDue()
	case verbStop:
		s.dialer.stop()
		if s.end != never {
			s.endAt(min(s.end, at))
		}
	case verbGiveUp:
		s.alarm.Stop()
		for i := range s.links {
			s.scenario.giveUp(&s.links[i], now)
		}
	}
	s.tally.Levels = levels{Open: s.open, Alive: s.alive, Connected: s.dialer.took, Done: s.lastDone - s.start}
	if s.dialer.working() {
		s.tally.Levels.Connecting = 1
	}
	if s.end != never && (now < s.end && !s.job.Plan.counted() || s.busy(now)) {
		s.tally.Levels.Busy = 1
	}
}

func (s *shard) endAt(end time.Duration) {
	var overrun time.Duration
	s.schedule, overrun = s.scenario.schedule()
	s.end, s.slots = end, s.schedule.Count(end-s.start+overrun)
	switch plan := &s.job.Plan; {
	case plan.Idle:
		s.slots = 0
	case plan.closedLoop():
		s.slots = int64(plan.senders()) // the replies do the rest
	}
}

func (p *Plan) closedLoop() bool { return p.Rate == 0 && !p.Idle && p.Stream == nil }

func (s *shard) busy(now time.Duration) bool {
	if slot, left := s.nextSlot(); left && s.dueAt(slot) < s.end && now < s.end+grace {
		return true
	}
	for i := range s.links {
		if s.scenario.busy(&s.links[i]) {
			return true
		}
	}
	return false
}

func (s *shard) nextSlot() (slot int64, left bool) {
	slot = s.schedule.Slot(s.first+s.next*s.stride, s.round)
	return slot, slot < s.slots && s.alive > 0 && s.senders > 0
}

func (s *shard) dueAt(slot int64) time.Duration { return s.start + s.schedule.Due(slot) }

// tickDue hands out the slots that have come, and sets the alarm for the next.
func (s *shard) tickDue() {
	now := s.now()
	for n := 0; ; n++ {
		slot, left := s.nextSlot()
		if !left {
			return
		}
		due := s.dueAt(slot)
		if due > now || n == burst {
			s.alarm.Set(due - s.now())
			return
		}
		if l := &s.links[s.next]; l.state != dead {
			if !s.job.Plan.closedLoop() {
				s.tally.Lag.record(now - due)
			}
			s.scenario.tick(l, due, now)
		}
		if s.next++; s.next == s.senders {
			s.next, s.round = 0, s.round+1
		}
	}
}
