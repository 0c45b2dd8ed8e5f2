package report

import "fmt"

// The kernel's counters cover every process in the network namespace, so they
// count as evidence only together with an effect on this run.
const (
	// retransmitDelay, in milliseconds, is the least that Linux waits before it
	// repeats a lost segment, and synDelay the same for a first SYN.
	retransmitDelay = 200
	synDelay        = 1000
	// lossy is the share of repeated packets that reaches the 99th percentile.
	lossy = 0.01
)

func (r *Result) showsLoss() bool {
	return r.Errors.Total() > 0 || r.Connections < r.Settings.Connections || max(r.Connect.Max, r.Latency.Max) >= retransmitDelay
}

func (r *Result) listenQueueOverflowed() bool {
	return r.Kernel != nil && r.Settings.Local && r.Kernel.ListenOverflows > 0 && r.showsLoss()
}

func listenQueue(r *Result) *Verdict {
	remedy := "Raise the server's listen backlog and net.core.somaxconn, or make it accept faster."
	if r.Settings.ConnectRate != "auto" {
		remedy += " To pace the connects instead, use --connect-rate auto."
	}
	return verdict(LimitKernel, remedy,
		"The server's listen queue overflowed %s: connections came faster than it accepted them, and the kernel dropped the excess. "+
			"%s of %s connected, the slowest in %s.",
		counted(r.Kernel.ListenOverflows, "time"), count(r.Connections), count(r.Settings.Connections), duration(r.Connect.Max))
}

func connectsDropped(r *Result) *Verdict {
	if r.Settings.ConnectRate == "auto" && r.Errors.Total() == 0 && r.Connections >= r.Settings.Connections {
		return nil // pacing got them all through, so what came afterwards matters more
	}
	if r.listenQueueOverflowed() {
		return listenQueue(r)
	}
	if k := r.Kernel; k != nil && !r.Settings.Local && r.Connections > 0 && Ratio(k.SYNRetransmits, r.Settings.Connections) >= lossy &&
		(r.Connect.Max >= synDelay || r.Errors[CauseConnectTimeout] > 0) {
		return verdict(LimitKernel,
			fmt.Sprintf("Lower --connect-rate, and run throng doctor --connections %d on the server.", r.Settings.Connections),
			"%s had to be repeated. The usual causes are a full listen queue on the server, a full connection-tracking table, and a lossy network.",
			counted(k.SYNRetransmits, "connection request"))
	}
	return nil
}

func tcpMemoryRanOut(r *Result) *Verdict {
	if k := r.Kernel; k != nil && k.MemoryPressures+k.MemoryAborts > 0 && r.showsLoss() {
		return verdict(LimitKernel, "Raise net.ipv4.tcp_mem, or keep less data in flight with smaller messages or a lower rate.",
			"TCP on this machine ran short of buffer memory: it came under pressure %s and reset %s.",
			counted(k.MemoryPressures, "time"), counted(k.MemoryAborts, "connection"))
	}
	return nil
}

func packetsLost(r *Result) *Verdict {
	k := r.Kernel
	if k == nil || r.Errors.Total() == 0 && r.Latency.Max < retransmitDelay {
		return nil
	}
	// Those that follow from a full listen queue say nothing about the path.
	if share := Ratio(k.Retransmits-k.SYNRetransmits-k.ListenOverflows, k.SegmentsSent); share >= lossy {
		return verdict(LimitKernel, "Look for drops on the path (ip -s link, nstat), and compare the traffic with the link's bandwidth.",
			"Packets were lost below the server: %s of TCP segments had to be sent again.", percent(share))
	}
	return nil
}
