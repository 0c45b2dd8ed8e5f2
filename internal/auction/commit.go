package auction

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"throng/internal/auction/rules"
	"throng/internal/auction/store"
)

const (
	commitTimeout = 5 * time.Second
	// drift is how far the store's clock may be from the time at which a group was judged.
	drift = 2 * time.Second
	// rest is the pause after a failure, so that a store that is down is not hammered.
	rest = 100 * time.Millisecond
	// jitter is the most that a node waits before it asks again for its turn at a lot.
	jitter = 3 * time.Millisecond
)

// A trial is one lot's part in a commit. Until the store answers, the lot's book is ahead of it.
type trial struct {
	lot    *lot
	before rules.Lot
	first  int // index in judge.events
	made   bool
}

// commit judges the jobs of these lots, stores the events, and then publishes and answers.
// With no lots it is a heartbeat.
func (j *judge) commit(ctx context.Context, lots []*lot) error {
	group := j.try(lots)
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	sent := time.Now()
	receipt, err := j.store.Commit(ctx, group)
	received := time.Now()
	j.counters.commitTime.Add(int64(received.Sub(sent)))
	if err != nil {
		j.fail(err, sent, received)
		return err
	}
	if j.counters.failing.Swap(false) {
		j.log.Info("the auction's store takes commits again")
	}
	j.counters.commits.Add(1)
	j.nextBeat = sent.Add(heartbeatEvery)
	j.clock.set(receipt.Now, sent, received)
	j.settle(receipt)
	return nil
}

func (j *judge) try(lots []*lot) store.Group {
	clear(j.events)
	j.trials, j.appends, j.events = j.trials[:0], j.appends[:0], j.events[:0]
	var group store.Group
	if len(j.outages) > 0 {
		group.Outage = j.outages[len(j.outages)-1].To
	}
	now, size := j.clock.now(), 0
	for _, l := range lots {
		if size > bytesPerCommit {
			j.markReady(l)
			continue
		}
		t := trial{lot: l, before: l.book.Lot, first: len(j.events)}
		j.trials, j.appends = append(j.trials, t), append(j.appends, j.judgeLot(l, now))
		if listing := l.book.Listing; listing != t.before.Listing {
			size += len(listing.Title) + len(listing.Description) + len(listing.Image)
		}
	}
	// Only now, since the slice may have moved as it grew.
	for i, end := len(j.trials)-1, len(j.events); i >= 0; i-- {
		j.appends[i].Events, end = j.events[j.trials[i].first:end], j.trials[i].first
	}
	group.Appends = j.appends
	return group
}

// judgeLot applies a lot's jobs to its book, and returns the conditions on which that stands.
func (j *judge) judgeLot(l *lot, now rules.Time) store.Append {
	book, mark := &l.book, rand.Uint32()
	a := store.Append{Lot: book.Lot.Lot, After: book.Version, From: now.Add(-drift), Until: now.Add(drift), Waiting: l.waiting}
	apply := func(e rules.Event) {
		e.Mark = mark
		book.Apply(&e)
		j.events = append(j.events, e)
	}
	tick := func() {
		for e, ok := book.Tick(now, j.outages); ok; e, ok = book.Tick(now, j.outages) {
			if e.Type != rules.LotExtended {
				a.From = max(a.From, book.Due())
			}
			apply(e)
		}
		a.Until = min(a.Until, book.Due())
	}
	tick()
	for i := range l.jobs {
		next := &l.jobs[i]
		var e rules.Event
		if next.command == nil {
			next.verdict, e, next.wrote = book.Bid(next.bid, j.steps, now)
		} else {
			e = next.command(book, now)
			next.wrote = e.Type != 0
		}
		if next.wrote {
			apply(e)
			tick()
		}
	}
	return a
}

