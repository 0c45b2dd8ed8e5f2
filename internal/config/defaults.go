package config

import (
	"cmp"
	"errors"
	"strings"
	"time"
)

// DefaultAddress is where routes are served when no listener is given.
const DefaultAddress = "127.0.0.1:8080"

// Default returns every default, with no listener, route or pool.
func Default() *Config {
	return &Config{
		Data:    "throng-data",
		Log:     Log{Level: "info", Format: FormatText, Sessions: true},
		Admin:   Admin{Listen: "127.0.0.1:9090"},
		Engine:  Engine{Kind: EngineAuto, Gather: Duration{250 * time.Microsecond}},
		Auction: defaultAuction(),
		Limits: Limits{
			HeadSize:     32 << 10,
			HeadTimeout:  Duration{10 * time.Second},
			MessageSize:  16 << 20,
			LineSize:     1 << 20,
			PingAfter:    Duration{30 * time.Second},
			ReplyTimeout: Duration{30 * time.Second},
			IdleTimeout:  Duration{5 * time.Minute},
			StallTimeout: Duration{30 * time.Second},
			CloseTimeout: Duration{5 * time.Second},
			Buffers:      256 << 20,
			Handshakes:   4096,
			Drain:        Duration{30 * time.Second},
		},
	}
}

// DefaultPool returns a pool with every default and no backend.
func DefaultPool(name string) Pool {
	return Pool{
		Name:         name,
		Mode:         ModeWarm,
		Reset:        Reset{Timeout: Duration{2 * time.Second}},
		Warm:         4,
		Queue:        1000,
		QueueTimeout: Duration{10 * time.Second},
		DialTimeout:  Duration{5 * time.Second},
		MaxBackoff:   Duration{5 * time.Second},
		MaxAge:       Duration{time.Hour},
		Sync:         Duration{5 * time.Second},
		KeepAlive:    KeepAlive{Every: Duration{5 * time.Second}},
		Health:       Health{Every: Duration{10 * time.Second}, Timeout: Duration{5 * time.Second}},
	}
}

// Accepted lists the algorithms that a token may be signed with.
func (j JWT) Accepted() []string {
	switch {
	case len(j.Algorithms) > 0:
		return j.Algorithms
	case j.JWKSURL != "":
		return []string{"RS256", "ES256", "EdDSA"}
	}
	return []string{"HS256"}
}

// defaulter is an element of a list that has defaults of its own.
type defaulter interface{ setDefaults() }

func (p *Pool) setDefaults() { *p = DefaultPool("") }

// normalize fills in the defaults that depend on other keys, and gives each path and origin one spelling.
func (c *Config) normalize() {
	if len(c.Listeners) == 0 && len(c.Routes) > 0 {
		c.Listeners = []Listener{{Address: DefaultAddress}}
	}
	for i := range c.Routes {
		r := &c.Routes[i]
		r.Refusal = cmp.Or(r.Refusal, RefusalStatus)
		r.Auth = cmp.Or(r.Auth, AuthNone)
		for j, origin := range r.Origins {
			r.Origins[j] = spellOrigin(origin)
		}
		if len(r.Path) > 1 && !strings.HasSuffix(r.Path, "//") {
			r.Path = strings.TrimSuffix(r.Path, "/")
		}
	}
}

// ForBackends returns a gateway at "/" on DefaultAddress, before the given backends.
func ForBackends(urls []string) (*Config, error) {
	if len(urls) == 0 {
		return nil, errors.New("no backend is given")
	}
	pool := DefaultPool("default")
	for _, url := range urls {
		pool.Backends = append(pool.Backends, Backend{URL: url})
	}
	c := Default()
	c.Routes = []Route{{Path: "/", Service: ServiceGateway, Pool: pool.Name}}
	c.Pools = []Pool{pool}
	if err := c.Validate(); err != nil {
		return nil, err
	}
	return c, nil
}
