package stages

import (
	"context"
	"errors"
	"time"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/page"
	"github.com/weir/weir/internal/model/staging"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/service/checkpoint"
	"github.com/weir/weir/internal/support/loop"
)

const (
	// workFolding names this work in a table's WorkErrors.
	workFolding = "folding a stage"
	foldStep    = "fold: "
)

// The steps of a fold and of publishing, for a loop.Hook.
const (
	FoldSealed  = foldStep + checkpoint.Begun
	FoldWritten = foldStep + checkpoint.Written
	Frozen      = "publish: frozen"
)

func (s *Service) requestFold(stage *staging.Stage) { s.foldPool.Kick(stage.TableID + stage.ID) }

func (s *Service) foldTurn(ctx context.Context, key string) (again bool) {
	t := s.Cache.Get(key[:ident.IDLength])
	if t == nil {
		return false
	}
	owner := stageOwner{service: s, table: t, id: key[ident.IDLength:]}
	start := time.Now()
	err := loop.Guard(s.Log, func() error { return s.fold(ctx, owner) })
	if !errors.Is(err, checkpoint.ErrOvertaken) && !fault.Is(err, fault.StageNotFound) && ctx.Err() == nil {
		s.Metrics.Fold.Observe(start, err)
		s.Health.Report(ctx, t.ID, workFolding, err)
	}
	// Removals that came during the fold may make another one due.
	return err == nil
}

// fold seals the open layer, writes it and everything below it as a checkpoint, and deletes the previous checkpoint's
// unneeded objects.
func (s *Service) fold(ctx context.Context, owner stageOwner) error {
	record, err := s.Store.Generate(ctx, owner, func(step string) error { return s.Hook.Pass(foldStep + step) })
	for more := true; more && err == nil; {
		more, err = s.Store.Sweep(ctx, owner.Prefix(), record)
	}
	return err
}

// stageOwner is a stage as a checkpoint.Owner.
type stageOwner struct {
	service *Service
	table   *table.Table
	id      string
}

func (o stageOwner) Prefix() string { return objectkey.Stage(o.table.ID, o.id) }

func (o stageOwner) Lock(ctx context.Context, decide func(checkpoint.Record, time.Time) error) error {
	_, err := o.service.ChangeStage(ctx, o.id, func(stx StageTx) error {
		return decide(stageRecord{o, stx.Stage()}, stx.Now())
	})
	return err
}

// stageRecord is a stage as a checkpoint.Record. The one that seals a layer is also the fold's checkpoint.Content.
type stageRecord struct {
	stageOwner
	stage *staging.Stage
}

func (r stageRecord) Checkpoints() *table.Checkpoints { return &r.stage.Checkpoints }

func (r stageRecord) Wanted() bool { return r.stage.State == staging.StageOpen }

func (r stageRecord) Prepare(now time.Time) (checkpoint.Content, bool) {
	if !r.stage.FoldDue(r.table.Folding, now) {
		return nil, false
	}
	r.stage.Seal()
	return r, true
}

func (r stageRecord) Install(ref table.CheckpointRef, covered checkpoint.Coverage) {
	r.stage.Checkpoints.Install(ref, covered.Through, covered.Removals)
	r.stage.Folds++
}

func (r stageRecord) Whole() bool { return false }

func (r stageRecord) Coverage() checkpoint.Coverage {
	return checkpoint.Coverage{Through: r.stage.Layer - 1, Removals: r.stage.SealedRemovals}
}

func (r stageRecord) Changes(ctx context.Context) checkpoint.Changes {
	sealed := r.service.layers(ctx, r.stage, r.Coverage().Through, "", page.Range{Limit: table.MaxItems})
	if r.stage.Folds > 0 {
		return sealed
	}
	base := r.service.DB.AllFiles(ctx, r.table.ID, r.stage.Base, "", "", table.MaxItems)
	return checkpoint.Layer(sealed, checkpoint.Adding(base))
}
