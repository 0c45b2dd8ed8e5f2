// Command gws is a WebSocket echo server on lxzan/gws.
package main

import (
	"flag"
	"log"

	"github.com/lxzan/gws"
)

type echo struct{ gws.BuiltinEventHandler }

func (echo) OnMessage(conn *gws.Conn, message *gws.Message) {
	defer message.Close()
	_ = conn.WriteMessage(message.Opcode, message.Bytes()) // a failed write closes the connection
}

func main() {
	address := flag.String("listen", "", "the address to listen on")
	tuned := flag.Bool("tuned", false, "use a read buffer that just fits a message")
	flag.Parse()

	var options gws.ServerOption
	if *tuned {
		options.ReadBufferSize = 1280
	}
	log.Fatal(gws.NewServer(echo{}, &options).Run(*address))
}
