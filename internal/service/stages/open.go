package stages

import (
	"context"
	"reflect"
	"slices"

	"github.com/weir/weir/internal/model/compaction"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/staging"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/rules/judge"
	"github.com/weir/weir/internal/rules/tablestate"
)

// Open starts a stage from the table's newest version. If the same settings opened it before, created is false.
//
// The jobs in its partitions are cancelled first. If they are many, that takes several changes, so that commits get
// their turns in between.
func (s *Service) Open(ctx context.Context, t *table.Table, name string, settings Settings) (stage *staging.Stage, created bool, err error) {
	wanted, err := define(t, name, settings)
	if err != nil {
		return nil, false, err
	}
	o := opening{service: s, wanted: wanted, lastJob: compaction.JobID(t.ID, t.LastJob)}
	for o.opened == nil {
		state, err := s.Gate.Change(ctx, t.ID, tablestate.Need{}, func(tx Tx) error { return o.step(ctx, tx) })
		if err == nil && o.opened == nil && state.Unwritten.From > 0 {
			err = s.WriteAllRows(ctx, t.ID)
		}
		if err != nil {
			return nil, false, err
		}
	}
	return o.opened, o.opened == wanted, nil
}

// opening is how far Open has come.
type opening struct {
	service        *Service
	wanted, opened *staging.Stage
	// cancelled is the last job that has been cancelled, and lastJob the newest that there was at the start.
	cancelled, lastJob string
}

func (o *opening) step(ctx context.Context, tx Tx) (err error) {
	o.opened, err = o.makeRoom(ctx, tx)
	if err != nil || o.opened != nil {
		return err
	}
	reason := "the stage " + o.wanted.Name + " holds its inputs"
	o.cancelled, err = tx.CancelSomeJobs(ctx, o.wanted.Partitions, o.cancelled, reason)
	if err != nil || o.cancelled != "" && o.cancelled < o.lastJob {
		return err
	}
	// The base must list the same files for the stage as for its writer.
	if tx.State().Unwritten.From > 0 {
		return nil
	}
	judge.ResumeRows(tx.State())
	// What is left has been planned meanwhile.
	if err := tx.CancelJobs(ctx, o.wanted.Partitions, reason); err != nil {
		return err
	}
	o.opened = o.wanted
	return start(ctx, tx, o.wanted)
}

// makeRoom drops an ended stage of the wanted name. It returns an open one with the same settings, if there is one.
func (o *opening) makeRoom(ctx context.Context, tx Tx) (same *staging.Stage, err error) {
	old, err := tx.StageNamed(ctx, o.wanted.Name)
	switch {
	case err != nil:
		return nil, err
	case old == nil:
	case old.Receipt != nil || o.service.expired(old):
		if err := drop(ctx, tx, old); err != nil {
			return nil, err
		}
	case old.State == staging.StageOpen && old.TTL == o.wanted.TTL && reflect.DeepEqual(old.Partitions, o.wanted.Partitions):
		return old, nil
	default:
		return nil, fault.Errorf(fault.StageExists, "the stage %q is being published, or is open with other settings", old.Name)
	}
	if len(tx.State().Stages) >= maxStages {
		return nil, fault.Invalidf("the table has %d stages, which is the limit; publish or drop one", maxStages)
	}
	return nil, nil
}

// start stores a new stage, and keeps its base files from compaction. No job may have any of them.
func start(ctx context.Context, tx Tx, stage *staging.Stage) error {
	state := tx.State()
	stage.Base = state.Version
	stage.CreatedAt = state.Now
	stage.ExpiresAt = state.Now.Add(stage.TTL.Duration())
	state.Stages[stage.ID] = stage.Base
	partitionCounts, err := tx.AllPartitions(ctx, stage.Partitions)
	if err != nil {
		return err
	}
	for _, counts := range partitionCounts {
		state.Hold(counts)
	}
	return tx.SaveStage(stage)
}

// define checks a user's settings and makes a new stage from them.
func define(t *table.Table, name string, settings Settings) (*staging.Stage, error) {
	if err := ident.CheckName("the stage's name", name); err != nil {
		return nil, err
	}
	if t.Keyed() {
		return nil, fault.Invalidf("a keyed table has no stages, since a row may replace one of any file: send rows, or commit files")
	}
	stage := &staging.Stage{ID: ident.NewID(), TableID: t.ID, Name: name, State: staging.StageOpen, TTL: defaultTTL, Layer: 1}
	if settings.TTLSeconds != nil {
		stage.TTL = *settings.TTLSeconds
		if stage.TTL < 1 || stage.TTL > maxTTL {
			return nil, fault.Invalidf("ttlSeconds must be from 1 to %d", maxTTL)
		}
	}
	if len(settings.Partitions) > table.MaxItems {
		return nil, fault.Errorf(fault.TooLarge, "partitions may have %d items at most; leave it out to hold all", table.MaxItems)
	}
	if settings.Partitions != nil {
		stage.Partitions = make([]datafile.PartitionKey, len(settings.Partitions))
	}
	for i, partition := range settings.Partitions {
		normal, err := t.NormalizePartition(partition)
		if err != nil {
			return nil, fault.Invalidf("partitions[%d] %v", i, err)
		}
		stage.Partitions[i] = normal.Key()
	}
	slices.Sort(stage.Partitions)
	stage.Partitions = slices.Compact(stage.Partitions)
	return stage, nil
}
