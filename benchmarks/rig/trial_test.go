package rig

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"throng/benchmarks/peer"
	"throng/benchmarks/sheet"
)

func TestNoProcessOutlivesItsTrial(t *testing.T) {
	var started []*process
	run := new(Rig).Run(t.Context(), &Trial{Folder: t.TempDir()}, func(trial *Trial) (sheet.Figures, error) {
		err := trial.Exec("parent", "sh", "-c", "sleep 60 & sleep 60 &")
		if started = trial.started; len(members(started)) != 2 {
			t.Errorf("found %d of 2 orphans", len(members(started)))
		}
		return nil, err
	})
	if left := members(started); len(left) > 0 || run.Failure != "" {
		t.Errorf("%d processes are left; failure: %q", len(left), run.Failure)
	}
}

func TestATrialIsBoundedInTime(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	run := new(Rig).Run(ctx, &Trial{Folder: t.TempDir()}, func(trial *Trial) (sheet.Figures, error) {
		return sheet.Figures{"rate": 1}, trial.Exec("load", "sleep", "60")
	})
	if !strings.Contains(run.Failure, "deadline") || run.Figures != nil {
		t.Errorf("got %+v", run)
	}
}

func TestAServerThatEndsFailsItsRunAndKeepsItsLog(t *testing.T) {
	broken := peer.Peer{Launch: func(peer.Site) peer.Launch {
		return peer.Launch{Args: []string{"sh", "start"}, Files: map[string]string{"start": "echo no luck; exit 3"}}
	}}
	trial := &Trial{Peer: broken, Folder: t.TempDir()}
	r := Rig{Cores: Cores{Server: "0-1023"}}
	run := r.Run(t.Context(), trial, func(trial *Trial) (sheet.Figures, error) {
		_, err := trial.Serve(peer.Site{})
		return nil, err
	})
	log, _ := os.ReadFile(filepath.Join(trial.Folder, "server", "output.log"))
	if !strings.Contains(run.Failure, "exit status 3") || string(log) != "no luck\n" {
		t.Errorf("got %q, with the log %q", run.Failure, log)
	}
}
