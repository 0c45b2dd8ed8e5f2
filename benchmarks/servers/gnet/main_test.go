package main

import (
	"bytes"
	"slices"
	"testing"

	"github.com/gobwas/ws"
	"github.com/panjf2000/gnet/v2"
)

// fake has gnet's meaning of Peek(-1) and Discard.
type fake struct {
	gnet.Conn
	input, output []byte
	context       any
}

func (f *fake) Peek(int) ([]byte, error) { return f.input, nil }
func (f *fake) Context() any             { return f.context }
func (f *fake) SetContext(context any)   { f.context = context }

func (f *fake) Discard(n int) (int, error) {
	if n == 0 {
		n = len(f.input)
	}
	f.input = f.input[n:]
	return n, nil
}

func (f *fake) Write(p []byte) (int, error) {
	f.output = append(f.output, p...)
	return len(p), nil
}

func TestRepliesDoNotDependOnHowInputIsCut(t *testing.T) {
	input := []byte("GET / HTTP/1.1\r\nHost: h\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n" +
		"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n")
	long := ws.NewTextFrame(bytes.Repeat([]byte("abc"), 100))
	for _, frame := range []ws.Frame{long, ws.NewPingFrame([]byte("p")), long} {
		input = append(input, ws.MustCompileFrame(ws.MaskFrame(frame))...)
	}
	want := slices.Concat(ws.MustCompileFrame(long), ws.MustCompileFrame(ws.NewPongFrame([]byte("p"))), ws.MustCompileFrame(long))
	for size := 1; size <= len(input); size++ {
		server, conn := new(echo), new(fake)
		for piece := range slices.Chunk(input, size) {
			conn.input = append(conn.input, piece...)
			if server.OnTraffic(conn) != gnet.None {
				t.Fatalf("closed on pieces of %d", size)
			}
		}
		if head, got, _ := bytes.Cut(conn.output, []byte("\r\n\r\n")); !bytes.HasPrefix(head, []byte("HTTP/1.1 101")) || !bytes.Equal(got, want) {
			t.Fatalf("pieces of %d gave %q", size, conn.output)
		}
	}
}
