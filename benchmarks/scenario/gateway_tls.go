package scenario

import (
	"crypto/tls"
	"time"

	"throng/benchmarks/peer"
	"throng/benchmarks/rig"
	"throng/benchmarks/sheet"
)

func gatewayTLS() Scenario {
	return Scenario{
		Layout: sheet.Layout{
			Name: "gateway-tls", Columns: usualColumns(), Charts: []sheet.Figure{cpu, perConnection}, Reference: "nginx",
			Targets: []sheet.Target{sheet.Relative(cpu, sheet.AtMost, 1), sheet.Relative(perConnection, sheet.Below, 1), noErrors()},
		},
		Main:     []peer.Peer{peer.Throng(), peer.Nginx()},
		Others:   []peer.Peer{peer.NginxTuned()},
		Needs:    []peer.Package{peer.Gnet().Package},
		Overhead: 3 * time.Second,
		Measure: func(t *rig.Trial) (sheet.Figures, error) {
			site, _, err := secureGatewaySite(t)
			if err != nil {
				return nil, err
			}
			return load(t, site, "wss", "-c", t.Scale(sessions), "-r", 5, "--size", size, "--verify")
		},
	}
}

// secureGatewaySite also returns the settings for a client of the site.
func secureGatewaySite(t *rig.Trial) (peer.Site, *tls.Config, error) {
	site, err := gatewaySite(t, peer.Gnet(), 1)
	if err != nil {
		return site, nil, err
	}
	roots, err := t.Secure(&site)
	return site, &tls.Config{RootCAs: roots, ServerName: "127.0.0.1"}, err
}
