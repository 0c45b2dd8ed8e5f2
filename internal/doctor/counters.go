package doctor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"
)

// Counters is the state of the TCP stack in this network namespace. It covers
// every process there, and nothing of a remote host.
type Counters struct {
	// These only grow. Since gives their change.

	// ListenOverflows counts handshake packets dropped at a full accept queue.
	ListenOverflows int64 `json:"listen_overflows"`
	// ListenDrops counts those, and all else that a listener dropped.
	ListenDrops int64 `json:"listen_drops"`
	// SegmentsSent leaves out Retransmits, which includes SYNRetransmits.
	SegmentsSent   int64 `json:"segments_sent"`
	Retransmits    int64 `json:"retransmits"`
	SYNRetransmits int64 `json:"syn_retransmits"`
	// MemoryPressures counts the times that TCP passed tcp_mem's middle value.
	MemoryPressures int64 `json:"memory_pressures"`
	// MemoryAborts counts connections reset for want of TCP memory.
	MemoryAborts int64 `json:"memory_aborts"`

	// These are levels. Since keeps the later one.

	// Sockets counts open TCP sockets, and TimeWait closed ones that still hold
	// their pair of addresses. Each outgoing one of either kind takes a port.
	Sockets  int64 `json:"sockets"`
	TimeWait int64 `json:"time_wait"`
	// Ports is the size of ip_local_port_range.
	Ports int64 `json:"ports"`
	// MemoryPages is what TCP buffers hold on the whole host.
	MemoryPages int64 `json:"memory_pages"`
}

// ReadCounters reads a few small files, whatever the number of sockets.
func ReadCounters() (Counters, error) {
	proc, err := openProc()
	if err != nil {
		return Counters{}, err
	}
	return readCounters(proc, procfs.DefaultMountPoint)
}

// Since returns what was counted between earlier and c, with the levels of c.
func (c Counters) Since(earlier Counters) Counters {
	c.ListenOverflows -= earlier.ListenOverflows
	c.ListenDrops -= earlier.ListenDrops
	c.SegmentsSent -= earlier.SegmentsSent
	c.Retransmits -= earlier.Retransmits
	c.SYNRetransmits -= earlier.SYNRetransmits
	c.MemoryPressures -= earlier.MemoryPressures
	c.MemoryAborts -= earlier.MemoryAborts
	return c
}

func readCounters(proc procfs.FS, folder string) (Counters, error) {
	netstat, netstatErr := readTable(folder+"/net/netstat", "TcpExt:")
	snmp, snmpErr := readTable(folder+"/net/snmp", "Tcp:")
	v4, v4Err := proc.NetSockstat()
	v6, v6Err := proc.NetSockstat6()
	if errors.Is(v6Err, fs.ErrNotExist) { // IPv6 is off
		v6, v6Err = &procfs.NetSockstat{}, nil
	}
	if err := errors.Join(netstatErr, snmpErr, v4Err, v6Err); err != nil {
		return Counters{}, fmt.Errorf("reading the kernel's counters: %w", err)
	}
	c := Counters{
		ListenOverflows: netstat["ListenOverflows"],
		ListenDrops:     netstat["ListenDrops"],
		SegmentsSent:    snmp["OutSegs"],
		Retransmits:     snmp["RetransSegs"],
		SYNRetransmits:  netstat["TCPSynRetrans"],
		MemoryPressures: netstat["TCPMemoryPressures"],
		MemoryAborts:    netstat["TCPAbortOnMemory"],
	}
	for _, p := range append(v4.Protocols, v6.Protocols...) {
		if p.Protocol == "TCP" || p.Protocol == "TCP6" {
			c.Sockets += int64(p.InUse)
			c.TimeWait += orZero(p.TW)
			c.MemoryPages += orZero(p.Mem)
		}
	}
	if ports, err := proc.SysctlInts(portsSetting); err == nil && len(ports) == 2 {
		c.Ports = int64(ports[1] - ports[0] + 1)
	}
	return c, nil
}

// readTable pairs a line of names with the line of values below it. procfs has
// fields for TCP's memory counters, but never fills them in.
func readTable(path, prefix string) (map[string]int64, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var rows [][]string
	for line := range strings.Lines(string(content)) {
		if rest, ok := strings.CutPrefix(line, prefix); ok {
			rows = append(rows, strings.Fields(rest))
		}
	}
	if len(rows) != 2 || len(rows[0]) != len(rows[1]) {
		return nil, fmt.Errorf("%s has no %s table", path, prefix)
	}
	values := map[string]int64{}
	for i, name := range rows[0] {
		if values[name], err = strconv.ParseInt(rows[1][i], 10, 64); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	return values, nil
}
