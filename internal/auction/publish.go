package auction

import (
	"slices"

	"throng/internal/auction/rules"
)

// A publication is what has been shown of a lot, and what is yet to be.
type publication struct {
	place *place         // nil until the lot is listed
	shown *rules.Listing // what the place's details were made from

	unpublished bool // the lot is in judge.changed
	outbid      []string
	rewound     bool
}

func (j *judge) touch(l *lot) {
	if !l.unpublished {
		l.unpublished = true
		j.changed = append(j.changed, l)
	}
}

// note records committed events, before which leader was leading.
func (j *judge) note(l *lot, leader string, events []rules.Event) {
	for i := range events {
		if leader != "" && leader != events[i].Leader {
			l.outbid = append(l.outbid, leader)
		}
		leader = events[i].Leader
		j.touch(l)
	}
}

// advance applies events that the store had before this node did.
func (j *judge) advance(l *lot, events []rules.Event) {
	j.note(l, l.book.Leader, events)
	for i := range events {
		l.book.Apply(&events[i])
	}
}

// publish shows the lots that have changed, and tells the subscribers.
func (j *judge) publish() {
	if len(j.changed) == 0 {
		return
	}
	var added []*place
	removed := map[*place]bool{}
	for _, l := range j.changed {
		j.alarms.set(l)
		if l.book.Seq == 0 {
			if l.place != nil {
				removed[l.place] = true
			}
			l.publication = publication{}
			continue
		}
		if l.place == nil {
			l.place = &place{lot: l.book.Lot.Lot}
			added = append(added, l.place)
		}
		j.changes = append(j.changes, l.show(j.steps))
	}
	if len(added)+len(removed) > 0 {
		j.board.rearrange(added, removed)
	}
	if len(j.changes) > 0 {
		j.board.announce(j.changes)
	}
	clear(j.changes)
	j.changed, j.changes = j.changed[:0], j.changes[:0]
}

func (l *lot) show(steps rules.Steps) Change {
	state, old := &l.book.Lot, l.place.view.Load()
	var details *Details
	if l.shown == state.Listing {
		details = old.Details
	} else {
		details = detailsOf(state.Listing)
	}
	change := Change{Lot: viewOf(state, details, steps), Rewound: l.rewound}
	slices.Sort(l.outbid)
	change.Outbid = slices.DeleteFunc(slices.Compact(l.outbid), func(bidder string) bool { return bidder == state.Leader })
	if state.State == rules.Sold && (old == nil || old.State != rules.Sold || l.rewound) {
		change.Winner = state.Leader
	}
	l.place.view.Store(change.Lot)
	l.publication = publication{place: l.place, shown: state.Listing}
	return change
}
