package doctor

import "time"

// Usage is what a tree of processes has taken so far.
type Usage struct {
	Processes int
	// CPU is user and system time, in steps of 10 ms. It includes children that
	// have ended and were waited for.
	CPU time.Duration
	// Memory is the summed proportional set size in bytes, so a page shared
	// within the tree counts once. The kernel's memory for sockets is not in it.
	Memory int64
}

// ReadUsage sums the given processes and all their descendants, each once. The
// kernel walks their page tables to answer, so call it around a measurement
// rather than throughout.
func ReadUsage(pids ...int) (Usage, error) {
	proc, err := openProc()
	if err != nil {
		return Usage{}, err
	}
	return readUsage(proc, pids)
}
