package bench

import (
	"context"
	"fmt"

	"throng/internal/bench/report"
	"throng/internal/bench/sale"
)

func (r *runner) saleServer(plan *Plan) sale.Server {
	return sale.Server{Address: r.address.String(), Timeout: plan.Timeout}
}

// audit compares the lots with the answers, and waits for the watchers to catch
// up. What is wrong becomes the run's errors.
func (m *measurement) audit(ctx context.Context) {
	s := m.plan.Sale
	after, err := s.Look(context.WithoutCancel(ctx), m.saleServer(&m.plan))
	if err != nil {
		m.total.fail(report.CauseUnchecked, 1, "cannot read the lots' final state: "+err.Error())
		return
	}
	var events uint64 // that all watchers together should hear of
	for id := m.plan.senders(); id < m.plan.Connections; id++ {
		events += after[s.LotOf(id)].Seq - s.Before[s.LotOf(id)].Seq
	}
	// A watcher that has failed is already an error, and would never catch up.
	caughtUp := func(l levels) bool { return m.total.Heard+m.point.Heard >= events || l.Open < m.plan.Connections }
	m.watch(ctx, m.plan.Timeout, true, caughtUp)
	m.endPoint()
	if !caughtUp(m.latest.Levels) && ctx.Err() == nil {
		m.total.fail(report.CauseStale, 1, fmt.Sprintf("watchers were %d events behind in all, --timeout after the last bid", events-m.total.Heard))
	}
	for i, lot := range after {
		if err := m.total.Lots[i].Audit(s.Before[i], lot); err != nil {
			m.total.fail(report.CauseState, 1, err.Error())
		} else {
			m.result.Auction.Agreed++
		}
	}
}

func (m *measurement) sumUpSale() {
	s, r, t := m.plan.Sale, m.result, &m.total
	a := r.Auction
	a.Accepted, a.Refused, a.Busy, a.Update = t.Accepted, t.Refused, t.Busy, t.Update.summary()
	a.AcceptedRate = r.Rate * report.Ratio(t.Accepted, t.Received)
	if s.Bids > 0 {
		r.Unsent = s.Bids*int64(m.plan.senders()) - t.Sent
	}
}
