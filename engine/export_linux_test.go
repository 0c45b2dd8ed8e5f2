package engine

import "net/netip"

// Descriptor lets tests ask the kernel about c's socket.
func (c *Conn) Descriptor() int { return int(c.fd) }

// DialResolved dials as if a name's look-up had found these addresses.
func (l *Loop) DialResolved(h Handler, addresses ...string) *Conn {
	c := l.Dial(addresses[0], h)
	for _, address := range addresses[1:] {
		c.needRare().untried = append(c.needRare().untried, netip.MustParseAddrPort(address))
	}
	return c
}
