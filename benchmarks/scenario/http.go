package scenario

import (
	"time"

	"throng/benchmarks/peer"
	"throng/benchmarks/rig"
	"throng/benchmarks/sheet"
)

func httpEcho(name string, n int) Scenario {
	return Scenario{
		Layout: sheet.Layout{
			Name: name, Columns: usualColumns(), Charts: []sheet.Figure{cpu}, Reference: "fasthttp",
			Targets: []sheet.Target{sheet.Relative(cpu, sheet.AtMost, 0.75), noErrors()},
		},
		Main:     []peer.Peer{peer.Throng(), peer.FastHTTP()},
		Others:   []peer.Peer{peer.FastHTTPTuned(), peer.NetHTTP(), peer.NetHTTPTuned()},
		Overhead: 600*time.Millisecond + connecting(n),
		Measure: func(t *rig.Trial) (sheet.Figures, error) {
			return load(t, peer.Site{Service: peer.Echo}, "http", "-c", t.Scale(n), "--size", size, "--verify")
		},
	}
}

func httpIdle() Scenario {
	const n = 10000
	return Scenario{
		Layout:   idleLayout("http-idle", 500),
		Main:     []peer.Peer{peer.Throng()},
		Others:   []peer.Peer{peer.FastHTTP(), peer.FastHTTPTuned(), peer.NetHTTP()},
		Duration: time.Second, Overhead: 600*time.Millisecond + connecting(n),
		Measure: func(t *rig.Trial) (sheet.Figures, error) {
			return loadOnce(t, peer.Site{Service: peer.Echo}, "http", n)
		},
	}
}
