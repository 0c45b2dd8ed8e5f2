// Package echo answers WebSocket messages and TCP lines with themselves, or
// lines with their SHA-256 digests.
package echo

import (
	"throng/web"
	"throng/websocket"
)

// Messages returns an upgrader that sends each message back.
func Messages(limits websocket.Limits) web.Upgrader {
	return websocket.NewUpgrader(websocket.ServerOptions{Limits: limits},
		func(web.Request, string) websocket.Handler { return messages{} })
}

type messages struct{}

func (messages) OnOpen(*websocket.Conn)         {}
func (messages) OnClose(*websocket.Conn, error) {}

func (messages) OnMessage(c *websocket.Conn, kind websocket.MessageType, data []byte) {
	c.Write(kind, data)
}
