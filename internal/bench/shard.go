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
	// maxDepth bounds the messages that a link is handed at once, and deepBurst
	// those of a turn: they share a write, and so cost far less than burst's.
	maxDepth, deepBurst = 64, 1024
	never               = time.Duration(math.MaxInt64 / 2)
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

// A shard is one loop's share of the connections. Only that loop may touch it.
// Its times count from epoch.
type shard struct {
	job *job
	target
	loop     *engine.Loop
	epoch    time.Time
	share    pace.Share
	links    []link
	senders  int // the first so many of links
	scenario scenario
	dialer   dialer
	dozer    dozer

	tally                 *tally
	open, dialling, alive int   // links
	awaited               int64 // replies of an exchange, on links that are alive

	alarm      *engine.Alarm
	schedule   pace.Schedule
	start, end time.Duration // of the load
	lastDone   time.Duration // when a link last finished its count of messages, or a session
	slots      int64         // that all shards together have to tick
	round      int64         // the next tick is links[next]'s message of this number
	next       int
	depth      int64 // how many rounds this pass over the links covers
}

func newShard(j *job, t target, loop *engine.Loop, share pace.Share) *shard {
	s := &shard{job: j, target: t, loop: loop, epoch: time.Now(), share: share, tally: new(tally), end: never}
	s.alarm = loop.NewAlarm(s.tickDue)
	s.dialer.init(s)
	s.dozer.init(s)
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

func (s *shard) obey(o order) {
	clock := time.Now() // read once, or a pause between two readings would move the order
	now := clock.Sub(s.epoch)
	at := now + o.At.Sub(clock)
	switch o.Verb {
	case verbConnect:
		if o.Shift != s.dialer.shift {
			break
		}
		s.links = make([]link, s.share.Among(s.job.Plan.Connections))
		s.senders = s.share.Among(s.job.Plan.senders())
		for i := range s.links {
			s.links[i] = link{shard: s, id: s.share.Connection(i)}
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
	s.tally.Levels = levels{Open: s.open, Alive: s.alive, Connected: s.dialer.took, Done: s.lastDone - s.start, GaveUp: s.dialer.gaveUp}
	if s.dialer.working() {
		s.tally.Levels.Connecting = 1
	}
	if o.Shift == s.dialer.shift {
		s.tally.Levels.Undialled = len(s.links) - s.dialer.next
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

func (s *shard) maySend(now time.Duration) bool { return now < s.end+s.job.Plan.Grace }

func (s *shard) busy(now time.Duration) bool {
	if slot, left := s.nextSlot(); left && s.dueAt(slot) < s.end && s.maySend(now) {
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
	slot = s.schedule.Slot(s.share.Connection(s.next), s.round)
	return slot, slot < s.slots && s.alive > 0 && s.senders > 0
}

func (s *shard) dueAt(slot int64) time.Duration { return s.start + s.schedule.Due(slot) }

// tickDue hands out the slots that have come, and sets the alarm for the next.
// When it is whole rounds behind, each link gets its slots of all those rounds
// together, so that they leave in one write.
func (s *shard) tickDue() {
	now := s.now()
	for links, ticks := 0, int64(0); ; links, ticks = links+1, ticks+s.depth {
		slot, left := s.nextSlot()
		if !left {
			return
		}
		if due := s.dueAt(slot); due > now || links == burst || ticks >= deepBurst {
			s.alarm.Set(due - s.now())
			return
		}
		if s.next == 0 {
			s.depth = s.roundsDue(now)
		}
		s.tick(&s.links[s.next], now)
		if s.next++; s.next == s.senders {
			s.next, s.round = 0, s.round+s.depth
		}
	}
}

// roundsDue counts the present round, and those after it that are due on every link.
func (s *shard) roundsDue(now time.Duration) int64 {
	last, rounds := s.share.Connection(s.senders-1), int64(1)
	for ; rounds < maxDepth; rounds++ {
		if slot := s.schedule.Slot(last, s.round+rounds); slot >= s.slots || s.dueAt(slot) > now {
			break
		}
	}
	return rounds
}

func (s *shard) tick(l *link, now time.Duration) {
	for round := s.round; round < s.round+s.depth && l.state != dead; round++ {
		slot := s.schedule.Slot(l.id, round)
		if slot >= s.slots {
			return
		}
		due := s.dueAt(slot)
		if !s.job.Plan.closedLoop() {
			s.tally.Lag.record(now - due)
		}
		s.scenario.tick(l, due, now)
	}
}
