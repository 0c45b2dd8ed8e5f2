// Command chat is a WebSocket room: each message goes to everyone in it.
package main

import (
	"bytes"
	"context"
	"flag"
	"log"
	"sync"

	"throng/web"
	"throng/websocket"
)

func main() {
	address := flag.String("listen", "127.0.0.1:8080", "the address")
	flag.Parse()
	var members sync.Map // they are on different loops

	room := websocket.Serve(websocket.Funcs{
		Open:  func(c *websocket.Conn) { members.Store(c, nil) },
		Close: func(c *websocket.Conn, _ error) { members.Delete(c) },
		Message: func(_ *websocket.Conn, kind websocket.MessageType, data []byte) {
			message := bytes.Clone(data) // data is the loop's, and is about to be reused
			send := func(c *websocket.Conn) { c.Write(kind, message) }
			for member := range members.Range {
				// A member with 1,024 posts waiting misses this message.
				_ = member.(*websocket.Conn).Post(send)
			}
		},
	})
	log.Fatal(web.ListenAndServe(context.Background(), *address, web.Route{Path: "/", Upgrader: room}))
}
