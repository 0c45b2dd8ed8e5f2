//go:build linux

package trial

import (
	"bytes"
	"crypto/rand"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"throng/internal/admin"
	"throng/internal/testenv"
)

// A node is `throng serve` in a process and a folder of its own.
type node struct {
	// listeners are in the file's order.
	listeners []string

	t            *testing.T
	dir          string
	admin, token string
	process      *exec.Cmd
	exited       chan struct{}
}

// startNode serves a file, with the admin port on adminHost. The command follows the words of prefix.
func startNode(t *testing.T, file, adminHost string, prefix ...string) *node {
	t.Helper()
	n := &node{t: t, dir: t.TempDir(), token: rand.Text(), exited: make(chan struct{})}
	n.write("throng.toml", file)
	log, err := os.Create(filepath.Join(n.dir, "log"))
	must(t, err)
	defer log.Close()
	n.process = n.command(slices.Concat(prefix, []string{*binary, "serve", "--admin", adminHost + ":0"})...)
	n.process.Stderr = log
	must(t, n.process.Start())
	go func() {
		_ = n.process.Wait() // see stop
		close(n.exited)
	}()
	t.Cleanup(n.end)
	testenv.Eventually(t, "the node to start", func() bool {
		n.listeners = n.logged(`msg=listening address=(\S+) `)
		n.admin = strings.Join(n.logged(`admin port is open" address=(\S+)\n`), "")
		return n.admin != "" && len(n.listeners) == strings.Count(file, "[[listener]]")
	})
	return n
}

func (n *node) command(words ...string) *exec.Cmd {
	c := exec.Command(words[0], words[1:]...)
	c.Dir, c.Env = n.dir, append(os.Environ(), "THRONG_ADMIN_TOKEN="+n.token)
	return c
}

// run runs one of throng's other commands, and returns what it printed.
func (n *node) run(args ...string) string {
	n.t.Helper()
	text, err := output(n.command(append([]string{*binary}, args...)...))
	must(n.t, err)
	return text
}

func (n *node) write(name, text string) {
	must(n.t, os.WriteFile(filepath.Join(n.dir, name), []byte(text), 0o600))
}

// logged returns the first group of each match in the log.
func (n *node) logged(pattern string) (found []string) {
	log, err := os.ReadFile(filepath.Join(n.dir, "log"))
	must(n.t, err)
	for _, match := range regexp.MustCompile(pattern).FindAllSubmatch(log, -1) {
		found = append(found, string(match[1]))
	}
	return found
}

// reload saves a file, sends SIGHUP, and waits for the result, "applied" or "failed".
func (n *node) reload(file, result string) {
	n.t.Helper()
	before := n.metric("throng_reloads_total", result)
	n.write("throng.toml", file)
	must(n.t, n.process.Process.Signal(syscall.SIGHUP))
	testenv.Eventually(n.t, "a reload that has "+result, func() bool { return n.metric("throng_reloads_total", result) > before })
}

// stop sends SIGTERM, and expects a clean exit.
func (n *node) stop() {
	n.t.Helper()
	must(n.t, n.process.Process.Signal(syscall.SIGTERM))
	testenv.Eventually(n.t, "the node to exit", func() bool {
		select {
		case <-n.exited:
			return true
		default:
			return false
		}
	})
	if state := n.process.ProcessState; !state.Success() {
		n.t.Errorf("the node ended with %v", state)
	}
}

func (n *node) end() {
	_ = n.process.Process.Kill() // it may have stopped
	<-n.exited
	if panics := n.logged(`(.*(?:panic|DATA RACE).*)`); len(panics) > 0 {
		n.t.Errorf("the node logged: %s", panics[0])
	}
	if n.t.Failed() {
		lines := slices.DeleteFunc(n.logged(`(.+)`), func(line string) bool { return strings.Contains(line, "msg=session") })
		n.t.Logf("the end of its log:\n%s", strings.Join(lines[max(0, len(lines)-40):], "\n"))
	}
}

func (n *node) status() admin.Status {
	n.t.Helper()
	client, err := admin.NewClient(n.admin, n.token)
	must(n.t, err)
	status, err := client.Status(n.t.Context())
	must(n.t, err)
	return status
}

// backend returns the first backend of the first pool.
func (n *node) backend() admin.Backend { return n.status().Pools[0].Backends[0] }

func (n *node) awaitLeases() {
	n.t.Helper()
	testenv.Eventually(n.t, "leases", func() bool {
		leases := n.status().Leases
		return leases.Connected && !leases.Settling
	})
}

// get asks the admin port, and leaves no connection open there.
func (n *node) get(path string) []byte {
	n.t.Helper()
	request, err := http.NewRequest(http.MethodGet, "http://"+n.admin+path, nil)
	must(n.t, err)
	request.Header.Set("Authorization", "Bearer "+n.token)
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: patience}
	response, err := client.Do(request)
	must(n.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		n.t.Fatalf("%s: %s, %v", path, response.Status, err)
	}
	return body
}

// metrics maps each gauge and counter, as its name and its labels' values with spaces between, to its value.
func (n *node) metrics() map[string]float64 {
	n.t.Helper()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(n.get("/metrics")))
	must(n.t, err)
	values := map[string]float64{}
	for name, family := range families {
		for _, m := range family.GetMetric() {
			key := name
			for _, label := range m.GetLabel() {
				key += " " + label.GetValue()
			}
			values[key] = m.GetGauge().GetValue() + m.GetCounter().GetValue()
		}
	}
	return values
}

func (n *node) metric(words ...string) float64 {
	n.t.Helper()
	value, ok := n.metrics()[strings.Join(words, " ")]
	if !ok {
		n.t.Fatalf("there is no metric %v", words)
	}
	return value
}
