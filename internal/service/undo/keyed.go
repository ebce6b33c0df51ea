package undo

import (
	"context"
	"iter"
	"slices"

	"github.com/weir/weir/batching/transact"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
)

// A keyed table's write keeps only the last row of each key, so an undo can take its commits out only all together. And any later
// commit may have touched the same keys, so a revert must take those out too, and is then a restore.

// checkWrittenAlone refuses a version whose rows were written together with later ones.
func (s *Service) checkWrittenAlone(ctx context.Context, t *table.Table, version, writtenIn int64) error {
	var write *txlog.Write
	var laterRows int64
	for later, err := range s.History.ReadFiles(ctx, t.ID, version, writtenIn) {
		if err != nil {
			return err
		}
		if later.Outcomes.Rows.Count > 0 && laterRows == 0 {
			laterRows = later.Version
		}
		if later.Version == writtenIn && len(later.Commits) > 0 {
			write = later.Commits[0].Write
		}
	}
	if write != nil && laterRows > 0 && laterRows <= write.Last {
		return fault.Errorf(fault.CannotRevert, "the rows of version %d were written together with those of version %d, and a keyed table keeps only the last row "+
			"of a key: go back to version %d or to version %d", version, laterRows, write.First-1, write.Last)
	}
	return nil
}

func (s *Service) prepareKeyedRevert(ctx context.Context, t *table.Table, selector txlog.Selector, counts *tally) (transact.Parts[Tx], error) {
	first, err := s.firstChosen(ctx, t.ID, selector, counts, selector.FromVersion-1, t.Version, 0)
	if err != nil || first == 0 {
		return func(context.Context, Tx) iter.Seq2[txlog.Part, error] { return func(func(txlog.Part, error) bool) {} }, err
	}
	restore, err := s.prepareRestore(ctx, t, Request{Undo: txlog.Undo{Restore: &txlog.Restore{Version: new(first - 1)}}}, &txlog.UndoRecord{})
	return func(ctx context.Context, tx Tx) iter.Seq2[txlog.Part, error] {
		if _, err := s.firstChosen(ctx, t.ID, selector, counts, t.Version, tx.State().StoredVersion(), first); err != nil {
			return failing(err)
		}
		return restore(ctx, tx)
	}, err
}

// firstChosen follows some versions, and returns the first that has a chosen commit, if first is 0. It refuses any other user's
// commit from that version on.
func (s *Service) firstChosen(ctx context.Context, tableID string, selector txlog.Selector, counts *tally, after, through, first int64) (int64, error) {
	anyCommit := txlog.Selector{}
	for version, err := range s.History.Read(ctx, tableID, after, through) {
		if err != nil {
			return 0, err
		}
		counts.see(selector, version)
		if first == 0 && slices.ContainsFunc(version.Commits, func(c txlog.Applied) bool { return selector.Picks(version.Version, &c) }) {
			first = version.Version
		}
		for _, commit := range version.Commits {
			if first > 0 && anyCommit.Picks(version.Version, &commit) && !selector.Picks(version.Version, &commit) {
				return 0, fault.Errorf(fault.CannotRevert, "the commit %q of version %d may have changed the same keys. Revert that commit with these, "+
					"or restore an earlier version", commit.ID, version.Version)
			}
		}
	}
	return first, nil
}
