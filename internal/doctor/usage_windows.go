package doctor

import "github.com/prometheus/procfs"

// procfs leaves its reader of memory maps out of Windows builds.
func readUsage(procfs.FS, []int) (Usage, error) { return Usage{}, ErrNotLinux }
