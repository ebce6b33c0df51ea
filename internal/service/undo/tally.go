package undo

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/weir/weir/batching/transact"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/service/history"
)

// This file counts what an undo takes out, so that a dry run can be judged by more than its files.

const (
	maxWriters, maxCountedVersions = 20, 5000
	// maxCountingTime keeps large versions from holding a restore up.
	maxCountingTime = 5 * time.Second
)

// tally gathers an undo's summary.
type tally struct {
	commits int64
	writers []string
	// uncounted is set if the log was too long to read, or has been trimmed.
	uncounted bool
	// changesRows is set once a commit does more than append.
	changesRows bool
	// removed and restored count the live rows of whole files.
	removed, restored int64
}

// see takes the commits of a version that a selector picks.
func (t *tally) see(selector txlog.Selector, version history.Version) {
	for i := range version.Commits {
		commit := &version.Commits[i]
		if !selector.Picks(version.Version, commit) {
			continue
		}
		t.commits++
		t.changesRows = t.changesRows || commit.Kind() != txlog.Appending
		if commit.By != "" && len(t.writers) < maxWriters && !slices.Contains(t.writers, commit.By) {
			t.writers = append(t.writers, commit.By)
		}
	}
}

// follow sees all users' commits of some versions.
func (t *tally) follow(ctx context.Context, log *history.Reader, tableID string, after, through int64) error {
	t.uncounted = t.uncounted || through-after > maxCountedVersions
	if t.uncounted {
		return nil
	}
	start := time.Now()
	for version, err := range log.Read(ctx, tableID, after, through) {
		// A restore needs no log, and may be the way out of a damaged one.
		if fault.Is(err, fault.VersionExpired) || errors.Is(err, history.ErrDamaged) || time.Since(start) > maxCountingTime {
			t.uncounted = true
			return nil
		}
		if err != nil {
			return err
		}
		t.see(txlog.Selector{}, version)
	}
	return nil
}

// countingRows adds up the rows of a plan's parts, anew each time that it is worked out. It then calls done.
func (t *tally) countingRows(plan transact.Parts[Tx], done func()) transact.Parts[Tx] {
	counting := checking(plan, t.countRows)
	return func(ctx context.Context, tx Tx) iter.Seq2[txlog.Part, error] {
		return func(yield func(txlog.Part, error) bool) {
			t.removed, t.restored = 0, 0
			counting(ctx, tx)(yield)
			done()
		}
	}
}

func (t *tally) countRows(ctx context.Context, tx Tx, part txlog.Part) error {
	for _, file := range part.Added {
		t.restored += file.Rows - file.Vector.Rows
	}
	for _, deletion := range part.Deletions {
		more := deletion.File.Vector.Rows - deletion.Was.Rows
		t.removed += max(0, more)
		t.restored += max(0, -more)
	}
	if len(part.Removed) == 0 {
		return nil
	}
	files, err := tx.LiveFiles(ctx, part.Removed)
	for _, file := range files {
		t.removed += file.Rows - file.Vector.Rows
	}
	return err
}

func (t *tally) summary(keyed bool) *txlog.UndoSummary {
	s := &txlog.UndoSummary{RowsRemoved: t.removed, RowsRestored: t.restored}
	if t.uncounted {
		return s
	}
	s.Commits, s.Writers = new(t.commits), slices.Sorted(slices.Values(t.writers))
	// Undoing appends brings nothing back: those rows are others', which only move out of the files that they shared.
	if !keyed && !t.changesRows && t.restored <= t.removed {
		s.RowsRemoved, s.RowsRestored = t.removed-t.restored, 0
	}
	return s
}
