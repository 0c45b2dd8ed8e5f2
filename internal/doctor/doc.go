// Package doctor reads what Linux says about itself: the limits that decide how
// many connections fit, the counters of its TCP stack, and what processes use.
// It changes nothing. On other systems every reader fails.
package doctor

import (
	"errors"
	"runtime"

	"github.com/prometheus/procfs"
)

var errNotLinux = errors.New("kernel limits, counters and process usage can be read only on Linux")

func openProc() (procfs.FS, error) {
	if runtime.GOOS != "linux" {
		return procfs.FS{}, errNotLinux
	}
	return procfs.NewDefaultFS()
}

// orZero reads a field that procfs leaves nil where the kernel lacks it.
func orZero[T int | uint64](p *T) int64 {
	if p == nil {
		return 0
	}
	return int64(*p)
}
