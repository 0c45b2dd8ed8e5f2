package doctor

import (
	"errors"
	"fmt"
	"io/fs"
	"math/bits"
	"os"
)

const (
	// longestBurst is the kernel's own default queue since Linux 5.4.
	longestBurst = 4096

	portsSetting            = "net.ipv4.ip_local_port_range"
	lowestPort, highestPort = 1024, 65535
)

// burst is how many connections a listener should be able to keep waiting.
func (e exam) burst() int { return min(e.Connections, longestBurst) }

// ofListeners excuses a machine that accepts nothing.
func (e exam) ofListeners(f Finding) Finding {
	if e.Role == Client {
		f.Need, f.Why = "nothing", "It applies to listeners, so check it on the server."
		return f.atWorst(OK)
	}
	return f
}

func (e exam) acceptQueue() Finding {
	f, _ := e.atLeast("net.core.somaxconn", e.burst(),
		"It caps the connections that wait to be accepted. In a larger burst the rest are dropped, and retry after a second or more.")
	f.Otherwise = "Clients that pace their connects get by with less."
	return e.ofListeners(f)
}

// synBacklog follows tcp_conn_request in the kernel, which reads the setting
// only without SYN cookies, and then keeps a quarter of it for known peers.
func (e exam) synBacklog() Finding {
	f, _ := e.atLeast("net.ipv4.tcp_max_syn_backlog", divideUp(4*e.burst(), 3),
		"SYN cookies are off, so a listener drops new peers once unfinished handshakes fill three quarters of this.")
	f.Otherwise = "Turn SYN cookies on: " + setting("net.ipv4.tcp_syncookies", 1)
	if cookies, err := e.sysctl("net.ipv4.tcp_syncookies", 1); err == nil && cookies[0] != 0 {
		f = f.atWorst(OK)
		f.Need, f.Why = "nothing", "SYN cookies are on, so somaxconn alone sizes the queue of unfinished handshakes."
	}
	return e.ofListeners(f)
}

func (e exam) portRange() Finding {
	f := Finding{
		Name: portsSetting,
		Need: count(e.Connections) + " ports",
		Why:  "Each connection dialled from one address to one address and port takes a local port.",
	}
	v, err := e.sysctl(portsSetting, 2)
	if err != nil {
		return f.unread(err)
	}
	ports := max(v[1]-v[0]+1, 1)
	f = f.judged(fmt.Sprintf("%s ports (%d to %d)", count(ports), v[0], v[1]), ports >= e.Connections, Short)

	addresses := count(divideUp(e.Connections, ports))
	f.Otherwise = fmt.Sprintf("Dial from %s addresses: throng bench does so by itself on loopback, and elsewhere takes --source-ip.", addresses)
	if e.Role == Gateway {
		f.Otherwise = fmt.Sprintf("Spread the sessions over %s backends or more.", addresses)
	}
	if e.Connections <= highestPort-lowestPort+1 { // else no range is wide enough
		f.Fix = setting(portsSetting, min(v[0], max(lowestPort, highestPort+1-roundUp(e.Connections))), highestPort)
	}
	if e.Role == Server {
		f.Need += " to test it from here"
		f.Why = "Accepting takes no ports. " + f.Why
		return f.atWorst(Advice)
	}
	return f
}

// portsAreTight says that closing every dialled connection and opening it again
// would run out of ports.
func (e exam) portsAreTight() bool {
	v, err := e.sysctl(portsSetting, 2)
	return e.Role != Server && err == nil && 2*e.Connections > v[1]-v[0]+1
}

