// Package tally counts durations on a hot path with no lock, for the engine and
// the services, which import no metrics library.
package tally

import (
	"math/bits"
	"sync/atomic"
	"time"
)

// Buckets double from 64 µs to about 34 s; one more holds the rest.
const (
	firstBound = 64 * time.Microsecond
	buckets    = 20
)

// A Histogram may be used from any goroutine, and is cheapest with one writer.
type Histogram struct {
	counts [buckets + 1]atomic.Uint64
	sum    atomic.Int64
}

// Observe counts one duration.
func (h *Histogram) Observe(d time.Duration) {
	h.counts[min(bits.Len64(uint64(max(d-1, 0)/firstBound)), buckets)].Add(1)
	h.sum.Add(int64(d))
}

// A Snapshot is the sum of some histograms at one moment.
type Snapshot struct {
	counts [buckets + 1]uint64
	// Sum is the total of all durations.
	Sum time.Duration
}

// Add adds what h has counted.
func (s *Snapshot) Add(h *Histogram) {
	for i := range s.counts {
		s.counts[i] += h.counts[i].Load()
	}
	s.Sum += time.Duration(h.sum.Load())
}

// Cumulative returns how many durations there are, and how many are at most
// each bound, which is in seconds.
func (s Snapshot) Cumulative() (count uint64, atMost map[float64]uint64) {
	atMost = make(map[float64]uint64, buckets)
	for i, n := range s.counts[:buckets] {
		count += n
		atMost[(firstBound << i).Seconds()] = count
	}
	return count + s.counts[buckets], atMost
}
