package stages

import (
	"context"
	"errors"
	"time"

	"github.com/weir/weir/internal/core/fault"
	"github.com/weir/weir/internal/core/objectkey"
	"github.com/weir/weir/internal/core/page"
	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/internal/service/snapshot"
	"github.com/weir/weir/internal/support/loop"
)

const (
	// workFolding names this work in a table's WorkErrors.
	workFolding = "folding a stage"
	foldStep    = "fold: "
)

// The steps of a fold and of publishing, for a loop.Hook.
const (
	FoldSealed  = foldStep + snapshot.Begun
	FoldWritten = foldStep + snapshot.Written
	Frozen      = "publish: frozen"
)

func (s *Service) requestFold(stage *table.Stage) { s.foldPool.Kick(stage.TableID + stage.ID) }

func (s *Service) foldTurn(ctx context.Context, key string) (again bool) {
	t := s.View.Get(key[:table.IDLength])
	if t == nil {
		return false
	}
	owner := stageOwner{service: s, table: t, id: key[table.IDLength:]}
	start := time.Now()
	err := loop.Guard(s.Log, func() error { return s.fold(ctx, owner) })
	if !errors.Is(err, snapshot.ErrOvertaken) && !fault.Is(err, fault.StageNotFound) && ctx.Err() == nil {
		s.Metrics.Fold.Observe(start, err)
		s.Health.Report(ctx, t.ID, workFolding, err)
	}
	// Removals that came during the fold may make another one due.
	return err == nil
}

// fold seals the open layer, writes it and everything below it as a snapshot, and deletes the previous snapshot's
// unneeded objects.
func (s *Service) fold(ctx context.Context, owner stageOwner) error {
	record, err := s.Store.Generate(ctx, owner, func(step string) error { return s.Hook.Pass(foldStep + step) })
	for more := true; more && err == nil; {
		more, err = s.Store.Sweep(ctx, owner.Prefix(), record)
	}
	return err
}

// stageOwner is a stage as a snapshot.Owner.
type stageOwner struct {
	service *Service
	table   *table.Table
	id      string
}

func (o stageOwner) Prefix() string { return objectkey.Stage(o.table.ID, o.id) }

func (o stageOwner) Lock(ctx context.Context, decide func(snapshot.Record, time.Time) error) error {
	_, err := o.service.ChangeStage(ctx, o.id, func(stx StageTx) error {
		return decide(stageRecord{o, stx.Stage()}, stx.Now())
	})
	return err
}

// stageRecord is a stage as a snapshot.Record. The one that seals a layer is also the fold's snapshot.Content.
type stageRecord struct {
	stageOwner
	stage *table.Stage
}

func (r stageRecord) Snapshots() *table.Snapshots { return &r.stage.Snapshots }

func (r stageRecord) Wanted() bool { return r.stage.State == table.StageOpen }

func (r stageRecord) Prepare(now time.Time) (snapshot.Content, bool) {
	if !r.stage.FoldDue(r.table.Folding, now) {
		return nil, false
	}
	r.stage.Seal()
	return r, true
}

func (r stageRecord) Install(ref table.SnapshotRef, covered snapshot.Coverage) {
	r.stage.Snapshots.Install(ref, covered.Through, covered.Removals)
	r.stage.Folds++
}

func (r stageRecord) Whole() bool { return false }

func (r stageRecord) Coverage() snapshot.Coverage {
	return snapshot.Coverage{Through: r.stage.Layer - 1, Removals: r.stage.SealedRemovals}
}

func (r stageRecord) Changes(ctx context.Context) snapshot.Changes {
	sealed := r.service.layers(ctx, r.stage, r.Coverage().Through, "", page.Range{Limit: table.MaxItems})
	if r.stage.Folds > 0 {
		return sealed
	}
	base := r.service.DB.AllFiles(ctx, r.table.ID, r.stage.Base, "", "", table.MaxItems)
	return snapshot.Layer(sealed, snapshot.Adding(base))
}
