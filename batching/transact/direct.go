package transact

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/replica/tablegate"
	"github.com/weir/weir/internal/rules/tablestate"
)

// errPartRejected undoes a commit of which one part does not fit the table.
var errPartRejected = errors.New("a part was rejected")

// DirectTx is the least that Direct asks of a transaction.
type DirectTx interface {
	State() *tablestate.State
	AllowPause(ctx context.Context, pause time.Duration) error
	ApplyPart(ctx context.Context, of *txlog.Change, part txlog.Part) (rejection *fault.Error, err error)
}

// Direct commits past the queue and the throttle, for a service that adds to the same transaction, which it sees as a T.
type Direct[T DirectTx] struct {
	*Operation
	Gate tablegate.Changer[T]
}

// Parts yields the files of a commit, from under the table's head row. A fault that is no outage rejects the commit.
type Parts[T any] = func(context.Context, T) iter.Seq2[txlog.Part, error]

// Commit writes and commits one commit of any size. then adds to the change in which it was judged; its error undoes all.
func (d Direct[T]) Commit(ctx context.Context, t *table.Table, commit txlog.Commit, then func(T, txlog.Receipt) error) error {
	return d.UntilAdmitted(ctx, t.ID, func(ctx context.Context) error {
		written, err := d.Write(ctx, t.ID, t.MarkRead(d.Clock.Now()), []txlog.Commit{commit}, 0)
		if err != nil {
			return err
		}
		return change(ctx, d.Gate, t.ID, written, func(tx T) error {
			receipts, err := Judge(tx.State(), written)
			if err != nil {
				return err
			}
			return then(tx, receipts[0])
		})
	})
}

// First judges a table's first commit, in the transaction that creates the table. A rejection is its error.
type First = func(*tablestate.State) error

// WriteFirst writes the first commit of a table that is not stored yet.
func (o *Operation) WriteFirst(ctx context.Context, t *table.Table, commit txlog.Commit) (First, error) {
	written, err := o.Write(ctx, t.ID, t.MarkRead(o.Clock.Now()), []txlog.Commit{commit}, 0)
	return func(state *tablestate.State) error {
		receipts, err := Judge(state, written)
		if err == nil && receipts[0].Failed() {
			return receipts[0].Error
		}
		return err
	}, err
}

// CommitInParts is Commit for a change that is too large to hold in memory. The commit lists no files: those go to
// Postgres a part at a time, all in one change.
func (d Direct[T]) CommitInParts(ctx context.Context, t *table.Table, commit txlog.Commit, parts Parts[T], then func(T, txlog.Receipt) error) error {
	id := commit.ID
	var rejection *fault.Error
	err := d.Commit(ctx, t, commit, func(tx T, receipt txlog.Receipt) (err error) {
		if err := then(tx, receipt); err != nil {
			return err
		}
		if tx.State().Changes.Entry == nil {
			return nil // the id had its verdict
		}
		rejection, err = applyParts(ctx, tx, &commit.Change, parts)
		if rejection != nil {
			return errPartRejected
		}
		return err
	})
	if !errors.Is(err, errPartRejected) {
		return err
	}
	_, err = d.Gate.Change(ctx, t.ID, tablestate.Need{CommitIDs: []string{id}}, func(tx T) error {
		verdict, judged := tx.State().Verdicts[id]
		if !judged {
			verdict = txlog.Verdict{Digest: commit.Digest, By: commit.By, Rejection: rejection}
			tx.State().Decide(id, verdict)
		}
		return then(tx, verdict.Receipt(t.Name, id, commit.Digest))
	})
	return err
}

func applyParts[T DirectTx](ctx context.Context, tx T, of *txlog.Change, parts Parts[T]) (*fault.Error, error) {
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
		rejection, err := tx.ApplyPart(ctx, of, part)
		if rejection != nil || err != nil {
			return rejection, err
		}
	}
	return nil, nil
}
