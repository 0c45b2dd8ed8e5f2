package websocket

import "throng/web"

// Funcs is a Handler made of functions, any of which may be nil.
type Funcs struct {
	Open    func(c *Conn)
	Message func(c *Conn, kind MessageType, data []byte)
	Close   func(c *Conn, err error)
}

// OnOpen calls Open.
func (f Funcs) OnOpen(c *Conn) {
	if f.Open != nil {
		f.Open(c)
	}
}

// OnMessage calls Message.
func (f Funcs) OnMessage(c *Conn, kind MessageType, data []byte) {
	if f.Message != nil {
		f.Message(c, kind, data)
	}
}

// OnClose calls Close.
func (f Funcs) OnClose(c *Conn, err error) {
	if f.Close != nil {
		f.Close(c, err)
	}
}

// Serve returns an upgrader, on default options, that gives every client to h,
// from whatever origin. NewUpgrader can look at the request first.
func Serve(h Handler) web.Upgrader {
	return NewUpgrader(ServerOptions{}, func(web.Request, string) Handler { return h })
}
