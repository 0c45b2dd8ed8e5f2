//go:build unix

package workers

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"sync"
	"syscall"
	"time"

	"throng/internal/server"
)

// linkDescriptor is the first of exec.Cmd's ExtraFiles.
const linkDescriptor = 3

// A worker is the server in this process, as its parent directs it.
type worker struct {
	link    *link
	server  *server.Server
	door    *door
	room    room
	sockets []*os.File // of the order in hand
}

// Work is the whole life of a worker. It ends when the parent says so, or is gone.
func Work() error {
	// A terminal or a service manager signals all processes; the parent passes each on once.
	signal.Ignore(os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	_ = os.WriteFile("/proc/self/comm", []byte(filepath.Base(os.Args[0])), 0) // or Linux calls it "exe"
	number, err := strconv.Atoi(os.Getenv(numberVariable))
	w := &worker{door: newDoor()}
	if err == nil {
		w.link, err = newLink(os.NewFile(linkDescriptor, "link"))
	}
	if err != nil {
		return fmt.Errorf("%s is only for the workers of --processes; unset it: %w", numberVariable, err)
	}
	first, err := w.next()
	if err != nil {
		return nil // the parent is gone
	}
	debug.SetMemoryLimit(first.Memory)
	log, stopLog := server.NewLogger(first.Config.Log, os.Stderr)
	defer stopLog()
	w.server, err = server.StartWorker(first.Config, log.With("worker", number), server.Worker{Socket: w.socket, Admin: w.door, Token: first.Token})
	if err == nil && first.First {
		if err = w.server.CheckLists(); err != nil {
			w.server.Close()
		}
	}
	if w.report(err); err == nil {
		w.obey()
	}
	return nil
}

func (w *worker) next() (order message, err error) {
	order, w.sockets, err = w.link.receive()
	return order, err
}

func (w *worker) obey() {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	defer w.server.Close()
	defer running.Wait()
	defer cancel()
	running.Go(func() { w.room.watch(ctx, w.server.Engine(), w.link) })
	for {
		order, err := w.next()
		if err != nil {
			return
		}
		switch order.Verb {
		case configure:
			w.report(w.server.Change(order.Config))
		case answer:
			w.door.admit(w.sockets)
		case adjust:
			w.room.change(func() { w.room.crowded = order.Crowded })
			debug.SetMemoryLimit(order.Memory)
		case drain:
			w.room.change(func() { w.room.leaving = true })
			running.Go(func() {
				w.server.Shutdown(ctx)
				_ = w.link.conn.SetReadDeadline(time.Now()) // ends the wait for orders
			})
		case halt:
			return
		}
	}
}

func (w *worker) socket(listener int) (*net.TCPListener, error) {
	if listener >= len(w.sockets) {
		return nil, errors.New("a worker has no descriptor left for a listener")
	}
	l, err := net.FileListener(w.sockets[listener])
	if err != nil {
		return nil, err
	}
	socket := l.(*net.TCPListener)
	w.room.change(func() { w.room.listeners = append(w.room.listeners, socket) })
	return socket, nil
}

// report answers an order to configure. The engine has its own copies of the sockets by then.
func (w *worker) report(err error) {
	for _, s := range w.sockets {
		s.Close()
	}
	m := message{Verb: configured}
	if err != nil {
		m.Failure, m.Misconfigured = err.Error(), errors.As(err, new(server.ConfigError))
	}
	_ = w.link.send(m) // a failure ends the wait for orders too
}

// A door is the listener of a worker's admin port. Only the parent can reach it, since its
// connections come over the link.
type door struct {
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func newDoor() *door { return &door{conns: make(chan net.Conn), closed: make(chan struct{})} }

func (d *door) admit(sockets []*os.File) {
	for _, s := range sockets {
		conn, err := net.FileConn(s)
		if s.Close(); err != nil {
			continue // the parent sees it close
		}
		select {
		case d.conns <- conn:
		case <-d.closed:
			conn.Close()
		}
	}
}

func (d *door) Accept() (net.Conn, error) {
	select {
	case conn := <-d.conns:
		return conn, nil
	case <-d.closed:
		return nil, net.ErrClosed
	}
}

func (d *door) Close() error {
	d.once.Do(func() { close(d.closed) })
	return nil
}

func (*door) Addr() net.Addr { return &net.TCPAddr{} }
