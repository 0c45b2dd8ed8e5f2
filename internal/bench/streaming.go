package bench

import (
	"bytes"
	"errors"
	"io"
	"time"

	"throng/internal/bench/pace"
	"throng/internal/bench/wire"
)

// streaming is the scenario in which each link plays a clip in real time, waits
// for the last reply, and starts again on a new connection. A link's due and
// sent count the chunks of its session, answered the replies, and since is the
// session's start.
type streaming struct {
	*shard
	*Stream
	size   int // of a chunk
	chunks int64
	period time.Duration
}

func newStreaming(s *shard) *streaming {
	stream := s.job.Plan.Stream
	size := stream.Clip.Bytes(stream.Chunk)
	return &streaming{
		shard: s, Stream: stream, size: size,
		chunks: int64((len(stream.Clip.Samples) + size - 1) / size),
		period: time.Duration(stream.Clip.Seconds(size) * float64(time.Second)),
	}
}

func (s *streaming) schedule() (pace.Schedule, time.Duration) {
	n := s.job.Plan.Connections
	return pace.Schedule{Rate: float64(n) / s.period.Seconds(), Connections: n}, time.Duration(s.chunks) * s.period
}

// audioEnd is when l's last chunk is due.
func (s *streaming) audioEnd(l *link) time.Duration {
	return l.since + time.Duration(s.chunks-1)*s.period
}

func (s *streaming) tick(l *link, due, now time.Duration) {
	if l.state != open || l.due == s.chunks || l.due == 0 && due >= s.end {
		return
	}
	if l.due == 0 {
		l.since = due
		s.sendText(l, s.Open)
	}
	if l.due++; l.due == s.chunks {
		l.conn.SetDeadline(s.job.Plan.Timeout)
	}
	s.resume(l, now)
}

func (s *streaming) sendText(l *link, text string) {
	if text != "" {
		l.session.Send(l.conn, []byte(text), false)
	}
}

func (s *streaming) resume(l *link, now time.Duration) {
	for l.sent < l.due && !l.conn.Full() {
		s.meter(now)
		rest := s.Clip.Samples[int(l.sent)*s.size:]
		if l.send(rest[:min(len(rest), s.size)], true); l.sent == s.chunks {
			s.sendText(l, s.Close)
		}
	}
}

// reply sets l.replied only for those that follow the audio's end.
func (s *streaming) reply(l *link, part wire.Part) {
	ended := l.sent == s.chunks
	if ended && s.Until != "" {
		l.conn.Keep(part.Data)
	}
	if !part.Last || l.due == 0 { // a greeting answers no audio
		return
	}
	now := s.now()
	s.tally.Received++
	if l.answered++; l.answered == 1 {
		s.tally.FirstReply.record(now - l.since)
	}
	l.heard, l.replied = now, ended
	switch {
	case !ended:
	case s.Until == "":
		l.conn.SetDeadline(s.Quiet)
	case bytes.Contains(l.conn.Kept(), []byte(s.Until)):
		s.finish(l)
	default:
		l.conn.Forget()
		l.conn.SetDeadline(s.job.Plan.Timeout)
	}
}

// quietEnds reports whether silence or a hang-up now would complete l's session.
func (s *streaming) quietEnds(l *link) bool { return l.replied && s.Until == "" }

func (s *streaming) deadline(l *link, now time.Duration) { s.giveUp(l, now) }

func (s *streaming) lost(l *link, err error) {
	closed, said := errors.AsType[*wire.ClosedError](err)
	if s.quietEnds(l) && (err == io.EOF || said && closed.Orderly()) {
		s.finish(l)
		return
	}
	s.lastDone = s.now()
	l.countError(err)
	l.drop(dead)
}

func (s *streaming) finish(l *link) {
	s.tally.Sessions++
	s.tally.Latency.record(l.heard - s.audioEnd(l))
	l.due, l.sent, l.answered = 0, 0, 0
	l.drop(resting)
	if s.lastDone = s.now(); s.lastDone < s.end {
		l.dial(s.lastDone)
	}
}

func (s *streaming) busy(l *link) bool { return l.state == open && l.due > 0 }

func (s *streaming) giveUp(l *link, now time.Duration) {
	if !s.busy(l) {
		return
	}
	s.lastDone = now
	switch {
	case l.due < s.chunks: // cut short by an interrupt
	case s.quietEnds(l):
		s.finish(l)
	default:
		s.tally.Latency.record(now - s.audioEnd(l))
		l.countError(errNoReply)
		l.drop(dead)
	}
}
