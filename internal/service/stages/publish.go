package stages

import (
	"context"
	"errors"
	"iter"

	"github.com/weir/weir/internal/model/page"
	"github.com/weir/weir/internal/model/staging"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
)

// filesPerPart is the size of the parts in which a large stage is published.
const filesPerPart = 5000

// errNotPublishing undoes a publishing commit whose stage was published by another request, or dropped, meanwhile.
var errNotPublishing = errors.New("the stage is no longer being published")

// Publish freezes a stage and commits its diff as one version. Every repeat gets the same receipt, unless an undo
// has taken the version out.
func (s *Service) Publish(ctx context.Context, t *table.Table, name, by string) (txlog.Receipt, error) {
	stage, err := s.find(ctx, t, name)
	if err != nil {
		return txlog.Receipt{}, err
	}
	// A large stage goes on after its caller has given up, so that the caller's next try finds it done.
	ctx = context.WithoutCancel(ctx)
	for stage.Receipt == nil {
		stage, err = s.ChangeStage(ctx, stage.ID, func(stx StageTx) error {
			if stx.Stage().State == staging.StageOpen {
				stx.Stage().State = staging.StagePublishing
				stx.Stage().ExpiresAt = stx.Now().Add(stx.Stage().TTL.Duration())
			} else if stx.Stage().State == staging.StageDropped && stx.Stage().Receipt == nil {
				return staging.NoStage(name)
			}
			return nil
		})
		if err == nil && stage.Receipt == nil {
			// Concurrent requests share one commitDiff.
			_, err, _ = s.publishing.Do(stage.ID, func() (any, error) { return nil, s.commitDiff(ctx, t, stage, by) })
		}
		if err != nil && !errors.Is(err, errNotPublishing) {
			return txlog.Receipt{}, err
		}
	}
	if holds(t, stage) && stage.Ended() {
		// If this fails, the sweep does it.
		_ = s.changeLocked(ctx, stage, func(tx Tx, stage *staging.Stage) error { return release(ctx, tx, stage) })
	}
	receipts := []txlog.Receipt{*stage.Receipt}
	err = s.Commits.MarkReverted(ctx, t.ID, receipts)
	return receipts[0], err
}

// commitDiff commits a frozen stage's diff, and stores the receipt in the same Postgres transaction.
func (s *Service) commitDiff(ctx context.Context, t *table.Table, stage *staging.Stage, by string) error {
	if err := s.Hook.Pass(Frozen); err != nil {
		return err
	}
	recordReceipt := func(tx Tx, receipt txlog.Receipt) error {
		locked, err := tx.Stage(ctx, stage.ID)
		if err != nil {
			return err
		}
		if locked == nil || locked.State != staging.StagePublishing {
			return errNotPublishing
		}
		locked.State = staging.StagePublished
		locked.Receipt = &receipt
		if receipt.Failed() {
			locked.State = staging.StageRejected
		}
		return tx.SaveStage(locked)
	}
	diff, more, err := s.readPart(ctx, stage, "", txlog.MaxInlineFiles)
	if err != nil {
		return err
	}
	newCommit := func(change txlog.Change) txlog.Commit {
		change.Stage = &stage.Base
		commit := txlog.NewCommit(stage.PublishID(), change)
		commit.By = by
		return commit
	}
	if more != "" {
		parts := func(ctx context.Context, _ Tx) iter.Seq2[txlog.Part, error] { return s.parts(ctx, stage) }
		return s.Commits.CommitInParts(ctx, t, newCommit(txlog.Change{}), parts, recordReceipt)
	}
	commit := newCommit(diff.AsCommit().Change)
	if len(diff.Added)+len(diff.Removed) > 0 {
		return s.Commits.Commit(ctx, t, commit, recordReceipt)
	}
	// An empty diff makes no version, but still gets a verdict and a receipt.
	return s.changeLocked(ctx, stage, func(tx Tx, _ *staging.Stage) error {
		verdict := txlog.Verdict{Digest: commit.Digest}
		tx.State().Decide(commit.ID, verdict)
		return recordReceipt(tx, verdict.Receipt(t.Name, commit.ID, commit.Digest))
	})
}

// parts yields a frozen stage's diff.
func (s *Service) parts(ctx context.Context, stage *staging.Stage) iter.Seq2[txlog.Part, error] {
	return func(yield func(txlog.Part, error) bool) {
		for after := ""; ; {
			part, next, err := s.readPart(ctx, stage, after, filesPerPart)
			if !yield(part, err) || next == "" {
				return
			}
			after = next
		}
	}
}

// readPart returns some of a stage's diff, and the path after which to read on, or "" if that is all.
func (s *Service) readPart(ctx context.Context, stage *staging.Stage, after string, limit int) (part txlog.Part, next string, err error) {
	diff, err := s.DB.Diff(ctx, stage, page.Range{After: after, Limit: limit})
	if err != nil {
		return part, "", err
	}
	for _, staged := range diff.Items {
		if staged.Kind == staging.Removed {
			part.Removed = append(part.Removed, staged.Path)
		} else {
			part.Added = append(part.Added, staged.File)
		}
	}
	if diff.More {
		next = diff.Items[len(diff.Items)-1].Path
	}
	return part, next, nil
}
