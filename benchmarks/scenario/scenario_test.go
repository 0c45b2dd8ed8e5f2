package scenario

import (
	"crypto/tls"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"throng/benchmarks/peer"
	"throng/benchmarks/sheet"
)

func TestEveryScenarioCanBeShownAndJudged(t *testing.T) {
	page, err := os.ReadFile("../../docs/" + sheet.Page)
	if err != nil {
		t.Fatal(err)
	}
	seen := map[string]bool{}
	for _, s := range All() {
		if seen[s.Name] || strings.Count(string(page), "<!-- begin "+s.Name+" -->") != 1 {
			t.Errorf("%s needs a name, and a region in the page, of its own", s.Name)
		}
		seen[s.Name] = true
		has := func(name string) bool {
			return slices.ContainsFunc(s.Main, func(p peer.Peer) bool { return p.Name == name })
		}
		for _, target := range s.Targets {
			if !slices.Contains(s.Columns, target.Figure) || !has(s.Subject()) || (target.Relative && !has(s.Reference)) {
				t.Errorf("%s: the target on %s lacks its column or its rows", s.Name, target.Figure.Label)
			}
		}
	}
}

func TestPeersAlternate(t *testing.T) {
	s := Scenario{Main: []peer.Peer{{Name: "a"}, {Name: "b"}}, Others: []peer.Peer{{Name: "c"}}}
	for want, effort := range map[string]Effort{
		"abcbaab": {},
		"abccba":  {Rounds: 2, OtherRounds: 2},
		"abcc":    {Rounds: 1, OtherRounds: 2},
		"bcbb":    {Peers: []string{"b", "c"}},
	} {
		got := ""
		for _, turn := range s.Turns(effort) {
			got += turn.Peer.Name
		}
		if got != want {
			t.Errorf("%+v: got %s, want %s", effort, got, want)
		}
	}
}

func TestSearchEndsOnItsHighestPass(t *testing.T) {
	for limit, want := range map[int]int{0: 0, 30: 30, 55: 55, 80: 75, 1000: 135} {
		last := 0
		_ = search(40, func(level int) (bool, error) {
			if level <= limit {
				last = level
			}
			return level <= limit, nil
		})
		if last != want {
			t.Errorf("with a limit of %d, got %d, want %d", limit, last, want)
		}
	}
}

func TestH2LoadLog(t *testing.T) {
	got, err := h2loadFigures("1\t200\t3000\n2\t-1\t9000\n3\t200\t1000\n4\t503\t10\n", 2*time.Second, time.Millisecond)
	want := sheet.Figures{rate.Key: 1, mean.Key: 2, p99.Key: 3, cpu.Key: 500, failures.Key: 2}
	if err != nil || !maps.Equal(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
	if _, err := h2loadFigures("1\t-1\t5\n", time.Second, time.Second); err == nil {
		t.Error("a run of failures gave figures")
	}
}

func TestClientHelloIsOneWholeRecord(t *testing.T) {
	const header, handshake, clientHelloType = 5, 22, 1
	hello := clientHello(&tls.Config{ServerName: "127.0.0.1"})
	if hello[0] != handshake || hello[header] != clientHelloType || len(hello) != header+int(hello[3])<<8+int(hello[4]) {
		t.Errorf("got %d bytes, starting % x", len(hello), hello[:header+1])
	}
}
