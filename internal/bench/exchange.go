package bench

import (
	"bytes"
	"net/http"
	"slices"
	"time"

	"throng/internal/bench/pace"
	"throng/internal/bench/report"
	"throng/internal/bench/wire"
)

// exchange is the scenario in which each message gets one reply, in order. A
// link needs only counts, since the schedule says when its nth message was due:
// a target that falls behind costs no memory, and cannot hide the wait.
type exchange struct {
	*shard
	plan    *Plan
	serial  bool
	single  bool  // one message at a time
	quota   int64 // messages for each link, or 0
	compose func(l *link, n int64) []byte
	message []byte
	stamp   []byte        // the front of message, where messages are stamped
	fastest time.Duration // reply
}

func newExchange(s *shard) *exchange {
	x := &exchange{shard: s, plan: &s.job.Plan, serial: s.protocol.Serial(), message: s.job.Plan.Message, fastest: never}
	x.compose, x.single = x.nth, x.serial
	if x.plan.Stamped {
		x.message = slices.Clone(x.message)
		x.stamp = x.message[:min(len(x.message), 16)]
	}
	return x
}

func (x *exchange) schedule() (pace.Schedule, time.Duration) {
	if x.plan.Rate == 0 {
		return pace.Schedule{Rate: pace.MaxRate, Connections: x.plan.senders()}, 0
	}
	return pace.Schedule{Rate: x.plan.Rate, Connections: x.plan.senders()}, 0
}

// nth returns l's message of that number. It is valid until the next call.
func (x *exchange) nth(l *link, n int64) []byte {
	// The fastest digit comes first, so that the shortest messages differ too.
	mark := uint64(l.id)*0x9e3779b97f4a7c15 + uint64(n)
	for i := range x.stamp {
		x.stamp[i] = "0123456789abcdef"[mark>>(4*i)&15]
	}
	return x.message
}

func (x *exchange) messageDue(l *link, n int64) time.Duration {
	if x.plan.Rate == 0 {
		return l.since
	}
	return x.dueAt(x.shard.schedule.Slot(l.id, n))
}

func (x *exchange) tick(l *link, _, now time.Duration) {
	if !x.maySend(now) {
		x.slots = 0 // the generator is too far behind to catch up
		return
	}
	l.due++
	l.since = now
	x.resume(l, now)
}

func (x *exchange) resume(l *link, now time.Duration) {
	sending := x.maySend(now)
	if l.state == resting && l.sent < l.due && sending {
		l.dial(now)
	}
	for sending && l.state == open && l.sent < l.due && !l.conn.Full() && (!x.single || l.sent == l.answered) {
		if l.sent == l.answered {
			l.heard = now // the target gets its whole timeout, however late the generator is
		}
		l.send(x.compose(l, l.sent), x.plan.Binary)
	}
	// The deadline is not moved for each message: when it comes, it looks at the facts.
	if l.state == open && !l.timed && l.answered < l.sent {
		l.timed = true
		l.conn.SetDeadline(x.plan.Timeout)
	}
}

func (x *exchange) reply(l *link, part wire.Part) {
	if x.plan.Idle {
		return
	}
	if l.answered == l.sent {
		x.unexpected(l, part)
		return
	}
	now := x.now()
	l.heard = now
	if x.plan.Verify && part.Refusal == 0 {
		rest := x.nth(l, l.answered)[l.offset:]
		if !bytes.HasPrefix(rest, part.Data) || part.Last && len(part.Data) < len(rest) {
			l.countError(errMismatch)
			l.drop(dead) // there is no telling which message its later replies belong to
			return
		}
		l.offset += len(part.Data)
	}
	if !part.Last {
		return
	}
	if part.Refusal != 0 {
		l.countError(wire.StatusError(part.Refusal))
	} else {
		x.count(now-x.messageDue(l, l.answered), now)
	}
	l.offset, l.replied = 0, true
	if part.Final {
		l.drop(resting)
	}
	x.advance(l, now)
}

func (x *exchange) count(latency, now time.Duration) {
	x.tally.Received++
	x.meter(now)
	x.tally.Latency.record(latency)
	// The last message cannot be answered before the end, however well the server keeps up.
	if x.fastest = min(x.fastest, latency); now <= x.end+x.fastest {
		x.tally.Timely++
	}
}

// advance moves on from the oldest message.
func (x *exchange) advance(l *link, now time.Duration) {
	l.answered++
	x.awaited--
	if l.answered == x.quota {
		x.lastDone = now
	} else if x.plan.Rate == 0 && now < x.end {
		l.due++
		l.since = now
	}
	x.resume(l, now)
}

func (x *exchange) unexpected(l *link, part wire.Part) {
	switch {
	case !part.Last:
	case part.Final && part.Refusal == http.StatusRequestTimeout:
		l.drop(resting) // how some servers end an idle connection
	default:
		l.countError(errUnexpected)
		l.drop(dead) // its later replies would be timed against the wrong messages
	}
}

// patience is how much longer l's oldest message may go unanswered.
func (x *exchange) patience(l *link, now time.Duration) time.Duration {
	return max(l.heard, x.messageDue(l, l.answered)) + x.plan.Timeout - now
}

func (x *exchange) deadline(l *link, now time.Duration) {
	if l.answered == l.sent {
		return
	}
	if left := x.patience(l, now); left > 0 {
		l.timed = true
		l.conn.SetDeadline(left)
	} else {
		x.giveUp(l, now)
	}
}

func (x *exchange) lost(l *link, err error) {
	cause := causeOf(err, report.CauseOther)
	hungUp := cause == report.CauseClosed || cause == report.CauseReset
	switch mayReturn := x.serial && hungUp && !x.plan.Idle; {
	case mayReturn && l.answered == l.sent:
		l.drop(resting)
	case mayReturn && l.replied:
		l.countError(err)
		l.drop(resting)
		x.advance(l, x.now())
	default:
		l.countError(err)
		l.drop(dead)
	}
}

func (x *exchange) busy(l *link) bool {
	return l.state != dead && (l.answered < l.sent || l.sent < l.due && x.maySend(x.now()))
}

// giveUp times what is unanswered by how long it has waited so far. Leaving it
// out would make the worst stalls the only ones that do not show.
func (x *exchange) giveUp(l *link, now time.Duration) {
	if l.state == dead || l.answered == l.due {
		return
	}
	for n := l.answered; n < l.due; n++ {
		x.tally.Latency.record(now - x.messageDue(l, n))
	}
	if missing := l.sent - l.answered; missing > 0 {
		x.tally.fail(report.CauseNoReply, missing, errNoReply.Error())
		l.drop(dead)
	}
}
