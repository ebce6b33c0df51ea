package stages

import (
	"context"
	"errors"
	"time"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/staging"
	"github.com/weir/weir/internal/model/table"
)

const (
	sweepBatchRows, sweepBatchObjects = 50_000, 1000
	sweepTimeout                      = time.Minute
)

// sweep starts the folds that are due, drops the stages that have expired, and clears away those that have ended.
// Every step may run on several replicas at once.
func (s *Service) sweep(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, sweepTimeout)
	defer cancel()
	stages, err := s.DB.UnsweptStages(ctx)
	if err != nil {
		return err
	}
	var errs []error
	var sealed int64
	folds := map[string]bool{}
	for _, stage := range stages {
		t := s.Cache.Get(stage.TableID)
		if t == nil {
			continue // clean-up purges a deleted table's stages
		}
		if stage.State == staging.StageOpen && stage.SealedLayers() > 0 {
			sealed += stage.SealedLayers()
			folds[t.ID] = true
		}
		err := s.sweepOne(ctx, t, stage)
		if !fault.Is(err, fault.StageNotFound) {
			errs = append(errs, err)
		}
	}
	s.Metrics.SealedLayers.Set(float64(sealed))
	for _, t := range s.Cache.All() {
		if !folds[t.ID] {
			s.Health.Report(ctx, t.ID, workFolding, nil) // a fold that failed may have lost its stage since
		}
	}
	return errors.Join(errs...)
}

func (s *Service) sweepOne(ctx context.Context, t *table.Table, stage *staging.Stage) error {
	switch {
	case s.expired(stage) || stage.Ended() && holds(t, stage):
		return s.changeLocked(ctx, stage, func(tx Tx, stage *staging.Stage) error {
			if s.expired(stage) {
				return drop(ctx, tx, stage)
			}
			if stage.Ended() {
				return release(ctx, tx, stage)
			}
			return nil
		})
	case stage.FoldDue(t.Folding, s.Clock.Now()):
		s.requestFold(stage)
	case stage.Ended() && !stage.Checkpoints.Busy(s.Clock.Now()):
		// The stage's row must not be deleted while the table still holds files for it. t may be older than the stage,
		// so read the table again.
		current, err := s.Cache.Fresh(ctx, t.Name)
		if err != nil || current.ID != t.ID || holds(current, stage) {
			return err
		}
		more, err := s.Bucket.DeleteUnder(ctx, objectkey.Stage(stage.TableID, stage.ID), sweepBatchObjects)
		if err != nil || more {
			return err
		}
		_, err = s.DB.SweepStage(ctx, stage, sweepBatchRows)
		return err
	}
	return nil
}

// holds reports whether the table still keeps files for the stage.
func holds(t *table.Table, stage *staging.Stage) bool {
	_, holding := t.Stages[stage.ID]
	return holding
}
