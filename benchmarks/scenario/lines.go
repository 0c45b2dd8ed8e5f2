package scenario

import (
	"time"

	"throng/benchmarks/peer"
	"throng/benchmarks/rig"
	"throng/benchmarks/sheet"
)

// lineSize is that of a short command or reading.
const lineSize = 64

var linesPerCPU = sheet.Figure{Key: "lines_per_cpu_second", Label: "Lines per CPU second"}

// lines is a closed loop on n connections that arrive at 5,000 a second.
func lines(name string, service peer.Service, n, rounds int) Scenario {
	const arrivals = 5000
	buffered := peer.GoroutinesBuffered()
	return Scenario{
		Layout: sheet.Layout{
			Name: name, Reference: buffered.Name, Charts: []sheet.Figure{linesPerCPU},
			Columns: []sheet.Figure{connectTime, rate, linesPerCPU, mean, p99, pss, unanswered, failures},
			Targets: []sheet.Target{sheet.Relative(linesPerCPU, sheet.Above, 1), sheet.Absolute(unanswered, sheet.AtMost, 0), noErrors()},
		},
		Main:   []peer.Peer{peer.Throng(), buffered},
		Others: []peer.Peer{peer.Goroutines()},
		Rounds: rounds, Overhead: time.Second + time.Duration(n/arrivals)*time.Second, Isolated: true,
		Measure: func(t *rig.Trial) (sheet.Figures, error) {
			flags := []any{"-c", t.Scale(n), "--connect-rate", arrivals, "--size", lineSize}
			if service == peer.Lines { // a digest is not its message
				flags = append(flags, "--verify")
			}
			return loadLines(t, peer.Site{Service: service, Processes: t.Processes(n)}, flags...)
		},
	}
}

// linesDense has many lines in each read, which is when buffering their replies pays.
func linesDense() Scenario {
	s := lines("lines-dense", peer.Lines, 100, 3)
	s.Columns = []sheet.Figure{rate, linesPerCPU, mean, p99, unsent, unanswered, failures}
	s.Duration, s.Isolated = 2*time.Second, false
	s.Measure = func(t *rig.Trial) (sheet.Figures, error) {
		return loadLines(t, peer.Site{Service: peer.Lines}, "-c", t.Scale(100), "-r", 5000, "--size", lineSize, "--verify")
	}
	return s
}

func loadLines(t *rig.Trial, site peer.Site, flags ...any) (sheet.Figures, error) {
	f, err := load(t, site, "tcp", flags...)
	if f[cpu.Key] > 0 {
		f[linesPerCPU.Key] = 1e6 / f[cpu.Key]
	}
	return f, err
}

// loneLine shows that no server holds a line back until more come.
func loneLine() Scenario {
	return Scenario{
		Layout: sheet.Layout{
			Name: "lone-line", Columns: []sheet.Figure{median, p99, failures},
			Targets: []sheet.Target{sheet.Absolute(median, sheet.Below, 1), noErrors()},
		},
		Main:   []peer.Peer{peer.Throng(), peer.GoroutinesBuffered(), peer.Goroutines()},
		Rounds: 1, Duration: time.Second, Overhead: 500 * time.Millisecond,
		Measure: func(t *rig.Trial) (sheet.Figures, error) {
			return load(t, peer.Site{Service: peer.Lines}, "tcp", "-c", 1, "-r", 200, "--size", lineSize, "--verify")
		},
	}
}
