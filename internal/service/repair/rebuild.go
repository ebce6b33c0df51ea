package repair

import (
	"context"
	"io"
	"time"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/rules/tablestate"
	"github.com/weir/weir/internal/service/checkpoint"
	"github.com/weir/weir/internal/support/progress"
)

// Rebuild replaces a table's file rows and counts with what its checkpoint and log give. Open jobs are cancelled and
// quarantines lifted. It is one transaction, during which the table's commits wait in its queue.
func Rebuild(ctx context.Context, stores Stores, name string, terminal io.Writer) (*table.Table, error) {
	t, err := stores.DB.TableByName(ctx, name)
	if err != nil {
		return nil, err
	}
	state, err := stores.Change(ctx, t.ID, tablestate.Need{}, func(tx Tx) error {
		if err := tx.CancelJobs(ctx, nil, "the table was rebuilt"); err != nil {
			return err
		}
		if err := tx.AllowPause(ctx, 10*time.Minute); err != nil {
			return err
		}
		bar := progress.Count(terminal, "files", tx.State().Files)
		defer bar.Close()
		return tx.ReplaceFiles(ctx, counted(replay(ctx, stores, tx.State().Table), bar))
	})
	if err != nil {
		return nil, err
	}
	return state.Table, nil
}

// replay yields the files that a table's checkpoint and log give for its newest version.
func replay(ctx context.Context, stores Stores, t *table.Table) checkpoint.Files {
	log := &checkpoint.Replay{History: stores.History, Table: t}
	return checkpoint.Overlay(log.Changes(ctx), stores.Checkpoints.Files(ctx, t.Checkpoints.Installed, ""))
}

// counted advances the bar for each file that it passes on.
func counted(files checkpoint.Files, bar *progress.Bar) checkpoint.Files {
	return func(yield func(*datafile.Live, error) bool) {
		for file, err := range files {
			bar.Add(1)
			if !yield(file, err) {
				return
			}
		}
	}
}
