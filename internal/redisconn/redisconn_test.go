package redisconn_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"throng/internal/redisconn"
	"throng/internal/testenv"
	"throng/internal/testenv/redistest"
)

func open(t *testing.T, url string) *redisconn.Conn {
	t.Helper()
	conn, err := redisconn.Open(url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	return conn
}

func write(conn *redisconn.Conn, key string) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	client, err := conn.Client(ctx)
	if err != nil {
		return err
	}
	return client.Do(ctx, client.B().Set().Key(key).Value("1").Build()).Error()
}

func awaitWrite(t *testing.T, conn *redisconn.Conn, key string) {
	t.Helper()
	testenv.Eventually(t, "a write of "+key, func() bool { return write(conn, key) == nil })
}

func TestOpensWhileRedisIsDownAndOutlivesARestart(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, "requirepass p@ss")
	server.Stop()
	conn := open(t, "redis://:p%40ss@"+server.Addr+"/2")
	for range 2 {
		if write(conn, "k") == nil {
			t.Fatal("wrote to a stopped server")
		}
		server.Restart()
		awaitWrite(t, conn, "k")
		server.Kill()
	}
	conn.Close()
	if err := write(conn, "k"); !errors.Is(err, redisconn.ErrClosed) {
		t.Fatalf("after Close: %v", err)
	}
}

func TestReachesEveryMasterOfACluster(t *testing.T) {
	t.Parallel()
	servers := redistest.StartCluster(t)
	conn := open(t, servers[0].URL())
	for _, key := range []string{"a", "b", "c"} { // slots 15495, 3300 and 7365
		awaitWrite(t, conn, key)
	}
	for _, s := range servers {
		if n, _ := s.Do("DBSIZE").AsInt64(); n != 1 {
			t.Errorf("%s has %d keys, want 1", s.Addr, n)
		}
	}
}

func TestFollowsASentinelFailover(t *testing.T) {
	t.Parallel()
	set := redistest.StartSentinel(t)
	conn := open(t, set.URL())
	awaitWrite(t, conn, "before")
	set.Master.Kill()
	awaitWrite(t, conn, "after")
	if n, _ := set.Replica.Do("EXISTS", "after").AsInt64(); n != 1 {
		t.Error("the write did not reach the promoted replica")
	}
}

func TestRefusesABadURLWithoutQuotingItsPassword(t *testing.T) {
	for _, url := range []string{
		"", "127.0.0.1:6379", "redis:hunter2", "http://:hunter2@127.0.0.1", "redis://:hunter2%@127.0.0.1",
		"redis://:1/hunter2@127.0.0.1", "redis://:hunter2@127.0.0.1/zero",
	} {
		if _, err := redisconn.Open(url); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: %v", url, err)
		}
	}
}
