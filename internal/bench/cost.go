package bench

import (
	"os"
	"sync"
	"time"

	"throng/internal/bench/report"
	"throng/internal/doctor"
)

// settle is the wait for the last replies before the costs are read, which takes
// long enough to delay them.
const settle = 100 * time.Millisecond

// A reading is the CPU time of every process. It is empty where that cannot be read.
type reading struct {
	doctor.Census
	at time.Time
}

func takeReading() reading {
	census, _ := doctor.TakeCensus()
	return reading{census, time.Now()}
}

// readingBy returns a function that takes a reading, unless the timer already has.
// Among many busy workers an order takes the leader seconds, in which both sides
// spend CPU on pings.
func readingBy(latest time.Time) (func() reading, *time.Timer) {
	take := sync.OnceValue(takeReading)
	return take, time.AfterFunc(time.Until(latest), func() { take() })
}

// usage is what both sides have taken so far. A side that cannot be read is zero.
type usage struct{ client, server doctor.Usage }

func (r reading) usage(serverPIDs []int) (u usage) {
	u.client, _ = r.Usage(os.Getpid())
	u.server, _ = r.Usage(serverPIDs...)
	return u
}

// noteCosts notes the CPU that each side spent between two readings, and the memory that it has now.
func (m *measurement) noteCosts(start, end reading) {
	m.metered = end.at.Sub(start.at)
	cost := func(before, now doctor.Usage, pids ...int) report.Cost {
		earlier, err := start.CPU(pids...)
		if err != nil || before.Processes == 0 || now.Processes == 0 {
			return report.Cost{}
		}
		return report.Cost{
			Processes: now.Processes, Memory: now.Memory,
			Cores:               report.Ratio(max(now.CPU-earlier, 0).Seconds(), m.metered.Seconds()),
			MemoryPerConnection: report.Ratio(now.Memory-before.Memory, m.total.Connections),
		}
	}
	now := end.usage(m.PIDs)
	m.result.Client.Cost = cost(m.before.client, now.client, os.Getpid())
	if !m.plan.Idle { // under load, the growth is mostly histograms and buffers
		m.result.Client.MemoryPerConnection = 0
	}
	if server := cost(m.before.server, now.server, m.PIDs...); server.Processes > 0 {
		m.result.Server = &report.Server{Cost: server}
	}
}

// shareCosts divides the CPU among the messages of the same time, once all tallies are in.
func (m *measurement) shareCosts() {
	each := report.Ratio(m.metered.Microseconds(), m.total.Metered)
	m.result.Client.CPUPerMessage = m.result.Client.Cores * each
	if server := m.result.Server; server != nil {
		server.CPUPerMessage = server.Cores * each
	}
}

// meter counts a message towards the costs, unless it came after they were read.
func (s *shard) meter(now time.Duration) {
	if now <= s.end+settle {
		s.tally.Metered++
	}
}
