package stages

import (
	"context"

	"github.com/weir/weir/internal/core/fault"
	"github.com/weir/weir/internal/core/table"
)

// Change applies a draft to a stage, whole or not at all.
func (s *Service) Change(ctx context.Context, t *table.Table, name string, draft table.Draft) (*table.Stage, error) {
	stage, err := s.Get(ctx, t, name)
	if err != nil {
		return nil, err
	}
	if draft.Offsets != nil || draft.Job != nil {
		return nil, fault.Invalidf("offsets and job are not fields of a stage's change")
	}
	change, err := t.Normalize(draft, table.FreshID)
	if err != nil {
		return nil, err
	}
	if err := s.Checker.Check(ctx, t, []*table.Commit{&change})[0]; err != nil {
		return nil, err
	}
	stage, err = s.ChangeStage(ctx, stage.ID, func(stx StageTx) error {
		if stx.Stage().Ended() {
			return table.NoStage(name)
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
				return table.Reused(draft.ID)
			}
		}
		if stx.Stage().State != table.StageOpen {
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

// apply judges a change and writes it into the stage's open layer. For lenient, see table.Stage.Judge.
func apply(ctx context.Context, stx StageTx, change *table.Change, lenient bool) error {
	view, err := stx.View(ctx, table.NeedOf([]table.Commit{{Change: *change}}).Paths)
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
			return table.NotHeld(partition.Key())
		}
		stx.Stage().Removals += base + staged
	}
	return stx.Put(ctx, adds)
}
