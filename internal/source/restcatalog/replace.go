package restcatalog

import (
	"context"
	"fmt"

	"github.com/weir/weir/internal/format/iceberg"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/rules/judge"
	"github.com/weir/weir/internal/service/undo"
	"github.com/weir/weir/internal/support/auth"
)

// This file has the commits that do not build on the table's current snapshot.

// maxReplaceTries is beyond the retries that tables ask their clients for.
const maxReplaceTries = 128

// commitID gives a replacement a new id after each conflict, since its next try is the same request.
func (s *Service) commitID(ctx context.Context, t *table.Table, commit *iceberg.Commit) (string, error) {
	if !commit.Replaces {
		return commit.ID(), nil
	}
	ids := make([]string, maxReplaceTries)
	for try := range ids {
		ids[try] = fmt.Sprint(commit.ID(), "-", try)
	}
	verdicts, err := s.DB.Verdicts(ctx, t.ID, ids)
	for _, id := range ids {
		rejection := verdicts[id].Rejection
		if rejection == nil || rejection.Code != fault.StaleBase && rejection.Code != fault.FileNotFound {
			return id, err
		}
	}
	return ids[0], err
}

// removeAll makes a change replace the table as it is now.
func (s *Service) removeAll(ctx context.Context, t *table.Table, change *txlog.Change) error {
	t, err := s.Read.Written(ctx, t)
	if err != nil {
		return err
	}
	change.Base.Version = t.Version
	for file, err := range s.DB.AllFiles(ctx, t.ID, t.Version, "", "", table.MaxItems) {
		if err != nil {
			return err
		}
		if len(change.Remove) == table.MaxItems {
			return fault.Invalidf("a table of more than %d files cannot be replaced: drop and create it, or use one of Weir's stages", table.MaxItems)
		}
		change.Remove = append(change.Remove, file.Path)
	}
	return nil
}

// rollBack restores the version of a snapshot. That makes a new snapshot, so the history keeps what was taken out.
func (s *Service) rollBack(ctx context.Context, request Request, commit *iceberg.Commit) (Loaded, error) {
	if err := request.Access.Check(auth.Admin, request.Name); err != nil {
		return Loaded{}, err
	}
	loaded, err := s.Load(ctx, request.Name, false)
	if err != nil {
		return Loaded{}, err
	}
	t := loaded.Table
	version, err := s.rollbackVersion(ctx, loaded, commit)
	if err != nil {
		// A resend finds the table changed by its first copy.
		receipt, err := s.earlierCopy(ctx, t, commit.RollbackID(), err, request.Deadline)
		if err == nil && receipt.Failed() {
			err = receipt.Error
		}
		return loaded, err
	}
	restore := txlog.Undo{Restore: &txlog.Restore{Version: &version, FilesOnly: true}}
	result, err := s.Undo.Undo(ctx, t, undo.Request{Undo: restore, ID: commit.RollbackID(), By: request.Access.Name})
	if err != nil {
		return Loaded{}, err
	}
	if result.Failed() {
		return Loaded{}, result.Error
	}
	return s.show(ctx, t, result.Version)
}

func (s *Service) rollbackVersion(ctx context.Context, loaded Loaded, commit *iceberg.Commit) (int64, error) {
	t := loaded.Table
	if err := commit.Check(t); err != nil {
		return 0, err
	}
	parent, err := s.parent(ctx, t, commit.Base)
	if err != nil {
		return 0, err
	}
	rejection := judge.CheckBase(t, &txlog.Base{Version: parent.Version})
	if rejection != nil {
		return 0, rejection
	}
	return s.Publisher.VersionOf(ctx, t, loaded.published, commit.RollsBackTo)
}
