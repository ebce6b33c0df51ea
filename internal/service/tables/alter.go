package tables

import (
	"cmp"
	"context"
	"errors"
	"reflect"

	"github.com/weir/weir/internal/model/compaction"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/rules/lifecycle"
	"github.com/weir/weir/internal/rules/tablestate"
	"github.com/weir/weir/internal/support/loop"
)

var (
	errReshapes = errors.New("the patch changes the table's shape")
	errRaced    = errors.New("the table's settings have changed meanwhile")
)

// Alteration is a change to a table's settings.
type Alteration struct {
	Patch table.Patch
	By    string
	// ID, if set, makes a change of shape apply once. Digest tells another request under the same id.
	ID, Digest string
	// DryRun only returns the table as it would be.
	DryRun bool
}

// Alter changes a table's settings. A change of its shape becomes an entry of the log, in the same transaction.
func (s *Service) Alter(ctx context.Context, tableID string, a Alteration) (t *table.Table, err error) {
	for err = errRaced; errors.Is(err, errRaced); {
		t, err = s.tryAlter(ctx, tableID, a)
	}
	return t, err
}

func (s *Service) tryAlter(ctx context.Context, tableID string, a Alteration) (t *table.Table, err error) {
	var next table.Settings
	_, err = s.Gate.Change(ctx, tableID, tablestate.Need{CommitIDs: []string{a.ID}}, func(tx Tx) (err error) {
		t = tx.State().Table
		verdict, judged := tx.State().Verdicts[a.ID]
		switch {
		case judged && verdict.Fails(a.Digest):
			return verdict.Receipt(t.Name, a.ID, a.Digest).Error
		case judged:
			return nil
		}
		if next, err = t.Patched(a.Patch); err != nil {
			return err
		}
		if a.DryRun || next.Schemas.CurrentID != t.Schemas.CurrentID || next.SpecID != t.SpecID {
			return errReshapes
		}
		return configure(ctx, tx, next)
	})
	if errors.Is(err, errReshapes) {
		return s.reshape(ctx, t, next, a)
	}
	if err != nil {
		return nil, err
	}
	s.Notifier.SendNow(ctx, tableID)
	return t, nil
}

// reshape looks at the files and writes the entry's object outside the lock, so the settings must then be as they were.
func (s *Service) reshape(ctx context.Context, before *table.Table, next table.Settings, a Alteration) (t *table.Table, err error) {
	if a.DryRun {
		t = before.Clone()
		t.Settings = next
		return t, nil
	}
	if err := s.PrepareFiles(ctx, before, &next); err != nil {
		return nil, err
	}
	commit := txlog.NewCommit(cmp.Or(a.ID, "schema-"+ident.FreshID()), txlog.ShapeChange(&before.Settings, &next, before.Version))
	commit.By, commit.Digest = a.By, cmp.Or(a.Digest, commit.Digest)
	err = s.Commits.Commit(ctx, before, commit, func(tx Tx, receipt txlog.Receipt) error {
		t = tx.State().Table
		expected := before.Settings
		commit.Reshape(&expected, receipt.Version)
		switch {
		case receipt.Failed() && receipt.Error.Code == fault.Rewriting:
			return receipt.Error
		case receipt.Failed() || tx.State().Changes.Entry == nil || !reflect.DeepEqual(t.Settings, expected):
			return errRaced
		}
		next.CopyShape(&expected)
		return configure(ctx, tx, next)
	})
	if err != nil {
		return nil, err
	}
	s.Notifier.SendNow(ctx, t.ID)
	// A replica that has not heard of this would put the name's values into the field that had it before.
	if len(t.Schemas.Replaced) > 0 && before.Schemas.ReusesName(before.Schema, t.Schema) {
		loop.Sleep(ctx, settleTime)
	}
	return t, nil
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
