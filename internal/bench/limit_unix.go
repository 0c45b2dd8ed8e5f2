//go:build unix

package bench

import (
	"math"
	"syscall"
)

func descriptorLimit() int {
	limit := syscall.Rlimit{Cur: 1024}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // the Go runtime has raised it to the hard limit
	return int(min(limit.Cur, math.MaxInt32))
}
