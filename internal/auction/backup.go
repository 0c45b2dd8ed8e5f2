package auction

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"throng/internal/auction/rules"
	"throng/internal/auction/sqlite"
	"throng/internal/auction/store"
)

// Backup copies every lot's log into a new embedded store at path, while bidding goes on. The copy
// has all that was acknowledged before the call. A failed backup leaves no file.
func (s *Service) Backup(ctx context.Context, path string) error {
	if _, err := os.Lstat(path); err == nil {
		return fmt.Errorf("back up to %s: %w", path, fs.ErrExist)
	}
	scratch, err := os.MkdirTemp(filepath.Dir(path), ".backup")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	// The copy's heartbeat stays at this moment, so restoring it is an outage that began now.
	began, draft := s.Now(), filepath.Join(scratch, File)
	copied, err := sqlite.Open(ctx, draft, func() time.Time { return began })
	if err != nil {
		return err
	}
	if err := errors.Join(s.copyTo(ctx, copied), copied.Close()); err != nil {
		return fmt.Errorf("back up to %s: %w", path, err)
	}
	return os.Rename(draft, path)
}

func (s *Service) copyTo(ctx context.Context, copied store.Store) error {
	const eventsPerCommit, eventsPerRow = 20_000, 1000
	var group store.Group
	held := 0
	flush := func() error {
		receipt, err := copied.Commit(ctx, group)
		if err == nil && len(receipt.Misses) > 0 {
			err = store.ErrDamaged
		}
		group, held = store.Group{}, 0
		return err
	}
	err := s.Outcomes(ctx, func(lot rules.Lot) error {
		var events []rules.Event
		if err := s.store.Log(ctx, lot.Lot, 0, store.Collect(&events)); err != nil {
			return err
		}
		for after := (rules.Version{}); len(events) > 0; {
			row := events[:min(len(events), eventsPerRow)]
			group.Appends = append(group.Appends, store.Append{Lot: lot.Lot, After: after, Until: rules.Never, Events: row})
			after, events, held = row[len(row)-1].Version, events[len(row):], held+len(row)
			if len(events) > 0 || held >= eventsPerCommit { // a group names a lot only once
				if err := flush(); err != nil {
					return err
				}
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return flush()
}
