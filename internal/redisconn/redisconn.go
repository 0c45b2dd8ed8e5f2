// Package redisconn opens the process's one client for Redis or Valkey, be it a
// single server, a set watched by Sentinel, or a Cluster.
package redisconn

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"os"
	"sync"
	"time"

	"github.com/redis/rueidis"
)

const (
	redialEvery = 250 * time.Millisecond
	dialTimeout = 2 * time.Second
	// A connection that is silent for pingAfter is pinged, and replaced if that
	// gets no answer within replyTimeout.
	pingAfter    = time.Second
	replyTimeout = 3 * time.Second
	// topologyEvery makes up for an announcement of a failover that was missed.
	topologyEvery = 2 * time.Second
	// bufferSize replaces the library's half megabyte each way; our commands are small.
	bufferSize = 32 << 10
)

// ErrClosed is what Client returns after Close.
var ErrClosed = errors.New("the Redis client is closed")

// A Conn is a client that may not have reached its server yet. Its methods may
// be called from any goroutine.
type Conn struct {
	tried   chan struct{} // closed after the first attempt
	stop    context.CancelFunc
	running sync.WaitGroup

	mu     sync.Mutex
	client rueidis.Client
	err    error // why client is nil
}

// Open fails only for a malformed URL, which it never quotes, or a bad tls_ca. It connects
// in the background, for as long as that takes, so a server can start while Redis is down.
//
//	conn, err := redisconn.Open(url)
//	defer conn.Close() // after everything that uses it has stopped
//
// The forms are redis://[user:password@]host:port[/db], rediss:// for TLS with
// an optional ?tls_ca=FILE, a further &addr=host:port for each other Cluster node
// or Sentinel, and ?master_set=NAME[&sentinel_password=...] for Sentinel.
func Open(rawURL string) (*Conn, error) {
	options, err := parse(rawURL)
	if err != nil {
		return nil, err
	}
	d := &dialler{network: "tcp", open: map[*line]bool{}}
	if options.DialCtxFn != nil { // the library's way to say unix://
		d.network = "unix"
	}
	options.DialCtxFn = d.dial
	ctx, stop := context.WithCancel(context.Background())
	c := &Conn{tried: make(chan struct{}), stop: stop}
	c.running.Go(func() { c.connect(ctx, options, d) })
	return c, nil
}

func parse(rawURL string) (rueidis.ClientOption, error) {
	u, err := url.Parse(rawURL)
	if err != nil || u.Opaque != "" {
		return rueidis.ClientOption{}, errors.New("not a URL like redis://127.0.0.1:6379 (percent-encode any punctuation in a password)")
	}
	options, err := rueidis.ParseURL(rawURL)
	if err != nil {
		return options, errors.New("not a URL like redis://127.0.0.1:6379/0 or rediss://host:6379?master_set=name&addr=other:6379")
	}
	if file := u.Query().Get("tls_ca"); file != "" {
		if options.TLSConfig == nil {
			return options, errors.New("tls_ca needs a URL that begins with rediss://")
		}
		if options.TLSConfig.RootCAs, err = readRoots(file); err != nil {
			return options, fmt.Errorf("tls_ca: %w", err)
		}
	}
	options.Sentinel.Password = u.Query().Get("sentinel_password")
	options.Sentinel.TLSConfig = options.TLSConfig
	options.Sentinel.TopologyRefreshInterval = topologyEvery
	options.ClusterOption.ShardsRefreshInterval = topologyEvery
	if options.Dialer.Timeout == 0 {
		options.Dialer.Timeout = dialTimeout
	}
	// The library has no default for a Sentinel's, and would wait on a silent one for ever.
	options.Dialer.KeepAlive = pingAfter
	options.Sentinel.Dialer = options.Dialer
	if options.ConnWriteTimeout == 0 {
		options.ConnWriteTimeout = replyTimeout
	}
	options.ReadBufferEachConn, options.WriteBufferEachConn = bufferSize, bufferSize
	options.PipelineMultiplex = -1 // one connection per server
	options.DisableCache = true
	options.DisableRetry = true // or a read would hang for as long as an outage lasts
	return options, nil
}

func readRoots(file string) (*x509.CertPool, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s holds no certificate in PEM", file)
	}
	return roots, nil
}

// connect runs until there is a client, which from then on reconnects by itself.
func (c *Conn) connect(ctx context.Context, options rueidis.ClientOption, d *dialler) {
	endFirstAttempt := sync.OnceFunc(func() { close(c.tried) })
	for {
		client, err := rueidis.NewClient(options)
		c.mu.Lock()
		if err == nil {
			c.client, c.err = masterClient{client, d}, nil
		} else {
			c.err = fmt.Errorf("connect to Redis: %w", err)
		}
		c.mu.Unlock()
		endFirstAttempt()
		if err == nil {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(redialEvery):
		}
	}
}

// Client returns the client, or why Redis has never been reached. It waits only
// for the very first attempt. Commands fail during an outage and are not retried;
// give each a context with a deadline. Do not close the client.
func (c *Conn) Client(ctx context.Context) (rueidis.Client, error) {
	select {
	case <-c.tried:
	case <-ctx.Done():
		return nil, fmt.Errorf("connect to Redis: %w", ctx.Err())
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.client, c.err
}

// Close ends the connections, and any attempt to make one.
func (c *Conn) Close() {
	c.stop()
	c.running.Wait()
	c.mu.Lock()
	client := c.client
	c.client, c.err = nil, ErrClosed
	c.mu.Unlock()
	if client != nil {
		client.Close()
	}
}
