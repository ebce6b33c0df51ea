// Package stages collects changes to a table out of readers' sight, and publishes them as one version.
//
// A stage is read in layers: its open changes, its sealed ones, then its folded checkpoint or else the base version. A
// fold merges the sealed layers into a checkpoint, so that listings need not skip their removals. Changes, the diff and
// publishing never read that checkpoint, so no fold can fail or delay them.
package stages

import (
	"cmp"
	"context"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/page"
	"github.com/weir/weir/internal/model/staging"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/rules/tablestate"
	"github.com/weir/weir/internal/support/loop"
)

const (
	defaultTTL, maxTTL table.Seconds = 24 * 60 * 60, 366 * 24 * 60 * 60
	maxStages                        = 100
	sweepInterval                    = time.Second
)

// Service is one replica's part of all stages.
type Service struct {
	Deps
	// foldPool runs the folds. Its keys are a table's id followed by a stage's.
	foldPool   *loop.Pool
	publishing singleflight.Group
}

// Settings are what a user says when opening a stage.
type Settings struct {
	// Partitions is nil to hold all.
	Partitions []datafile.Partition
	TTLSeconds *table.Seconds
}

// New makes the service.
func New(deps Deps) *Service {
	s := &Service{Deps: deps}
	s.foldPool = loop.NewPool(2, s.foldTurn)
	return s
}

// Run works until ctx ends.
func (s *Service) Run(ctx context.Context) {
	loop.Together(ctx, s.foldPool.Run, loop.Periodic(s.Log, "looking after stages", sweepInterval, s.sweep))
}

// Get returns a stage that has not ended.
func (s *Service) Get(ctx context.Context, t *table.Table, name string) (*staging.Stage, error) {
	stage, err := s.find(ctx, t, name)
	if err == nil && stage.Ended() {
		return nil, fault.Errorf(fault.StageNotFound, "the stage %q has been published", name)
	}
	return stage, err
}

// List lists a table's stages that have not ended, in order of name.
func (s *Service) List(ctx context.Context, t *table.Table, r page.Range) (page.Of[*staging.Stage], error) {
	return s.DB.Stages(ctx, t.ID, r)
}

// find is Get, but also returns a stage that has been published.
func (s *Service) find(ctx context.Context, t *table.Table, name string) (*staging.Stage, error) {
	if ident.CheckName("stage", name) != nil {
		return nil, staging.NoStage(name)
	}
	stage, err := s.DB.Stage(ctx, t.ID, name)
	if err == nil && (stage == nil || s.expired(stage)) {
		return nil, staging.NoStage(name)
	}
	return stage, err
}

func (s *Service) expired(stage *staging.Stage) bool {
	return !stage.Ended() && stage.ExpiresAt.Before(s.Clock.Earliest())
}

// Drop forgets a stage.
func (s *Service) Drop(ctx context.Context, t *table.Table, name string) error {
	stage, err := s.Get(ctx, t, name)
	if err != nil {
		return err
	}
	return s.changeLocked(ctx, stage, func(tx Tx, stage *staging.Stage) error {
		if stage.Ended() {
			return staging.NoStage(name)
		}
		return drop(ctx, tx, stage)
	})
}

// changeLocked runs decide on a stage as it is now, while holding both the table's head and the stage.
func (s *Service) changeLocked(ctx context.Context, stage *staging.Stage, decide func(Tx, *staging.Stage) error) error {
	_, err := s.Gate.Change(ctx, stage.TableID, tablestate.Need{}, func(tx Tx) error {
		locked, err := tx.Stage(ctx, stage.ID)
		if err != nil {
			return err
		}
		if locked == nil {
			return staging.NoStage(stage.Name)
		}
		return decide(tx, locked)
	})
	return err
}

func drop(ctx context.Context, tx Tx, stage *staging.Stage) error {
	stage.State = staging.StageDropped
	stage.Swept = false
	return cmp.Or(tx.SaveStage(stage), release(ctx, tx, stage))
}

// release lets an ended stage's base files be compacted and cleaned up again.
func release(ctx context.Context, tx Tx, stage *staging.Stage) error {
	if !holds(tx.State().Table, stage) {
		return nil
	}
	return tx.Unhold(ctx, stage)
}
