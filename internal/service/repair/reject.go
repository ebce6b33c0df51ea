package repair

import (
	"context"

	"github.com/weir/weir/internal/core/fault"
	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/storage/postgres"
)

// Reject gives a queued commit the verdict rejected, so that its table's flush passes over it. It is the way out if
// flushing has stopped at commits that really are at fault.
func Reject(ctx context.Context, stores Stores, name, id string) error {
	t, err := stores.DB.TableByName(ctx, name)
	if err != nil {
		return err
	}
	if err := table.CheckID("the commit's id", id); err != nil {
		return err
	}
	queued, err := stores.Queue.Pending(ctx, t.ID, []string{id})
	if err != nil {
		return err
	}
	_, err = stores.DB.Change(ctx, t.ID, table.Need{CommitIDs: []string{id}}, func(tx *postgres.Tx) error {
		_, judged := tx.State.Verdicts[id]
		if judged {
			return fault.Invalidf("the commit %q has its verdict already", id)
		}
		if queued[0].Digest == "" {
			return fault.Errorf(fault.CommitNotFound, "the commit %q is not in the table's queue", id)
		}
		rejection := fault.Invalidf("an operator has rejected the commit with weir reject")
		tx.State.Decide(id, table.Verdict{Digest: queued[0].Digest, Rejection: rejection})
		tx.State.FailedInARow = 0
		return nil
	})
	return err
}
