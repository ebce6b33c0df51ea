package flush

import (
	"context"
	"errors"
	"slices"

	"github.com/weir/weir/internal/format/batch"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/support/loop"
)

// This file decides whether a failure is one commit's fault, and so whether that commit is rejected for good.

// maxFailedInARow commits that fail alone show a fault in Weir or in its database, not in each of them.
const maxFailedInARow = 3

func isBadData(err error) bool {
	return errors.Is(err, fault.ErrPoison) || errors.Is(err, loop.ErrPanic)
}

// blameNext rejects the claim's next commit, which has failed alone, unless those before and after it fail too. Then
// flushing stops instead, and all stay queued.
func (f *flusher) blameNext(ctx context.Context, c *claim, cause error) error {
	failing := f.gauge.Table().FailedInARow + 1
	for next := c.next + 1; failing < maxFailedInARow && next < len(c.commits); next++ {
		err := f.rehearse(ctx, c.commits[next])
		if err == nil {
			break
		}
		if !isBadData(err) {
			return err
		}
		failing++
	}
	commit := c.commits[c.next]
	if failing >= maxFailedInARow {
		f.stoppedAt = &commit
		return f.alarm(cause)
	}
	return f.rejectNext(ctx, c, batch.Encode([]txlog.Commit{commit}), cause, true)
}

// checkStop fails for as long as the commit at which flushing has stopped is queued and still fails. It writes no object.
func (f *flusher) checkStop(ctx context.Context, c *claim) error {
	if f.stoppedAt == nil {
		return nil
	}
	if slices.Contains(txlog.IDsOf(c.commits), f.stoppedAt.ID) {
		err := f.rehearse(ctx, *f.stoppedAt)
		if isBadData(err) {
			return f.alarm(err)
		}
		if err != nil {
			return err
		}
	}
	f.stoppedAt = nil
	return nil
}

func (f *flusher) alarm(cause error) error {
	return fault.Errorf(fault.Unavailable,
		"commit after commit fails, which points to a fault in Weir or its database, so all stay queued. "+
			"If the first one really is at fault, run %s. It fails with: %v", f.gauge.Table().RejectCommand(f.stoppedAt.ID), cause)
}

func (f *flusher) rehearse(ctx context.Context, commit txlog.Commit) error {
	return loop.Guard(f.Log, func() error { return f.Operation.Rehearse(ctx, f.gauge.Table(), commit) })
}
