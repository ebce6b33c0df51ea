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

// blamer decides whether a failure is one commit's fault, and so whether that commit is rejected for good.
type blamer struct {
	*queue
	// stoppedAt is the commit at which flushing has stopped, because commit after commit fails.
	stoppedAt *txlog.Commit
}

// When maxFailedInARow commits fail, each tried alone, the fault is taken to be in Weir or its database.
const maxFailedInARow = 3

func isBadData(err error) bool {
	return errors.Is(err, fault.ErrPoison) || errors.Is(err, loop.ErrPanic)
}

// blameNext rejects the claim's next commit, which has failed alone, unless those before and after it fail too. Then
// flushing stops instead, and all stay queued.
func (b *blamer) blameNext(ctx context.Context, c *claim, cause error) error {
	failing := b.gauge.Table().FailedInARow + 1
	for next := c.next + 1; failing < maxFailedInARow && next < len(c.commits); next++ {
		err := b.rehearse(ctx, c.commits[next])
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
		b.stoppedAt = &commit
		return b.alarm(cause)
	}
	return b.rejectNext(ctx, c, batch.EncodeEntry([]txlog.Commit{commit}), cause, true)
}

// checkStop fails for as long as the commit at which flushing has stopped is queued and still fails. It writes no object.
func (b *blamer) checkStop(ctx context.Context, c *claim) error {
	if b.stoppedAt == nil {
		return nil
	}
	if slices.Contains(txlog.IDsOf(c.commits), b.stoppedAt.ID) {
		err := b.rehearse(ctx, *b.stoppedAt)
		if isBadData(err) {
			return b.alarm(err)
		}
		if err != nil {
			return err
		}
	}
	b.stoppedAt = nil
	return nil
}

func (b *blamer) alarm(cause error) error {
	return fault.Errorf(fault.Unavailable,
		"commit after commit fails, which points to a fault in Weir or its database, so all stay queued. "+
			"If the first one really is at fault, run %s. It fails with: %v", b.gauge.Table().RejectCommand(b.stoppedAt.ID), cause)
}

func (b *blamer) rehearse(ctx context.Context, commit txlog.Commit) error {
	return loop.Guard(b.Log, func() error { return b.Operation.Rehearse(ctx, b.gauge.Table(), commit) })
}
