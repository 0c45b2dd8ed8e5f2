package scenario

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"throng/benchmarks/peer"
	"throng/benchmarks/rig"
	"throng/benchmarks/sheet"
)

func http2(name, scheme string) Scenario {
	return Scenario{
		Layout: sheet.Layout{Name: name, Columns: []sheet.Figure{rate, mean, p99, cpu, peakRSS, failures}},
		Main:   []peer.Peer{peer.Throng(), peer.NetHTTP()},
		Needs:  []peer.Package{peer.H2Load()},
		Rounds: 1, Overhead: 600 * time.Millisecond,
		Measure: func(t *rig.Trial) (sheet.Figures, error) { return measureHTTP2(t, scheme) },
	}
}

func measureHTTP2(t *rig.Trial, scheme string) (sheet.Figures, error) {
	site := peer.Site{Service: peer.Echo}
	if scheme == "https" {
		if _, err := t.Secure(&site); err != nil {
			return nil, err
		}
	}
	s, err := t.Serve(site)
	if err != nil {
		return nil, err
	}
	before, err := s.Usage()
	if err := errors.Join(err, os.WriteFile(filepath.Join(t.Folder, "1KiB"), bytes.Repeat([]byte("x"), size), 0o644)); err != nil {
		return nil, err
	}
	command := fmt.Sprintf("h2load -c %d -m 10 -d 1KiB -D %dms", t.Scale(100), t.Duration.Milliseconds())
	t.Load = command + " " + scheme + "://…"
	if err := t.Exec("h2load", append(strings.Fields(command), "--log-file", "requests.tsv", scheme+"://"+s.Address+"/")...); err != nil {
		return nil, err
	}
	after, usageErr := s.Usage()
	summary, summaryErr := os.ReadFile(filepath.Join(t.Folder, "h2load.log"))
	requests, requestsErr := os.ReadFile(filepath.Join(t.Folder, "requests.tsv"))
	if err := errors.Join(usageErr, summaryErr, requestsErr); err != nil {
		return nil, err
	}
	if !bytes.Contains(summary, []byte("Application protocol: h2")) {
		return nil, errors.New("h2load did not get HTTP/2")
	}
	f, err := h2loadFigures(string(requests), t.Duration, after.CPU-before.CPU)
	if err == nil {
		f[peakRSS.Key] = float64(s.PeakRSS())
	}
	return f, err
}

// h2loadFigures reads h2load's log, which has a line for each request: its
// start, its status or -1, and its microseconds. Its summary has no percentiles.
func h2loadFigures(log string, length, spent time.Duration) (sheet.Figures, error) {
	var times []float64
	var failed, sum float64
	for line := range strings.Lines(log) {
		fields := strings.Fields(line)
		if len(fields) < 3 {
			return nil, fmt.Errorf("h2load logged %q", line)
		}
		if micros, err := strconv.ParseFloat(fields[2], 64); err == nil && fields[1] == "200" {
			times, sum = append(times, micros/1000), sum+micros/1000
		} else {
			failed++
		}
	}
	if len(times) == 0 {
		return nil, errors.New("no request succeeded")
	}
	slices.Sort(times)
	n := float64(len(times))
	return sheet.Figures{
		rate.Key: n / length.Seconds(), mean.Key: sum / n, p99.Key: times[(len(times)*99-1)/100],
		cpu.Key: float64(spent.Microseconds()) / n, failures.Key: failed,
	}, nil
}
