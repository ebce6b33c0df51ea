package stages

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/internal/service/snapshot"
	"github.com/weir/weir/internal/support/loop"
	"github.com/weir/weir/storage/postgres"
)

const folding = "folding a stage"

// The steps of a fold and of publishing, for a checkpoint.
const (
	FoldSealed  = "fold: sealed"
	FoldWritten = "fold: written"
	Frozen      = "publish: frozen"
)

func (s *Service) foldTurn(ctx context.Context, key string) (again bool) {
	t, _ := s.catalog.Watch(key[:table.IDLength])
	if t == nil {
		return false
	}
	start := time.Now()
	err := loop.Guard(s.catalog.Log, func() error { return s.fold(ctx, t, key[table.IDLength:]) })
	if !errors.Is(err, snapshot.ErrOvertaken) && !table.Is(err, table.StageNotFound) && ctx.Err() == nil {
		s.metrics.Fold.Observe(start, err)
		s.catalog.Report(ctx, t.ID, folding, err)
	}
	// Removals that came meanwhile may call for another.
	return err == nil
}

// fold seals the open layer, writes it with all below it as a snapshot, and installs that unless it was overtaken.
func (s *Service) fold(ctx context.Context, t *table.Table, stageID string) error {
	record := func(ctx context.Context, decide func(*postgres.StageTx) bool) (*table.Stage, error) {
		return s.catalog.DB.ChangeStage(ctx, stageID, func(stx *postgres.StageTx) error {
			if !decide(stx) {
				return snapshot.ErrOvertaken
			}
			return nil
		})
	}
	stage, err := record(ctx, func(stx *postgres.StageTx) bool {
		due := stx.FoldDue(t.Folding, stx.Now)
		stx.Seal()
		return due && stx.Snapshots.Begin(stx.Now)
	})
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return err
	} else if err := s.checkpoint.Pass(FoldSealed); err != nil {
		return err
	}

	g := snapshot.Generation{Prefix: stage.Prefix(), Number: stage.Snapshots.Generation}
	g.Renew = func(ctx context.Context) error {
		_, err := record(ctx, func(stx *postgres.StageTx) bool {
			return stx.State == table.StageOpen && stx.Snapshots.Renew(g.Number, stx.Now)
		})
		return err
	}
	sealed := stage.Layer - 1
	changes := s.layers(ctx, stage, sealed, "", postgres.Range{Limit: table.MaxItems})
	if stage.Folds == 0 {
		changes = snapshot.Layer(changes, snapshot.Adding(s.catalog.DB.AllFiles(ctx, t.ID, stage.Base, "", "", table.MaxItems)))
	}
	ref, failure := s.store.Write(ctx, g, stage.Snapshots.Installed, changes)
	if err := s.checkpoint.Pass(FoldWritten); err != nil {
		return err
	}

	stage, err = record(ctx, func(stx *postgres.StageTx) bool {
		running := stx.Snapshots.End(g.Number)
		if stx.State != table.StageOpen {
			failure = snapshot.ErrOvertaken
		} else if running && failure == nil {
			stx.Snapshots.Installed, stx.Snapshots.Through, stx.Snapshots.Removals = ref, sealed, stx.SealedRemovals
			stx.Folds++
		}
		return running
	})
	for more := err == nil && failure == nil; more; {
		more, err = s.store.Sweep(ctx, stage.Prefix(), stage.Snapshots)
	}
	return cmp.Or(err, failure)
}
