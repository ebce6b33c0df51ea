package tables

import (
	"context"
	"errors"
	"reflect"

	"github.com/weir/weir/internal/model/compaction"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/rules/lifecycle"
	"github.com/weir/weir/internal/rules/tablestate"
)

var (
	errChangesSchema = errors.New("the patch changes the schema")
	errRaced         = errors.New("the table's settings have changed meanwhile")
)

// Alter changes a table's settings. A change of its schema becomes an entry of the log, in the same transaction.
func (s *Service) Alter(ctx context.Context, tableID, by string, patch table.Patch) (t *table.Table, err error) {
	for err = errRaced; errors.Is(err, errRaced); {
		t, err = s.tryAlter(ctx, tableID, by, patch)
	}
	if err != nil {
		return nil, err
	}
	s.Notifier.SendNow(ctx, tableID)
	return t, nil
}

func (s *Service) tryAlter(ctx context.Context, tableID, by string, patch table.Patch) (t *table.Table, err error) {
	var next table.Settings
	_, err = s.Gate.Change(ctx, tableID, tablestate.Need{}, func(tx Tx) (err error) {
		t = tx.State().Table
		if next, err = t.Patched(patch); err != nil {
			return err
		}
		if next.Schemas.CurrentID != t.Schemas.CurrentID {
			return errChangesSchema
		}
		return configure(ctx, tx, next)
	})
	if !errors.Is(err, errChangesSchema) {
		return t, err
	}

	// The entry's object is written outside the lock, so the other settings must be as they were.
	change := &txlog.SchemaChange{ID: next.Schemas.CurrentID, Columns: next.Schema, FieldIDs: next.Schema.IDs()}
	expected := t.Settings
	expected.SetSchema(change.Columns, change.FieldIDs)
	commit := txlog.NewCommit("schema-"+ident.FreshID(), txlog.Change{Schema: change})
	commit.By = by
	err = s.Commits.Commit(ctx, t, commit, func(tx Tx, receipt txlog.Receipt) error {
		t = tx.State().Table
		if receipt.Failed() || !reflect.DeepEqual(t.Settings, expected) {
			return errRaced
		}
		return configure(ctx, tx, next)
	})
	return t, err
}

func configure(ctx context.Context, tx Tx, next table.Settings) error {
	recount, regroup := tx.State().Configure(next)
	if recount {
		if err := tx.Recount(ctx, nil); err != nil {
			return err
		}
	}
	if regroup {
		// Queued jobs must not wait in a group that no longer exists.
		return tx.EachOpenJob(ctx, nil, func(job *compaction.Job) { lifecycle.Regroup(tx.State(), job) })
	}
	return nil
}
