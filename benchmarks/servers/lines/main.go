// Command lines answers TCP lines with a goroutine for each connection.
package main

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"flag"
	"io"
	"log"
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

func main() {
	address := flag.String("listen", "", "the address to listen on")
	buffered := flag.Bool("buffered", false, "write only when no more input is waiting")
	digest := flag.Bool("sha256", false, "answer with each line's digest")
	flag.Parse()

	listener, err := (&net.ListenConfig{Control: sharePort}).Listen(context.Background(), "tcp", *address)
	if err != nil {
		log.Fatal(err)
	}
	for {
		conn, err := listener.Accept()
		if err != nil {
			log.Fatal(err)
		}
		go serve(conn, *buffered, *digest)
	}
}

// sharePort lets several copies hold more connections than one may have files.
func sharePort(_, _ string, conn syscall.RawConn) (err error) {
	failed := conn.Control(func(fd uintptr) { err = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_REUSEPORT, 1) })
	return errors.Join(failed, err)
}

// flushFirst sends what is owed before it waits for more.
type flushFirst struct {
	io.Reader
	output *bufio.Writer
}

func (f flushFirst) Read(p []byte) (int, error) {
	if err := f.output.Flush(); err != nil {
		return 0, err
	}
	return f.Reader.Read(p)
}

func serve(conn net.Conn, buffered, digest bool) {
	defer conn.Close()
	input, output := io.Reader(conn), io.Writer(conn)
	if buffered {
		w := bufio.NewWriter(conn)
		input, output = flushFirst{conn, w}, w
	}
	var reply []byte
	for lines := bufio.NewScanner(input); lines.Scan(); {
		if digest {
			sum := sha256.Sum256(lines.Bytes())
			reply = hex.AppendEncode(reply[:0], sum[:])
		} else {
			reply = append(reply[:0], lines.Bytes()...)
		}
		reply = append(reply, '\n')
		if _, err := output.Write(reply); err != nil {
			return
		}
	}
}
