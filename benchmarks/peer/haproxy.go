package peer

import "fmt"

const haproxyConfig = `global
  nbthread 1
  maxconn 8000
defaults
  mode http
  timeout connect 5s
  timeout client 1m
  timeout server 1m
  timeout tunnel 1h
listen echo
  bind %s
  balance leastconn
`

// HAProxy is a WebSocket proxy with one thread, and no TLS.
func HAProxy() Peer {
	return Peer{Name: "HAProxy", Package: debian("haproxy", "haproxy", "-v"), Launch: func(s Site) Launch {
		config := fmt.Sprintf(haproxyConfig, s.Address)
		for i, backend := range s.Backends {
			config += fmt.Sprintf("  server echo%d %s\n", i, backend)
		}
		return Launch{Args: []string{"haproxy", "-db", "-f", "haproxy.cfg"}, Files: map[string]string{"haproxy.cfg": config}}
	}}
}
