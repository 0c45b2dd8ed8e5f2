package server

import (
	"log/slog"
	"net/netip"

	"github.com/prometheus/client_golang/prometheus"

	"throng/internal/admin"
	"throng/internal/auth"
	"throng/internal/config"
	"throng/internal/gateway/lease"
)

// startAdmin comes last, since it reports the server ready.
func (s *Server) startAdmin(c *config.Config) (err error) {
	if c.Admin.Listen == config.Off {
		return nil
	}
	options := admin.Options{Listen: c.Admin.Listen, Logger: s.log, Engine: s.engine, Lists: s.lists, Gateway: s.Gateway}
	options.Services = append(options.Services, admin.Service{Metrics: s.reloads}, s.auctionAdmin())
	if s.leases != nil {
		options.Services = append(options.Services, admin.Service{Metrics: leaseMetrics(s.leases)})
	}
	if s.worker != nil {
		options.Listener, options.Token = s.worker.Admin, s.worker.Token
	} else {
		options.Token = AdminToken(c, s.log)
	}
	s.admin, err = admin.Start(options)
	return err
}

// AdminToken returns the admin port's token, or else logs why there is none.
func AdminToken(c *config.Config, log *slog.Logger) string {
	token, err := auth.AdminToken(c.Data)
	if err != nil {
		log.Warn("there is no admin token, so the admin port serves only health and metrics", "cause", err)
	}
	return token
}

// AdminAddr returns the admin port's address, which is not valid if it is off.
func (s *Server) AdminAddr() netip.AddrPort {
	if s.admin == nil {
		return netip.AddrPort{}
	}
	return s.admin.Addr()
}

// NewReloadCounter returns the metric that NoteReload counts in.
func NewReloadCounter() *prometheus.CounterVec {
	reloads := prometheus.NewCounterVec(prometheus.CounterOpts{Name: "throng_reloads_total", Help: "Reloads of the configuration."}, []string{"result"})
	reloads.WithLabelValues(reloadApplied)
	reloads.WithLabelValues(reloadFailed)
	return reloads
}

func leaseMetrics(keeper *lease.Keeper) prometheus.Collector {
	connected := prometheus.NewDesc("throng_redis_connected", "1 if the last renewal of leases reached Redis.", nil, nil)
	held := prometheus.NewDesc("throng_leases", "Seats that this node holds leases on.", nil, nil)
	failures := prometheus.NewDesc("throng_lease_failures_total", "Renewals of leases that failed.", nil, nil)
	return prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		status, up := keeper.Status(), 0.0
		if status.Connected {
			up = 1
		}
		out <- prometheus.MustNewConstMetric(connected, prometheus.GaugeValue, up)
		out <- prometheus.MustNewConstMetric(held, prometheus.GaugeValue, float64(status.Leases))
		out <- prometheus.MustNewConstMetric(failures, prometheus.CounterValue, float64(status.Failures))
	})
}
