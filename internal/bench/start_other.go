//go:build !linux

package bench

import "os/exec"

func startAmongMany(process *exec.Cmd) error { return process.Start() }
