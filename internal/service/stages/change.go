package stages

import (
	"context"
	"maps"

	"github.com/weir/weir/internal/model/compaction"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/page"
	"github.com/weir/weir/internal/model/staging"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/rules/judge"
	"github.com/weir/weir/internal/rules/normalize"
)

// Change applies a draft to a stage, whole or not at all.
func (s *Service) Change(ctx context.Context, t *table.Table, name string, draft txlog.Draft) (*staging.Stage, error) {
	stage, err := s.Get(ctx, t, name)
	if err != nil {
		return nil, err
	}
	if draft.Offsets != nil || draft.Job != nil {
		return nil, fault.Invalidf("offsets and job are not fields of a stage's change")
	}
	change, err := normalize.For(t).Commit(draft, ident.FreshID)
	if err != nil {
		return nil, err
	}
	if err := s.Checker.Check(ctx, t, []*txlog.Commit{&change})[0]; err != nil {
		return nil, err
	}
	if change.RemovePartitions, err = s.withOtherSpecs(ctx, t, stage, change.RemovePartitions); err != nil {
		return nil, err
	}
	stage, err = s.ChangeStage(ctx, stage.ID, func(stx StageTx) error {
		if stx.Stage().Ended() {
			return staging.NoStage(name)
		}
		if draft.ID != "" {
			earlierDigest, err := stx.Remember(ctx, draft.ID, change.Digest)
			if err != nil {
				return err
			}
			if earlierDigest == change.Digest {
				return nil // a repeat of a change that has been applied
			}
			if earlierDigest != "" {
				return txlog.Reused(draft.ID)
			}
		}
		if stx.Stage().State != staging.StageOpen {
			return fault.Errorf(fault.StageFrozen, "publishing has frozen the stage %q, so the change is not in it", name)
		}
		stx.Stage().ExpiresAt = stx.Now().Add(stx.Stage().TTL.Duration())
		return apply(ctx, stx, &change.Change, draft.ID == "")
	})
	if err == nil && stage.FoldDue(t.Folding, s.Clock.Now()) {
		s.requestFold(stage)
	}
	return stage, err
}

// withOtherSpecs adds the table's and the stage's partitions that lie within those to remove, as for a commit.
func (s *Service) withOtherSpecs(ctx context.Context, t *table.Table, stage *staging.Stage, named []datafile.Partition) ([]datafile.Partition, error) {
	if len(named) == 0 || !t.Respecified() {
		return named, nil
	}
	live := map[datafile.PartitionKey]bool{}
	for file, err := range s.DB.StagedFiles(ctx, stage) {
		if err != nil {
			return nil, err
		}
		live[file.Partition] = true
	}
	read := func(r page.Range) (page.Of[*compaction.PartitionCounts], error) { return s.DB.Partitions(ctx, t.ID, r) }
	for counts, err := range page.All(page.Range{Limit: table.MaxItems}, func(p *compaction.PartitionCounts) string { return string(p.Key) }, read) {
		if err != nil {
			return nil, err
		}
		live[counts.Key] = true
	}
	within, mixed := t.Within(named, maps.Keys(live))
	if mixed != nil {
		return nil, mixed
	}
	return within, nil
}

// apply judges a change and writes it into the stage's open layer. For lenient, see staging.Stage.Judge.
func apply(ctx context.Context, stx StageTx, change *txlog.Change, lenient bool) error {
	view, err := stx.View(ctx, judge.NeedOf([]txlog.Commit{{Change: *change}}).Paths)
	if err != nil {
		return err
	}
	removals, adds, err := stx.Stage().Judge(change, view, lenient)
	if err != nil {
		return err
	}
	if err := stx.Put(ctx, removals); err != nil {
		return err
	}
	stx.Stage().Removals += int64(len(removals))
	for _, partition := range change.RemovePartitions {
		base, staged, err := stx.Empty(ctx, partition.Key())
		if err != nil {
			return err
		}
		if base > 0 && !stx.Stage().Holds(partition.Key()) {
			return staging.NotHeld(partition.Key())
		}
		stx.Stage().Removals += base + staged
	}
	return stx.Put(ctx, adds)
}
