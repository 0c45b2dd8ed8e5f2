package engine

import (
	"cmp"
	"context"
	"errors"
	"math"
	"net"
	"net/netip"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// unsentLimit bounds what the kernel queues for a peer that is not reading.
// Otherwise each holds megabytes, and back-pressure starts that much later.
const unsentLimit = 128 << 10

var errAgain error = unix.EAGAIN

func descriptorLimit() int64 {
	limit := unix.Rlimit{Cur: 1024}
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // the Go runtime has raised it to the hard limit
	return int64(min(limit.Cur, math.MaxInt32))
}

func outOfDescriptors(err error) bool {
	return err != nil && (errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE))
}

// listen lets package net bind, with the largest backlog, and takes the socket.
func listen(address string) (int32, error) {
	var config net.ListenConfig
	config.SetMultipathTCP(false)
	listener, err := config.Listen(context.Background(), "tcp", address)
	if err != nil {
		return -1, err
	}
	defer listener.Close() // the duplicate lives on
	raw, err := listener.(*net.TCPListener).SyscallConn()
	if err != nil {
		return -1, err
	}
	fd := -1
	controlErr := raw.Control(func(original uintptr) {
		if err = tune(int(original)); err == nil { // accepted sockets inherit it
			fd, err = unix.FcntlInt(original, unix.F_DUPFD_CLOEXEC, 0)
		}
	})
	return int32(fd), cmp.Or(controlErr, err)
}

func tune(fd int) error {
	_ = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, unsentLimit) // some sandboxes lack it
	return os.NewSyscallError("setsockopt", unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1))
}

func accept(listener int32) (int32, error) {
	for {
		fd, _, errno := unix.RawSyscall6(unix.SYS_ACCEPT4, uintptr(listener), 0, 0, unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0, 0)
		if errno == 0 {
			return int32(fd), nil
		} else if errno != unix.ECONNABORTED { // that one concerns a single newcomer
			return -1, errno
		}
	}
}

// turnAway reads first, since closing with unread input resets the connection.
func turnAway(fd int32, words, scratch []byte) {
	_, _ = unix.Read(int(fd), scratch)
	_ = unix.Send(int(fd), words, unix.MSG_NOSIGNAL)
	closeSocket(fd, false)
}

func connect(local, remote netip.AddrPort) (int32, error) {
	family, to := socketAddress(remote)
	fd, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return -1, os.NewSyscallError("socket", err)
	}
	if err = tune(fd); err == nil && local.IsValid() {
		// Leaves the choice of port to connect, which may share one among peers.
		_ = unix.SetsockoptInt(fd, unix.IPPROTO_IP, unix.IP_BIND_ADDRESS_NO_PORT, 1)
		_, from := socketAddress(local)
		err = os.NewSyscallError("bind", unix.Bind(fd, from))
	}
	if err == nil {
		if err = unix.Connect(fd, to); err == nil || errors.Is(err, unix.EINPROGRESS) {
			return int32(fd), nil
		}
		err = os.NewSyscallError("connect", err)
	}
	_ = unix.Close(fd)
	return -1, err
}

func socketAddress(a netip.AddrPort) (family int, address unix.Sockaddr) {
	ip := a.Addr().Unmap()
	if ip.Is4() {
		return unix.AF_INET, &unix.SockaddrInet4{Addr: ip.As4(), Port: int(a.Port())}
	}
	zone, err := strconv.Atoi(cmp.Or(ip.Zone(), "0"))
	if err != nil {
		if device, err := net.InterfaceByName(ip.Zone()); err == nil {
			zone = device.Index
		}
	}
	return unix.AF_INET6, &unix.SockaddrInet6{Addr: ip.As16(), Port: int(a.Port()), ZoneId: uint32(zone)}
}

func remoteAddress(fd int32) netip.AddrPort { return addrPort(unix.Getpeername(int(fd))) }
func localAddress(fd int32) netip.AddrPort  { return addrPort(unix.Getsockname(int(fd))) }

func addrPort(address unix.Sockaddr, _ error) netip.AddrPort {
	switch a := address.(type) {
	case *unix.SockaddrInet4:
		return netip.AddrPortFrom(netip.AddrFrom4(a.Addr), uint16(a.Port))
	case *unix.SockaddrInet6:
		return netip.AddrPortFrom(netip.AddrFrom16(a.Addr).Unmap(), uint16(a.Port))
	}
	return netip.AddrPort{}
}

func socketError(fd int32) error {
	code, _ := unix.GetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_ERROR)
	return os.NewSyscallError("connect", cmp.Or(unix.Errno(code), unix.ECONNRESET))
}

// unacknowledged returns the bytes that the kernel holds for the peer.
func unacknowledged(fd int32) int {
	n, _ := unix.IoctlGetUint32(int(fd), unix.SIOCOUTQ)
	return int(n)
}

func shutDownInput(fd int32)  { _ = unix.Shutdown(int(fd), unix.SHUT_RD) }
func shutDownOutput(fd int32) { _ = unix.Shutdown(int(fd), unix.SHUT_WR) }

// closeSocket does not retry: Linux frees the descriptor even if close fails.
func closeSocket(fd int32, reset bool) {
	if reset {
		_ = unix.SetsockoptLinger(int(fd), unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1})
	}
	_ = unix.Close(int(fd))
}

// A spareDescriptor is held so that it can be given up when none is left.
type spareDescriptor struct {
	fd   int
	held bool
}

func (s *spareDescriptor) hold() {
	if !s.held {
		fd, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
		s.fd, s.held = fd, err == nil
	}
}

func (s *spareDescriptor) release() bool {
	wasHeld := s.held
	if s.held = false; wasHeld {
		_ = unix.Close(s.fd)
	}
	return wasHeld
}
