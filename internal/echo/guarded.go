package echo

import (
	"time"

	"throng/engine"
	"throng/internal/auth"
	"throng/web"
	"throng/websocket"
)

// Guarded is Messages for a route behind a guard, whose limits on sessions and messages it keeps.
func Guarded(limits websocket.Limits) auth.Upgrader {
	return &guarded{limits: limits, unlimited: Messages(limits)}
}

type guarded struct {
	limits    websocket.Limits
	unlimited web.Upgrader
}

func (g *guarded) Upgrade(c *engine.Conn, r web.Request, pass *auth.Pass) {
	if pass == nil {
		g.unlimited.Upgrade(c, r)
		return
	}
	// The guard has checked the handshake, so it succeeds, and OnClose will come.
	websocket.NewUpgrader(websocket.ServerOptions{Limits: g.limits},
		func(web.Request, string) websocket.Handler { return limited{pass: pass} }).Upgrade(c, r)
}

type limited struct {
	messages
	pass *auth.Pass
}

func (l limited) OnClose(*websocket.Conn, error) { l.pass.Release() }

func (l limited) OnMessage(c *websocket.Conn, kind websocket.MessageType, data []byte) {
	c.Write(kind, data)
	if l.pass.Metered() {
		c.Rest(l.pass.Message(time.Now()))
	}
}
