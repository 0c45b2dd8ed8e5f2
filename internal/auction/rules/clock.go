package rules

import "time"

const (
	// OutageGap is the longest silence between heartbeats that is not an outage.
	OutageGap = 10 * time.Second
	// OutageGrace is the least time that a lot has left after an outage.
	OutageGrace = 2 * time.Minute
)

// An Outage is a gap between two heartbeats.
type Outage struct{ From, To Time }

// Tick returns the next event that time alone causes, if there is one. Apply all of them before
// judging any command. Outages are every one that the store has recorded, oldest first.
func (l *Lot) Tick(now Time, outages []Outage) (e Event, ok bool) {
	if l.Due() == Never {
		return e, false
	}
	now = max(now, l.At)
	if end := l.endAfter(outages); end != l.End {
		e = l.next(LotExtended, now)
		e.End, e.Reason = end, "outage"
		return e, true
	}
	if now < l.Due() {
		return e, false
	}
	if l.State == Scheduled {
		e = l.next(LotOpened, now)
		e.State = Open
		return e, true
	}
	e = l.next(LotClosed, now)
	e.State = Unsold
	if l.ReserveMet() {
		e.State = Sold
	}
	return e, true
}

// endAfter allows for the outages since the lot's last event. There can be several, when a
// server failed again before it had extended every lot.
func (l *Lot) endAfter(outages []Outage) Time {
	first := len(outages)
	for first > 0 && outages[first-1].To > l.At {
		first--
	}
	end := l.End
	for _, outage := range outages[first:] {
		if outage.From < end && end <= outage.To.Add(OutageGrace) {
			end = outage.To.Add(max(l.SoftClose, OutageGrace))
		}
	}
	return end
}

// Due returns when the lot opens or closes, or Never. A judgement holds only until then.
func (l *Lot) Due() Time {
	switch {
	case l.Seq == 0:
		return Never
	case l.State == Scheduled:
		return l.StartsAt
	case l.State == Open:
		return l.End
	}
	return Never
}
