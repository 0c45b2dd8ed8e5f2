package doctor

import "github.com/prometheus/procfs"

func proportionalMemory(proc procfs.FS, pid int) (int64, error) {
	p, err := proc.Proc(pid)
	if err != nil {
		return 0, err
	}
	rollup, err := p.ProcSMapsRollup()
	return int64(rollup.Pss), err
}
