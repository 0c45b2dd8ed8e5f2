// Command gnet is a WebSocket echo server on gnet, with gobwas/ws for the
// protocol. Frames are unmasked in gnet's own buffer, and all the replies to
// one read go out in one write.
package main

import (
	"bytes"
	"errors"
	"flag"
	"io"
	"log"

	"github.com/gobwas/ws"
	"github.com/panjf2000/gnet/v2"
)

// echo has one loop, gnet's default, so its scratch space needs no lock.
type echo struct {
	gnet.BuiltinEventEngine
	reader  bytes.Reader
	replies bytes.Buffer
}

type upgraded struct{}

func (e *echo) OnTraffic(conn gnet.Conn) gnet.Action {
	input, _ := conn.Peek(-1)
	e.replies.Reset()
	step := e.frame
	if conn.Context() == nil {
		step = func(input []byte) (int, gnet.Action) { return e.upgrade(conn, input) }
	}
	used, action := step(input)
	for n := used; n > 0 && used < len(input) && action == gnet.None; used += n {
		n, action = e.frame(input[used:])
	}
	if used > 0 { // Discard(0) would drop everything
		_, _ = conn.Discard(used)
		_, _ = conn.Write(e.replies.Bytes()) // a failed write closes the connection
	}
	return action
}

func (e *echo) upgrade(conn gnet.Conn, input []byte) (used int, action gnet.Action) {
	_, rest, whole := bytes.Cut(input, []byte("\r\n\r\n"))
	if !whole {
		return 0, gnet.None
	}
	used = len(input) - len(rest)
	e.reader.Reset(input[:used])
	if _, err := ws.Upgrade(struct {
		io.Reader
		io.Writer
	}{&e.reader, &e.replies}); err != nil {
		return used, gnet.Close
	}
	conn.SetContext(upgraded{})
	return used, gnet.None
}

// frame answers the first frame of input, if it is all there.
func (e *echo) frame(input []byte) (used int, action gnet.Action) {
	e.reader.Reset(input)
	header, err := ws.ReadHeader(&e.reader)
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return 0, gnet.None
	case err != nil:
		return 0, gnet.Close
	case header.Length > int64(e.reader.Len()):
		return 0, gnet.None
	}
	start := len(input) - e.reader.Len()
	used = start + int(header.Length)
	payload := input[start:used]
	ws.Cipher(payload, header.Mask, 0)
	header.Masked = false
	switch header.OpCode {
	case ws.OpPong:
		return used, gnet.None
	case ws.OpPing:
		header.OpCode = ws.OpPong
	case ws.OpClose:
		action = gnet.Close
	}
	_ = ws.WriteHeader(&e.replies, header) // a bytes.Buffer takes every write
	e.replies.Write(payload)
	return used, action
}

func main() {
	address := flag.String("listen", "", "the address to listen on")
	flag.Parse()
	log.Fatal(gnet.Run(new(echo), "tcp://"+*address))
}
