//go:build !linux

package doctor

import "github.com/prometheus/procfs"

func readUsage(procfs.FS, []int) (Usage, error) { return Usage{}, ErrNotLinux }

func tryRing() error { return ErrNotLinux }
