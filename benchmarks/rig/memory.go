package rig

import (
	"os"
	"slices"
	"time"

	"github.com/prometheus/procfs"
)

// members are the living processes in the sessions that these lead.
func members(leaders []*process) (found []procfs.Proc) {
	all, _ := procfs.AllProcs()
	for _, p := range all {
		stat, err := p.Stat()
		// A leader turns zombie while its other threads are still closing its files.
		if err != nil || (stat.State == "Z" && stat.NumThreads <= 1) {
			continue
		}
		if slices.ContainsFunc(leaders, func(l *process) bool { return l.pid == stat.Session && !l.replaced() }) {
			found = append(found, p)
		}
	}
	return found
}

// replaced says that the process has ended and its id is now another's.
func (p *process) replaced() bool {
	select {
	case <-p.ended:
		_, err := procfs.NewProc(p.pid)
		return err == nil
	default:
		return false
	}
}

// PeakRSS sums the kernel's high-water mark of each of the server's processes.
func (s *Server) PeakRSS() (bytes int64) {
	for _, p := range members(s.processes) {
		if status, err := p.NewStatus(); err == nil {
			bytes += int64(status.VmHWM)
		}
	}
	return bytes
}

// Peaks are the highest values seen while a server was watched.
type Peaks struct {
	PSS int64
	// Kernel is the growth of the whole machine's slab and TCP buffers, so it
	// covers both ends of every connection.
	Kernel int64
}

// Watch samples memory at intervals, until the returned function is called.
func (s *Server) Watch(interval time.Duration) (stop func() Peaks) {
	before := kernelMemory()
	stopping, result := make(chan struct{}), make(chan Peaks)
	go func() {
		var peaks Peaks
		for tick := time.Tick(interval); ; {
			select {
			case <-stopping:
				result <- peaks
				return
			case <-tick:
				usage, _ := s.Usage() // a dead server shows in the load's errors
				peaks = Peaks{max(peaks.PSS, usage.Memory), max(peaks.Kernel, kernelMemory()-before)}
			}
		}
	}()
	return func() Peaks {
		close(stopping)
		return <-result
	}
}

func kernelMemory() (bytes int64) {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return 0
	}
	if info, err := proc.Meminfo(); err == nil {
		bytes += int64(*info.SlabBytes)
	}
	if sockets, err := proc.NetSockstat(); err == nil {
		for _, p := range sockets.Protocols {
			if p.Protocol == "TCP" { // this count is the machine's, in any namespace
				bytes += int64(*p.Mem * os.Getpagesize())
			}
		}
	}
	return bytes
}
