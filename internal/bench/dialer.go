package bench

import (
	"net/netip"
	"time"

	"throng/engine"
	"throng/internal/bench/pace"
)

const (
	// firstWindow is the handshakes that all shards together begin with. It fits
	// the smallest listen queues in common use.
	firstWindow = 8
	// absent is how late a deadline must come to show that the generator was not
	// running. The target may then have been waiting for it, and gets the time again.
	absent = 50 * time.Millisecond
)

// A dialer opens a shard's connections at the planned rate.
type dialer struct {
	shard   *shard
	address string
	alarm   *engine.Alarm
	window  pace.Window
	// Any goroutine may read these two.
	shift      int // whose order to connect is for this dialer
	allDialled chan struct{}

	start, took  time.Duration
	next         int           // the first link not yet dialled
	pending      int           // first dials under way
	retrying     int           // those of them that have stalled
	succeeded    time.Duration // the last time that one did
	failingSince time.Duration
	gaveUp       bool
}

func (d *dialer) init(s *shard) {
	d.shard, d.address, d.failingSince = s, s.job.Address.String(), never
	d.alarm = s.loop.NewAlarm(d.dialDue)
	d.window = pace.NewWindow(firstWindow/s.share.Stride, s.job.Plan.Timeout)
	d.shift, d.allDialled = s.share.Shift%s.job.diallingShifts(), make(chan struct{})
}

func (d *dialer) automatic() bool { return d.shard.job.Plan.ConnectRate == ConnectAuto }
func (d *dialer) working() bool   { return d.pending > 0 || d.next < len(d.shard.links) }

func (d *dialer) begin(at time.Duration) {
	d.start = at
	d.alarm.Set(at - d.shard.now())
}

// stop leaves the remaining links undialled.
func (d *dialer) stop() { d.next = len(d.shard.links) }

func (d *dialer) dialDue() {
	s := d.shard
	schedule := pace.Schedule{Rate: s.job.Plan.ConnectRate}
	for n := 0; d.next < len(s.links); n++ {
		l, now, due := &s.links[d.next], s.now(), d.start
		if !d.automatic() {
			due += schedule.Due(int64(l.id))
		} else if d.pending >= d.window.Size() || d.retrying > 0 {
			return // newcomers would take the places that the stalled ones wait for
		}
		if due > now || n == burst {
			d.alarm.Set(due - now)
			return
		}
		d.next++
		d.pending++
		l.dial(now)
	}
	select {
	case <-d.allDialled:
	default:
		close(d.allDialled)
	}
}

// attempt starts one TCP connect for l.
func (d *dialer) attempt(l *link, now time.Duration) {
	plan := &d.shard.job.Plan
	var from netip.AddrPort
	if n := len(plan.SourceIPs); n > 0 {
		from = netip.AddrPortFrom(plan.SourceIPs[l.id%n], 0)
	}
	l.conn, l.heard = d.shard.loop.DialFrom(from, d.address, l), now
	if d.shard.tls != nil {
		l.conn.UseTLS(d.shard.tls)
	}
	wait := l.dialled + plan.Timeout - now
	if patience := d.window.Patience(int(l.retries)); patience > 0 {
		wait = min(wait, patience)
	}
	l.conn.SetDeadline(wait)
}

// overdue handles the deadline of a dial. The kernel would repeat a dropped SYN
// only after a second, by when the listen queue has long been empty.
func (d *dialer) overdue(l *link, now time.Duration) {
	timeout := d.shard.job.Plan.Timeout
	left := l.dialled + timeout - now
	connected := l.state == handshaking || l.conn.RemoteAddr().IsValid()
	if !connected && !l.stalled {
		l.stalled = true
		d.shard.tally.StalledConnects++
	}
	switch {
	case left < -absent && connected && !l.excused:
		l.excused = true
		l.conn.SetDeadline(timeout)
	case left <= 0 && connected:
		l.lost(errHandshakeTimeout)
	case left <= 0:
		l.lost(errConnectTimeout)
	case connected || !d.automatic():
		l.conn.SetDeadline(left)
	default:
		d.window.Stalled(l.heard, now)
		if l.retries++; l.retries == 1 && !l.everOpen {
			d.retrying++
		}
		l.conn.Abort(nil)
		d.attempt(l, now)
	}
}

// settled ends a link's first dial. Once all have failed for as long as the
// timeout, it gives up, or a target that hangs would cost that for each window.
func (d *dialer) settled(l *link, ok bool, now time.Duration) {
	d.pending--
	if l.retries > 0 {
		d.retrying--
	}
	d.took = now - d.start
	if ok {
		d.succeeded, d.failingSince = now, never
		d.window.Completed(now - l.heard)
	} else if d.failingSince = min(d.failingSince, max(l.dialled, d.succeeded)); now-d.failingSince >= d.shard.job.Plan.Timeout {
		d.gaveUp = true
		d.stop()
	}
	d.alarm.Set(0)
}
