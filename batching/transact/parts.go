package transact

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/weir/weir/internal/core/fault"
	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/storage/postgres"
)

// errPartRejected undoes a commit of which one part does not fit the table.
var errPartRejected = errors.New("a part was rejected")

// Parts yields the files of a commit, from under the table's head row. A fault that is no outage rejects the commit.
type Parts = func(context.Context, *postgres.Tx) iter.Seq2[table.Part, error]

// CommitInParts is CommitAlone for a change that is too large to hold in memory. The commit lists no files: those go to
// Postgres a part at a time, all in one change.
func (o *Operation) CommitInParts(ctx context.Context, t *table.Table, commit table.Commit, parts Parts, then func(*postgres.Tx, table.Receipt) error) error {
	id := commit.ID
	var rejection *fault.Error
	err := o.CommitAlone(ctx, t, commit, func(tx *postgres.Tx, receipt table.Receipt) (err error) {
		if err := then(tx, receipt); err != nil {
			return err
		}
		if tx.State.Changes.Entry == nil {
			return nil // the id had its verdict
		}
		rejection, err = applyParts(ctx, tx, parts)
		if rejection != nil {
			return errPartRejected
		}
		return err
	})
	if !errors.Is(err, errPartRejected) {
		return err
	}
	_, err = o.Gate.Change(ctx, t.ID, table.Need{CommitIDs: []string{id}}, func(tx *postgres.Tx) error {
		verdict, judged := tx.State.Verdicts[id]
		if !judged {
			verdict = table.Verdict{Digest: commit.Digest, By: commit.By, Rejection: rejection}
			tx.State.Decide(id, verdict)
		}
		return then(tx, verdict.Receipt(t.Name, id, commit.Digest))
	})
	return err
}

func applyParts(ctx context.Context, tx *postgres.Tx, parts Parts) (*fault.Error, error) {
	if err := tx.AllowPause(ctx, time.Minute); err != nil {
		return nil, err
	}
	for part, err := range parts(ctx, tx) {
		refusal, refused := errors.AsType[*fault.Error](err)
		if refused && refusal.Code != fault.Unavailable {
			return refusal, nil
		}
		if err != nil {
			return nil, err
		}
		rejection, err := tx.ApplyPart(ctx, part)
		if rejection != nil || err != nil {
			return rejection, err
		}
	}
	return nil, nil
}
