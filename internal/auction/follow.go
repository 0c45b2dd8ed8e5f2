package auction

import (
	"context"
	"time"

	"throng/internal/auction/rules"
	"throng/internal/auction/store"
)

const (
	// loaders is how many lots' logs are read at once, beside the commits of the others.
	loaders     = 4
	readTimeout = time.Minute
)

// News is what other nodes have committed: events or, when some may have been missed, every lot's version.
type news struct {
	events   []rules.Event
	versions map[string]rules.Version
}

// follow passes news to the judge until the context ends.
func (s *Service) follow(ctx context.Context, cursor store.Cursor, judge chan<- news) {
	for lost := false; ctx.Err() == nil; {
		n, next, err := s.read(ctx, cursor, lost)
		// Any error may be a failover, after which the cursor can mean something else.
		if lost = err != nil; lost {
			s.log.Debug("cannot follow the auction's store", "error", err)
			select {
			case <-time.After(rest):
			case <-ctx.Done():
			}
			continue
		}
		if cursor = next; len(n.events) > 0 || n.versions != nil {
			select {
			case judge <- n:
			case <-ctx.Done():
			}
		}
	}
}

func (s *Service) read(ctx context.Context, cursor store.Cursor, lost bool) (n news, next store.Cursor, err error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	if !lost {
		n.events, next, err = s.store.Changes(ctx, cursor)
		return n, next, err
	}
	n.versions = map[string]rules.Version{}
	next, err = s.store.Lots(ctx, func(l rules.Lot) { n.versions[l.Lot] = l.Version })
	return n, next, err
}

// hear applies the events that follow from what is known. Any other difference is left to a
// commit, which returns what was missed.
func (j *judge) hear(n news) {
	for i := range n.events {
		e := &n.events[i]
		switch l := j.lot(e.Lot); {
		case l.loading:
		case e.Follows(l.book.Version):
			j.advance(l, n.events[i:i+1])
		case e.Seq >= l.book.Seq && e.Version != l.book.Version:
			j.markReady(l)
		}
	}
	if n.versions == nil {
		return
	}
	for id := range n.versions {
		j.lot(id)
	}
	for id, l := range j.lots {
		if l.book.Version != n.versions[id] {
			j.markReady(l)
		}
	}
}

type loaded struct {
	lot  *lot
	book rules.Book
	err  error
}

// reload has a lot's whole log read. Its jobs wait, and other lots go on.
func (j *judge) reload(l *lot) {
	l.loading = true
	j.toLoad = append(j.toLoad, l)
}

func (j *judge) startLoads(ctx context.Context) {
	for ; j.loads < loaders && len(j.toLoad) > 0; j.toLoad = j.toLoad[1:] {
		j.loads++
		result := loaded{lot: j.toLoad[0], book: rules.NewBook(j.toLoad[0].book.Lot.Lot)}
		j.readers.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, readTimeout)
			defer cancel()
			book, whole := &result.book, true
			result.err = j.store.Log(ctx, book.Lot.Lot, 0, func(e *rules.Event) {
				if whole = whole && e.Follows(book.Version); whole {
					book.Apply(e)
				}
			})
			if result.err == nil && !whole {
				result.err = store.ErrDamaged
			}
			j.loaded <- result // there is room for every loader
		})
	}
}

func (j *judge) adopt(result loaded) {
	l := result.lot
	j.loads--
	l.loading = false
	j.markReady(l) // it heard no news meanwhile
	if result.err != nil {
		if !j.counters.failing.Load() {
			j.log.Error("cannot read a lot's log", "lot", l.book.Lot.Lot, "error", result.err)
		}
		l.retry = time.Now().Add(rest)
		j.answerAll(l, func(*job) Answer { return Answer{Result: rules.Busy} })
		return
	}
	if now := result.book.Progress; now.Version != l.book.Version {
		l.rewound = l.rewound || now.Seq <= l.book.Seq
		j.note(l, l.book.Leader, []rules.Event{{Progress: now}})
	}
	if result.book.Seq > 0 && *result.book.Listing == *l.book.Listing {
		result.book.Listing = l.book.Listing // and so the same Details
	}
	l.book = result.book
}
