package bench

import (
	"fmt"
	"strconv"
	"time"

	"throng/internal/auction/rules"
	codec "throng/internal/auction/wire"
	"throng/internal/bench/report"
	"throng/internal/bench/sale"
	"throng/internal/bench/wire"
)

const (
	// maxRaise is ten of the largest default steps, so that rivals differ.
	maxRaise = 100_000
	// watcherPing keeps a watcher inside the server's idle timeout.
	watcherPing = time.Minute
)

// bidding is the exchange of an auction. A bidder has one bid in flight, since
// its next amount depends on the answer. A watcher only listens.
type bidding struct {
	*exchange
	sale   *sale.Sale
	places []place // by link
	frame  []byte
	// Reused, so that parsing keeps the lot's name.
	result codec.Result
	update codec.Update
}

// A place is what a link knows of its lot.
type place struct {
	least int64 // that the bidder's next bid must reach
	seq   uint64
	at    time.Duration // of the event seq
}

func newBidding(s *shard) *bidding {
	b := &bidding{exchange: newExchange(s), sale: s.job.Plan.Sale}
	b.compose, b.single, b.quota = b.bid, true, b.sale.Bids
	s.protocol = wire.Auction(b.greeting)
	for i := range s.share.Among(b.plan.Connections) {
		lot := &b.sale.Before[b.sale.LotOf(s.share.Connection(i))]
		b.places = append(b.places, place{least: lot.Minimum, seq: lot.Seq})
	}
	return b
}

func (b *bidding) place(l *link) *place { return &b.places[b.share.Index(l.id)] }
func (b *bidding) watches(id int) bool  { return id >= b.plan.senders() }

func (b *bidding) greeting(id int) []byte {
	if b.watches(id) {
		return b.sale.Watch(b.sale.LotOf(id))
	}
	hello, _ := b.sale.Hello(id) // Begin has signed with the same settings
	return hello
}

// tagOf is never 0, which marks what answers no request.
func tagOf(n int64) uint32 { return uint32(n) | 1<<31 }

func (b *bidding) amount(l *link, n int64) int64 {
	scattered := (uint64(l.id)<<32 + uint64(n)) * 0x9e3779b97f4a7c15
	return b.place(l).least + int64((scattered>>32)%maxRaise)
}

func (b *bidding) bid(l *link, n int64) []byte {
	bid := codec.Bid{Tag: tagOf(n), Amount: b.amount(l, n), Lot: b.sale.Before[b.sale.LotOf(l.id)].Lot, Request: strconv.FormatInt(n, 36)}
	b.frame = bid.Append(b.frame[:0])
	return b.frame
}

func (b *bidding) resume(l *link, now time.Duration) {
	if b.watches(l.id) {
		l.conn.SetDeadline(watcherPing)
	} else {
		b.exchange.resume(l, now)
	}
}

func (b *bidding) deadline(l *link, now time.Duration) {
	if b.watches(l.id) {
		l.session.Send(l.conn, (&codec.Ping{Tag: 1}).Append(nil), true)
		b.resume(l, now)
	} else if l.answered < l.sent && b.patience(l, now) <= 0 {
		b.giveUp(l, now)
	} else {
		b.exchange.deadline(l, now)
	}
}

func (b *bidding) reply(l *link, part wire.Part) {
	var err error
	switch kind, payload, _, _ := codec.Next(part.Data, len(part.Data)); kind {
	case codec.TypeResult:
		err = b.judged(l, payload)
	case codec.TypeError:
		err = b.rejected(l, payload)
	case codec.TypeUpdate:
		err = b.updated(l, payload)
	}
	if err != nil {
		b.lost(l, err)
	}
}

func awaits(l *link, tag uint32) bool { return l.answered < l.sent && tag == tagOf(l.answered) }

func (b *bidding) judged(l *link, payload []byte) error {
	r, t := &b.result, b.tally
	if r.Parse(payload) != nil {
		return wire.ErrNotAuction
	} else if !awaits(l, r.Tag) {
		return errUnexpected
	}
	switch {
	case r.Result.Accepted():
		t.Accepted++
		t.enter(b.sale.LotOf(l.id), sale.Accept(b.amount(l, l.answered), r))
	case r.Result.Refused():
		t.Refused++
	case r.Result == rules.Busy:
		t.Busy++
	case r.Result == rules.Unknown:
		b.leaveOpen(l)
		fallthrough
	default:
		b.fail(l, r.Result.String(), "it was not judged, or its commit failed")
		return nil
	}
	p := b.place(l)
	p.least = max(p.least, r.Lot.Minimum, r.Own.Maximum+1)
	b.exchange.reply(l, wire.Part{Last: true})
	return nil
}

func (b *bidding) rejected(l *link, payload []byte) error {
	var e codec.Error
	if e.Parse(payload) != nil || !awaits(l, e.Tag) {
		return errUnexpected
	}
	b.fail(l, e.Code.String(), e.Text)
	return nil
}

func (b *bidding) fail(l *link, name, text string) {
	b.tally.fail(report.CauseBid(name), 1, fmt.Sprintf("a bid was answered with %s: %q", name, text))
	b.advance(l, b.now())
}

// updated times the oldest event that the watcher had not heard of. Timing the
// newest would hide a slow server, which skips to it. Of skipped events it is
// known only that they came after the watcher's previous one.
func (b *bidding) updated(l *link, payload []byte) error {
	lot, p := &b.update.Lot, b.place(l)
	if b.update.Parse(payload) != nil {
		return wire.ErrNotAuction
	} else if lot.Seq <= p.seq {
		return fmt.Errorf("%w: update %d came after %d", wire.ErrProtocol, lot.Seq, p.seq)
	}
	at := lot.At.Time().Sub(b.epoch) - b.sale.Ahead
	oldest := at
	if lot.Seq > p.seq+1 {
		oldest = min(at, max(p.at, b.start))
	}
	b.tally.Update.record(b.now() - oldest)
	b.tally.Heard += lot.Seq - p.seq
	p.seq, p.at = lot.Seq, at
	return nil
}

func (b *bidding) leaveOpen(l *link) {
	if l.state == open && l.answered < l.sent {
		b.tally.enter(b.sale.LotOf(l.id), sale.Ledger{Open: 1})
	}
}

func (b *bidding) lost(l *link, err error) {
	b.leaveOpen(l)
	b.exchange.lost(l, err)
}

func (b *bidding) giveUp(l *link, now time.Duration) {
	b.leaveOpen(l)
	b.exchange.giveUp(l, now)
}
