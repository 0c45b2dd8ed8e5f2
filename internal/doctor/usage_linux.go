package doctor

import (
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/prometheus/procfs"
)

// tick is the unit of CPU time in /proc on every architecture that Go supports.
const tick = 10 * time.Millisecond

func readUsage(proc procfs.FS, pids []int) (Usage, error) {
	all, err := proc.AllProcs()
	if err != nil {
		return Usage{}, fmt.Errorf("listing processes: %w", err)
	}
	stats, children := map[int]procfs.ProcStat{}, map[int][]int{}
	for _, p := range all {
		if stat, err := p.Stat(); err == nil { // else it has just ended
			stats[p.PID] = stat
			children[stat.PPID] = append(children[stat.PPID], p.PID)
		}
	}
	for _, pid := range pids {
		if _, ok := stats[pid]; !ok {
			return Usage{}, fmt.Errorf("there is no process with the id %d", pid)
		}
	}
	var usage Usage
	for unvisited := append([]int(nil), pids...); len(unvisited) > 0; unvisited = unvisited[1:] {
		stat, ok := stats[unvisited[0]]
		if !ok {
			continue // named twice, or also a descendant
		}
		delete(stats, stat.PID)
		unvisited = append(unvisited, children[stat.PID]...)
		memory, err := proportionalMemory(proc, stat.PID)
		if errors.Is(err, fs.ErrPermission) {
			return Usage{}, fmt.Errorf("the memory of process %d can be read only by its owner or root: %w", stat.PID, err)
		}
		usage.Processes++
		usage.Memory += memory
		usage.CPU += tick * time.Duration(int(stat.UTime+stat.STime)+stat.CUTime+stat.CSTime)
	}
	return usage, nil
}

func proportionalMemory(proc procfs.FS, pid int) (int64, error) {
	p, err := proc.Proc(pid)
	if err != nil {
		return 0, err
	}
	rollup, err := p.ProcSMapsRollup()
	return int64(rollup.Pss), err
}
