package bench

import (
	"os"
	"strconv"
	"strings"
	"time"

	"throng/internal/bench/pace"
	"throng/internal/bench/report"
	"throng/internal/doctor"
)

func (r *runner) settings(p *Plan) report.Settings {
	s := report.Settings{
		URL: report.PublicURL(r.target.url), Local: isLocal(r.address.Addr()),
		Connections: p.Connections, Seconds: p.Duration.Seconds(), Rate: p.Rate, Idle: p.Idle,
		ConnectRate: strconv.FormatFloat(p.ConnectRate, 'f', -1, 64), MessageSize: len(p.Message), Verify: p.Verify, Prime: p.Prime,
	}
	switch p.ConnectRate {
	case ConnectAuto:
		s.ConnectRate = "auto"
	case ConnectUnlimited:
		s.ConnectRate = "unlimited"
	}
	if p.Stream != nil {
		s.MessageSize = p.Stream.Clip.Bytes(p.Stream.Chunk)
	}
	for _, header := range p.Headers {
		name, _, _ := strings.Cut(header, ":")
		s.HeaderNames = append(s.HeaderNames, strings.TrimSpace(name))
	}
	return s
}

// usage is what both sides have taken so far. A side that cannot be read is zero.
type usage struct {
	at             time.Time
	client, server doctor.Usage
}

func readUsage(serverPIDs []int) (u usage) {
	u.client, _ = doctor.ReadUsage(os.Getpid())
	if u.at = time.Now(); len(serverPIDs) > 0 {
		u.server, _ = doctor.ReadUsage(serverPIDs...)
	}
	return u
}

// costs notes what each side spent between the load's start and its end.
func (m *measurement) costs(start, end usage) {
	messages := m.total.Received + m.point.Received
	if m.plan.Stream != nil {
		messages = m.total.Sent + m.point.Sent
	}
	seconds := end.at.Sub(start.at).Seconds()
	cost := func(before, start, end doctor.Usage) report.Cost {
		if before.Processes == 0 || start.Processes == 0 || end.Processes == 0 {
			return report.Cost{}
		}
		cpu := max(end.CPU-start.CPU, 0)
		return report.Cost{
			Processes: end.Processes, Memory: end.Memory,
			Cores:               report.Ratio(cpu.Seconds(), seconds),
			CPUPerMessage:       report.Ratio(cpu.Microseconds(), messages),
			MemoryPerConnection: report.Ratio(end.Memory-before.Memory, m.total.Connections),
		}
	}
	m.result.Client.Cost = cost(m.before.client, start.client, end.client)
	if !m.plan.Idle { // under load, the growth is mostly histograms and buffers
		m.result.Client.MemoryPerConnection = 0
	}
	if server := cost(m.before.server, start.server, end.server); server.Processes > 0 {
		m.result.Server = &report.Server{Cost: server}
	}
}

func (m *measurement) sumUp() {
	r, t := m.result, &m.total
	r.Connections, r.Connect, r.ConnectSeconds = t.Connections, t.Connect.summary(), m.latest.Levels.Connected.Seconds()
	r.StalledConnects = t.StalledConnects
	r.Sent, r.Received, r.BytesSent, r.BytesReceived = t.Sent, t.Received, t.BytesSent, t.BytesReceived
	r.Rate, r.Errors = report.Ratio(t.Timely, r.Seconds), t.Errors
	r.Latency, r.Curve = t.Latency.summary(), report.CurveOf(t.Latency.need(), resolution)
	r.Client.Loops, r.Client.Lag = min(m.crew.loops, m.Cores), t.Lag.summary()
	if m.plan.Rate > 0 {
		due := pace.Schedule{Rate: m.plan.Rate}.Count(time.Duration(r.Seconds * float64(time.Second)))
		r.Unsent = max(due-t.Sent, 0)
	}
	if m.plan.Sale != nil {
		m.sumUpSale()
	}
	if s := m.plan.Stream; s != nil {
		r.Rate = report.Ratio(t.Received, r.Seconds)
		r.Stream = &report.Stream{Sessions: t.Sessions, AudioSeconds: s.seconds(), FirstReply: t.FirstReply.summary(), LastReply: r.Latency}
	}
}