func (j *judge) settle(receipt store.Receipt) {
	misses := receipt.Misses
	for i := range j.trials {
		t, events := &j.trials[i], j.appends[i].Events
		switch {
		case receipt.Outdated:
			t.lot.book.Rewind(t.before, events)
			j.markReady(t.lot)
		case len(misses) > 0 && misses[0].Index == i:
			t.lot.book.Rewind(t.before, events)
			j.missed(t.lot, misses[0], receipt.Now)
			misses = misses[1:]
		default:
			t.made, t.lot.waiting = true, 0
			j.counters.events.Add(uint64(len(events)))
			j.note(t.lot, t.before.Leader, events)
			j.alarms.set(t.lot)
		}
	}
	if receipt.Outdated {
		j.learn(receipt)
	}
	j.publish()
	for _, t := range j.trials {
		if t.made {
			j.answerAll(t.lot, t.lot.answerTo)
		}
	}
}

func (l *lot) answerTo(judged *job) Answer {
	if l.book.Seq == 0 {
		return Answer{Result: rules.NoSuchLot}
	}
	v := judged.verdict
	a := Answer{Result: v.Result, Seq: v.Seq, Price: v.Price, Repeat: v.Repeat, Lot: l.place.view.Load()}
	if judged.bid.Bidder != "" {
		a.Standing = l.book.Standing(judged.bid.Bidder)
	}
	return a
}

// missed brings a lot up to date after a refused append, to be judged again.
func (j *judge) missed(l *lot, miss store.Miss, now rules.Time) {
	j.counters.conflicts.Add(1)
	if l.waiting == 0 {
		l.waiting = now
	}
	if len(miss.Events) > 0 && miss.Events[0].Follows(l.book.Version) {
		j.advance(l, miss.Events)
	} else if miss.Cause == store.Behind {
		j.log.Error("the auction's store has lost events that it had acknowledged", "lot", l.book.Lot.Lot, "known", l.book.Seq)
		l.rewound = true
		j.reload(l)
	}
	if miss.Cause == store.OutOfTurn {
		l.retry = time.Now().Add(rand.N(jitter))
	}
	j.markReady(l)
}

// learn takes in the store's outages, and extends the lots that they touch without waiting for a bid.
func (j *judge) learn(receipt store.Receipt) {
	j.outages = receipt.Outages
	j.counters.outages.Store(uint64(len(j.outages)))
	extended := 0
	for _, l := range j.lots {
		if e, ok := l.book.Tick(receipt.Now, j.outages); ok && e.Type == rules.LotExtended {
			extended++
			j.markReady(l)
		}
	}
	if extended > 0 {
		last := j.outages[len(j.outages)-1]
		j.log.Warn("extending lots after an outage", "lots", extended, "from", last.From.Time(), "to", last.To.Time())
	}
}

// fail answers the jobs of a commit that failed, or puts them in doubt. Their lots stay ready, so
// the next commit that succeeds finds out what became of this one.
func (j *judge) fail(err error, sent, now time.Time) {
	j.counters.failures.Add(1)
	if !j.counters.failing.Swap(true) {
		j.log.Error("the auction's store takes no commits", "error", err)
	}
	j.restUntil, j.nextBeat = now.Add(rest), now
	perhaps := !errors.Is(err, store.ErrNotCommitted)
	for i, t := range j.trials {
		t.lot.book.Rewind(t.before, j.appends[i].Events)
		if t.before.Seq > 0 || len(j.appends[i].Events) > 0 || len(t.lot.jobs) == 0 { // not for a bid on a made-up lot
			j.markReady(t.lot)
		}
		t.lot.jobs = slices.DeleteFunc(t.lot.jobs, func(judged job) bool {
			doubtful := perhaps && (judged.wrote || judged.verdict.Repeat)
			if doubtful {
				j.doubts = append(j.doubts, doubt{judged, t.lot, t.before.Version, sent.Add(drift)})
			}
			return doubtful
		})
		j.answerAll(t.lot, func(*job) Answer { return Answer{Result: rules.Busy} })
	}
}