func (e exam) timeWaitReuse() Finding {
	const name = "net.ipv4.tcp_tw_reuse"
	f := Finding{Name: name, Need: "nothing", Why: "It matters only when connections are dialled again and ports are scarce.", Fix: setting(name, 1)}
	if e.portsAreTight() {
		f.Need = "1"
		f.Why = "A connection closed from this side holds its port for 60 s, so too few are left to dial them all again. With 1, a new one may take the port over."
	}
	v, err := e.sysctl(name, 1)
	if err != nil {
		return f.unread(err)
	}
	meaning := map[int]string{0: " (off)", 1: " (on)", 2: " (loopback only)"}[v[0]]
	return f.judged(count(v[0])+meaning, v[0] == 1 || !e.portsAreTight(), Advice)
}

func (e exam) finTimeout() Finding {
	const name = "net.ipv4.tcp_fin_timeout"
	most := 60
	if e.portsAreTight() {
		most = 15
	}
	f := Finding{
		Name: name,
		Need: fmt.Sprintf("%d s or less", most),
		Why:  "A closed connection whose peer never closes its side stays this long, with its port. It does not shorten TIME_WAIT.",
		Fix:  setting(name, most),
	}
	v, err := e.sysctl(name, 1)
	if err != nil {
		return f.unread(err)
	}
	return f.judged(fmt.Sprintf("%d s", v[0]), v[0] <= most, Advice)
}

func (e exam) tcpMemory() Finding {
	const name = "net.ipv4.tcp_mem"
	need := e.sockets()
	pages := func(n int) string {
		return fmt.Sprintf("%s pages (%s)", count(n), size(int64(n)*int64(os.Getpagesize())))
	}
	f := Finding{
		Name: name,
		Need: pages(need),
		Why:  "A socket with data waiting takes a page or more. Past the second value TCP shrinks its buffers, and past the third it drops packets.",
	}
	v, err := e.sysctl(name, 3)
	if err != nil {
		return f.unread(err)
	}
	want := roundUp(need)
	f.Fix = setting(name, max(v[0], want*3/4), max(v[1], want), max(v[2], want*3/2))
	f = f.judged(pages(v[1])+" before pressure", v[1] >= need, Short)
	if v[2] >= need/10 { // it can hold a page for one socket in ten
		f.Otherwise = "An idle socket takes none, so mostly idle connections get by."
		return f.atWorst(Advice)
	}
	return f
}

func (e exam) tcpTable() Finding {
	const name, perBucket = "net.ipv4.tcp_ehash_entries", 2
	need := divideUp(e.sockets(), perBucket)
	size := 1 << bits.Len(uint(e.sockets()-1))
	f := Finding{
		Name:      name,
		Need:      count(need) + " buckets",
		Why:       "Every packet looks its socket up in this table, and long chains cost CPU.",
		Fix:       fmt.Sprintf("add thash_entries=%d to the kernel's command line", size),
		Otherwise: "Run in a network namespace made after: " + setting("net.ipv4.tcp_child_ehash_entries", size),
	}
	v, err := e.sysctl(name, 1)
	if err != nil {
		return f.unread(err) // before Linux 6.1
	}
	buckets := max(v[0], -v[0]) // negative where the host's table is shared
	return f.judged(count(buckets)+" buckets", buckets >= need, Advice)
}

func (e exam) tracking() Finding {
	const name = "net.netfilter.nf_conntrack_max"
	used, err := e.sysctl("net.netfilter.nf_conntrack_count", 1)
	if errors.Is(err, fs.ErrNotExist) {
		return Finding{Name: name, Status: OK, Have: "no tracking", Need: "nothing", Why: "Connection tracking is not loaded."}
	}
	const why = "Behind NAT or a stateful firewall each connection takes an entry, and a full table drops new ones."
	if err != nil {
		return Finding{Name: name, Need: count(e.sockets()), Why: why}.unread(err)
	}
	f, _ := e.atLeast(name, used[0]+e.sockets(), fmt.Sprintf("%s %s are in use.", why, count(used[0])))
	f.Otherwise = "Exempt the port from tracking with a notrack rule."
	if used[0] == 0 {
		f.Otherwise = "The table is empty, so perhaps no rule here turns tracking on."
		return f.atWorst(Advice)
	}
	return f
}
