package rig

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"

	"golang.org/x/sys/unix"
)

// onOwnThread runs f on a thread that ends with it. If isolated, that thread is
// in a new network namespace with only loopback, and so are the sockets that f
// opens and the processes that it starts; other goroutines are not. The
// namespace has no name, so the kernel removes it with its last user.
func onOwnThread(isolated bool, f func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // never unlocked, so that no other goroutine inherits the namespace
		if isolated {
			if err := isolate(); err != nil {
				done <- err
				return
			}
		}
		done <- f()
	}()
	return <-done
}

// SizeTCPTable moves an isolated trial that has started nothing into a namespace with a
// table of its own for that many sockets, as `throng doctor` advises.
func (t *Trial) SizeTCPTable(sockets int) error {
	if !t.Isolated {
		return nil // the setting would be the host's
	}
	if err := os.WriteFile("/proc/sys/net/ipv4/tcp_child_ehash_entries", fmt.Append(nil, sockets), 0); err != nil {
		return fmt.Errorf("sizing the TCP table, which needs Linux 6.1: %w", err)
	}
	return isolate()
}

func isolate() error {
	if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
		return fmt.Errorf("making a network namespace, which needs root: %w", err)
	}
	if output, err := exec.Command("ip", "link", "set", "lo", "up").CombinedOutput(); err != nil {
		return fmt.Errorf("ip: %w: %s", err, output)
	}
	return nil
}
