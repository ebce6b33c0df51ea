package repair

import (
	"context"
	"strings"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/rules/tablestate"
)

// Reject gives the verdict rejected to the commit at which a table's flushing has stopped, so that it goes on.
func Reject(ctx context.Context, stores Stores, name, id string) error {
	t, err := stores.DB.TableByName(ctx, name)
	if err != nil {
		return err
	}
	if err := ident.CheckID("the commit's id", id); err != nil {
		return err
	}
	queued, err := stores.Queue.Pending(ctx, t.ID, []string{id})
	if err != nil {
		return err
	}
	_, err = stores.Change(ctx, t.ID, tablestate.Need{CommitIDs: []string{id}}, func(tx Tx) error {
		return reject(tx.State(), id, queued[0].Digest)
	})
	return err
}

func reject(state *tablestate.State, id, queuedDigest string) error {
	verdict, judged := state.Verdicts[id]
	switch {
	case judged && verdict.Rejection == nil:
		return fault.Invalidf("the commit %q is committed already", id)
	case judged:
		return fault.Invalidf("the commit %q is rejected already", id)
	case queuedDigest == "":
		return fault.Errorf(fault.CommitNotFound, "the commit %q is not in the table's queue", id)
	}
	for work, cause := range state.WorkErrors {
		if !strings.Contains(cause, state.RejectCommand(id)) {
			continue
		}
		rejection := fault.Invalidf("an operator has rejected the commit with weir reject; send it under a new id")
		state.Decide(id, txlog.Verdict{Digest: queuedDigest, Rejection: rejection})
		state.Changes.DeadLetters = append(state.Changes.DeadLetters, txlog.DeadLetter{ID: id, Reason: "rejected by an operator, after: " + cause})
		state.FailedInARow = 0
		delete(state.WorkErrors, work)
		return nil
	}
	return fault.Invalidf("flushing has not stopped at the commit %q; only the one that the table's lastError names can be rejected", id)
}
