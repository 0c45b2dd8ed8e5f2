package gateway

import (
	"throng/engine"
	"throng/internal/ws"
	"throng/internal/ws/frame"
)

// A session is a client's side of the relay.
type session struct {
	end      ws.Endpoint
	link     *link     // nil once they have parted
	farewell *farewell // set once the client has stopped speaking
	hungUp   bool      // its FIN has come, behind input that the backend has yet to take
}

// A farewell is a Close that waits for the backend's last messages.
type farewell struct {
	code   int
	reason string
	// ours says that the gateway failed the client, whatever the backend says next.
	ours bool
}

func (s *session) OnData(_ *engine.Conn, data []byte) int {
	p, violation := s.end.Read(data)
	k := s.link
	if k != nil && k.reuse != nil && violation == nil {
		// This backend would close for bad text, or leave the client untold.
		violation = s.end.CheckText(p)
	}
	switch {
	case violation != nil:
		s.leave(&farewell{code: violation.Code, reason: violation.Reason, ours: true})
	case p.Op == frame.Close:
		code, reason, _ := frame.ParseClose(p.Payload)
		s.leave(&farewell{code: code, reason: string(reason)})
	case p.Op.IsData() && k != nil:
		if k.reuse != nil {
			k.reuse.noteSent(p)
		}
		k.end.Forward(p)
	}
	return len(p.Wire)
}

// leave follows the client's last frame.
func (s *session) leave(f *farewell) {
	if s.farewell = f; s.link == nil {
		s.end.Close(f.code, f.reason)
	} else {
		s.end.Conn().SetDeadline(0)
		s.hungUp = false
		s.link.clientDone(f)
	}
}

// finish parts from the link, and ends the session with a Close.
func (s *session) finish(code int, reason string) {
	s.link.session, s.link = nil, nil
	if f := s.farewell; f != nil && f.ours {
		code, reason = f.code, f.reason
	}
	s.end.Close(code, reason)
}

// abandon parts from the link when the client can be told nothing more.
func (s *session) abandon(code int, reason string) {
	if k := s.link; k != nil {
		k.session, s.link = nil, nil
		k.clientGone(code, reason)
	}
}

// resume reads the client again, now that the backend has caught up.
func (s *session) resume() {
	s.end.Conn().Resume()
	if s.hungUp {
		s.end.Conn().SetDeadline(s.link.gateway.limits.CloseTimeout)
	}
}

func (s *session) OnEvent(c *engine.Conn, event engine.Event) {
	if err := s.end.OnEvent(event); err != nil {
		s.abandon(frame.GoingAway, err.Error())
	}
	switch k := s.link; {
	case event == engine.Deadline:
		s.abandon(frame.GoingAway, clientVanished)
		c.Close()
	case k == nil:
	case event == engine.Blocked:
		k.conn.Pause()
	case event == engine.Drained:
		k.conn.Resume()
		if k.phase == closing && s.farewell != nil && !s.farewell.ours {
			k.conn.SetDeadline(k.gateway.limits.ReplyTimeout) // the wait so far was the client's doing
		}
	case event == engine.HungUp && s.farewell == nil:
		s.hungUp = true
		c.SetDeadline(k.gateway.limits.CloseTimeout)
	case event == engine.EOF:
		s.abandon(frame.GoingAway, clientVanished)
	}
}

const clientVanished = "the client vanished"

func (s *session) OnClose(*engine.Conn, error) { s.abandon(frame.GoingAway, clientVanished) }
