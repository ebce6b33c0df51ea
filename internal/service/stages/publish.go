package stages

import (
	"context"
	"errors"

	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/storage/postgres"
)

// errNotPublishing undoes a publishing commit whose stage was published by another request, or dropped, meanwhile.
var errNotPublishing = errors.New("the stage is no longer being published")

// Publish freezes a stage and commits its diff as one version. Every repeat gets the same receipt.
func (s *Service) Publish(ctx context.Context, t *table.Table, name string) (table.Receipt, error) {
	stage, err := s.find(ctx, t, name)
	if err != nil {
		return table.Receipt{}, err
	}
	// A large stage goes on after its caller has given up, so that the caller's next try finds it done.
	ctx = context.WithoutCancel(ctx)
	for stage.Receipt == nil {
		stage, err = s.DB.ChangeStage(ctx, stage.ID, func(stx *postgres.StageTx) error {
			if stx.Stage.State == table.StageOpen {
				stx.Stage.State = table.StagePublishing
				stx.Stage.ExpiresAt = stx.Now.Add(stx.Stage.TTL.Duration())
			} else if stx.Stage.State == table.StageDropped && stx.Stage.Receipt == nil {
				return table.NoStage(name)
			}
			return nil
		})
		if err == nil && stage.Receipt == nil {
			// Concurrent requests share one commitDiff, which holds the whole diff in memory.
			_, err, _ = s.publishing.Do(stage.ID, func() (any, error) { return nil, s.commitDiff(ctx, t, stage) })
		}
		if err != nil && !errors.Is(err, errNotPublishing) {
			return table.Receipt{}, err
		}
	}
	if holds(t, stage) && stage.Ended() {
		// If this fails, the sweep does it.
		_ = s.changeLocked(ctx, stage, func(tx *postgres.Tx, stage *table.Stage) error { return release(ctx, tx, stage) })
	}
	return *stage.Receipt, nil
}

// commitDiff commits a frozen stage's diff, and stores the receipt in the same Postgres transaction.
func (s *Service) commitDiff(ctx context.Context, t *table.Table, stage *table.Stage) error {
	if err := s.Hook.Pass(Frozen); err != nil {
		return err
	}
	var change table.Change
	// Files of one partition share its values, which are most of a large stage's memory otherwise.
	partitions := map[table.PartitionKey]table.Partition{"{}": nil}
	for staged, err := range s.DB.WholeDiff(ctx, stage) {
		if err != nil {
			return err
		}
		if staged.Kind == table.Removed {
			change.Remove = append(change.Remove, staged.Path)
			continue
		}
		_, known := partitions[staged.Partition]
		if !known {
			partitions[staged.Partition] = staged.Partition.Values()
		}
		change.Add = append(change.Add, table.File{
			Path: staged.Path, Size: staged.Size, Rows: staged.Rows, Partition: partitions[staged.Partition], Stats: staged.Stats,
		})
	}
	commit := table.NewCommit(stage.PublishID(), change)
	recordReceipt := func(tx *postgres.Tx, receipt table.Receipt) error {
		locked, err := tx.Stage(ctx, stage.ID)
		if err != nil {
			return err
		}
		if locked == nil || locked.State != table.StagePublishing {
			return errNotPublishing
		}
		locked.State = table.StagePublished
		locked.Receipt = &receipt
		if receipt.Failed() {
			locked.State = table.StageRejected
		}
		return tx.SaveStage(locked)
	}
	if len(change.Add)+len(change.Remove) > 0 {
		return s.Commits.CommitAlone(ctx, t, commit, recordReceipt)
	}
	// An empty diff makes no version, but still gets a verdict and a receipt.
	return s.changeLocked(ctx, stage, func(tx *postgres.Tx, _ *table.Stage) error {
		verdict := table.Verdict{Digest: commit.Digest}
		tx.State.Decide(commit.ID, verdict)
		return recordReceipt(tx, verdict.Receipt(t.Name, commit.ID, commit.Digest))
	})
}
