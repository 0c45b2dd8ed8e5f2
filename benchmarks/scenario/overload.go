package scenario

import (
	"time"

	"throng/benchmarks/peer"
	"throng/benchmarks/rig"
	"throng/benchmarks/sheet"
)

func overload() Scenario {
	return Scenario{
		Layout: sheet.Layout{
			Name: "overload", Columns: []sheet.Figure{rate, unsent, unanswered, failures, mean, p99, cpu, peakRSS},
			Targets: []sheet.Target{noErrors(), sheet.Absolute(unanswered, sheet.AtMost, 0), sheet.Absolute(peakRSS, sheet.Below, 150e6)},
		},
		Main:   []peer.Peer{peer.Throng(), peer.Nginx()},
		Needs:  []peer.Package{peer.Gnet().Package},
		Rounds: 1, Duration: 30 * time.Second, Overhead: 5 * time.Second,
		Measure: func(t *rig.Trial) (sheet.Figures, error) {
			site, err := gatewaySite(t, peer.Gnet(), 3)
			if err != nil {
				return nil, err
			}
			// Under overload a late reply is expected, and only a missing one is an error.
			return load(t, site, "ws", "-c", t.Scale(sessions), "--connect-rate", "unlimited", "-r", 100,
				"--size", size, "--verify", "--timeout", "60s")
		},
	}
}
