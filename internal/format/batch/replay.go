package batch

import (
	"errors"
	"fmt"

	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/txlog"
)

// ErrWrongObject says that an object has changed since it was committed.
var ErrWrongObject = errors.New("does not have the digest that the log recorded")

// Replay reads what a log entry did from the bytes of its transaction object.
func Replay(e *txlog.Entry, object []byte) ([]txlog.Applied, error) {
	if ident.Digest(object) != e.Digest {
		return nil, fmt.Errorf("the object %s of version %d %w", e.Object, e.Version, ErrWrongObject)
	}
	commits, err := Decode(object)
	if err != nil {
		return nil, fmt.Errorf("the object %s of version %d: %s", e.Object, e.Version, err.Error())
	}
	notApplied, effects := e.Outcomes.NotApplied, e.Outcomes.Effects
	applied := make([]txlog.Applied, 0, len(commits))
	for position, commit := range commits {
		if len(notApplied) > 0 && notApplied[0] == position {
			notApplied = notApplied[1:]
			continue
		}
		next := txlog.Applied{
			ID: commit.ID, By: commit.By, Added: commit.Add, Removed: commit.Remove, Emptied: commit.RemovePartitions, Offsets: commit.Offsets, Deletions: commit.Deletions(),
			Base: commit.Base, Undo: commit.Undo, Schema: commit.Schema, Spec: commit.Spec, Write: commit.Write, Rows: commit.RowCount(), Packed: commit.PackedBytes() > 0,
			SharesFiles: commit.Rows != nil && commit.Rows.Fate == "written", Position: position,
		}
		if commit.Job != nil {
			next.Job = commit.Job.ID
		}
		if len(effects) > 0 && effects[0].Position == position {
			next.Removed = append(next.Removed, effects[0].Removed...)
			next.Attempt, next.Erases = effects[0].Attempt, effects[0].Erases
			next.Overflow = effects[0].Overflow
			effects = effects[1:]
		}
		applied = append(applied, next)
	}
	return applied, nil
}
