package doctor

import (
	"errors"
	"fmt"
	"math"
	"strconv"
)

const (
	// socketMemory is an idle socket: about 4 KiB of kernel objects (the socket,
	// its inode, file, dentry and epoll watch), and 1 KiB allowed for throng.
	socketMemory = 5 << 10
	baseMemory   = 32 << 20
)

func (e exam) memoryNeeded() int64 { return baseMemory + int64(e.sockets())*socketMemory }

func (e exam) memory() Finding {
	f := Finding{
		Name: "memory",
		Need: size(e.memoryNeeded()),
		Why: fmt.Sprintf("Allow %s for each idle socket, most of it the kernel's, and %s for the process. Data in transit comes on top.",
			size(socketMemory), size(baseMemory)),
		Otherwise: "Free some memory, add more, or spread the connections over more machines.",
	}
	info, err := e.proc.Meminfo()
	if err == nil && info.MemAvailableBytes == nil {
		err = errors.New("meminfo has no MemAvailable")
	}
	if err != nil {
		return f.unread(err)
	}
	have := orZero(info.MemAvailableBytes)
	return f.judged(size(have)+" available", have >= e.memoryNeeded(), Short)
}

func (e exam) cgroupMemory() Finding {
	need := e.memoryNeeded()
	f := Finding{
		Name:      "cgroup memory",
		Need:      size(need),
		Why:       "A cgroup pays for the kernel's socket objects too. At its limit the process is slowed down or killed.",
		Otherwise: "Raise the limit where it was set: docker run --memory, a pod's limits, or MemoryMax= and MemoryHigh= in systemd.",
	}
	limits, err := e.memoryLimits()
	if err != nil {
		return f.unread(err)
	}
	if len(limits) == 0 {
		return f.judged("no limit", true, Short)
	}
	// Twice the need leaves room for data in transit and the garbage collector.
	f.Fix = raising(limits, float64(need), func(cgroupLimit) string { return fmt.Sprintf("%dM", 2*need>>20) })
	have := int64(tightest(limits))
	return f.judged(size(have), have >= need, Short)
}

func (e exam) cgroupCPU() Finding {
	f := Finding{
		Name: "cgroup CPU",
		Need: fmt.Sprintf("%d cores at full load", e.loops),
		Why:  "Each loop can keep a core busy. Once a quota is spent, every loop stands still until its next period, which shows as latency.",
	}
	quotas, err := e.cpuQuotas()
	if err != nil {
		return f.unread(err)
	}
	if len(quotas) == 0 {
		return f.judged("no quota", true, Advice)
	}
	have := tightest(quotas)
	f.Fix = raising(quotas, float64(e.loops), func(q cgroupLimit) string { return strconv.Itoa(e.loops * q.period) })
	if have >= 1 {
		f.Otherwise = fmt.Sprintf("Stay within the quota with GOMAXPROCS=%d.", int(math.Floor(have)))
	}
	return f.judged(fmt.Sprintf("%.4g cores", have), have >= float64(e.loops), Advice)
}

func (e exam) ioUring() Finding {
	const name = "kernel.io_uring_disabled"
	f := Finding{
		Name: "io_uring",
		Need: "nothing",
		Why:  "With it, throng batches reads and writes and takes less CPU. Without it, throng makes plain calls.",
	}
	if e.ring == nil {
		return f.judged("a working ring", true, Advice)
	}
	if v, err := e.sysctl(name, 1); err == nil && v[0] != 0 {
		f.Fix = setting(name, 0)
	} else {
		f.Otherwise = "Use a newer kernel, or in a container a seccomp profile that allows io_uring_setup and io_uring_enter."
	}
	cause := e.ring
	if inner := errors.Unwrap(cause); inner != nil {
		cause = inner // without the engine's advice on its own options
	}
	return f.judged("no ring ("+cause.Error()+")", false, Advice)
}
