//go:build unix

package engine

import (
	"math"
	"syscall"
)

func descriptorLimit() int64 {
	limit := syscall.Rlimit{Cur: 1024}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // the Go runtime has raised it to the hard limit
	return int64(min(limit.Cur, math.MaxInt32))
}
