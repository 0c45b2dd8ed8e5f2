package auction

import (
	"sync/atomic"
	"time"

	"throng/internal/auction/rules"
)

// Stats count what this node has done since it started.
type Stats struct {
	Results    map[rules.Result]uint64 // answers to bids; every result is present
	Commits    uint64                  // heartbeats included
	Events     uint64                  // appended by this node
	Conflicts  uint64                  // appends that had to be judged again
	Failures   uint64                  // commits that failed
	Outages    uint64                  // in the store's whole life
	CommitTime time.Duration           // of all commits, failed ones too

	Queued  int // bids that await their answer
	Lots    int
	Healthy bool // the last commit succeeded
}

type counters struct {
	results                                       [rules.Unknown + 1]atomic.Uint64
	commits, events, conflicts, failures, outages atomic.Uint64
	commitTime                                    atomic.Int64
	failing                                       atomic.Bool
}

// Stats returns the counters.
func (s *Service) Stats() Stats {
	c := &s.counters
	stats := Stats{
		Results: map[rules.Result]uint64{}, Commits: c.commits.Load(), Events: c.events.Load(), Conflicts: c.conflicts.Load(),
		Failures: c.failures.Load(), Outages: c.outages.Load(), CommitTime: time.Duration(c.commitTime.Load()),
		Queued: int(min(s.queue.bids.Load(), s.queue.limit)), Lots: s.Lots().Len(), Healthy: !c.failing.Load(),
	}
	for result := rules.Leading; result <= rules.Unknown; result++ {
		stats.Results[result] = c.results[result].Load()
	}
	return stats
}
