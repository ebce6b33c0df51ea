package batching

import (
	"context"
	"slices"
	"time"

	"github.com/weir/weir/internal/core/table"
)

var errDeleted = table.Errorf(table.TableNotFound, "the table has been deleted")

// Commit checks drafts, queues the sound ones in order, and waits for their verdicts until patience is closed. If they
// are ordered, those after the first failure are skipped.
func (s *Service) Commit(ctx context.Context, t *table.Table, drafts []table.Draft, ordered bool, patience <-chan struct{}) []table.Receipt {
	receipts := make([]table.Receipt, len(drafts))
	commits := make([]table.Commit, 0, len(drafts))
	var refused []table.Commit
	var reasons []error
	broken := false
	for i, draft := range drafts {
		draft.Follows = ordered && i > 0
		commit, err := t.Normalize(draft, table.FreshID)
		sound := err == nil
		if broken {
			err = table.ErrSkipped
		} else if sound {
			err = s.Verify(ctx, t, commit.Add)
		}
		switch {
		case err == nil:
			commits = append(commits, commit)
		case sound:
			receipts[i].Status, refused, reasons = table.Accepted, append(refused, commit), append(reasons, err)
		default:
			receipts[i] = table.Refusal(t.Name, draft.ID, "", err)
		}
		broken = broken || ordered && err != nil
	}
	fill(receipts, table.Accepted, s.refuse(ctx, t, refused, reasons))
	fill(receipts, "", s.submit(ctx, t, commits, patience))
	if first := slices.IndexFunc(receipts, func(r table.Receipt) bool { return r.Failed() }); ordered && first >= 0 {
		for i := first + 1; i < len(receipts); i++ {
			if receipts[i].Status == table.Refused && receipts[i].Error.Code != table.Unavailable {
				receipts[i].Error = table.ErrSkipped
			}
		}
	}
	return receipts
}

// fill puts answers, in order, in the places of the receipts that have a given status.
func fill(receipts []table.Receipt, status table.Status, answers []table.Receipt) {
	for i := 0; len(answers) > 0; i++ {
		if receipts[i].Status == status {
			receipts[i], answers = answers[0], answers[1:]
		}
	}
}

func (s *Service) submit(ctx context.Context, t *table.Table, commits []table.Commit, patience <-chan struct{}) []table.Receipt {
	l := s.lane(t.ID)
	if l == nil || len(commits) == 0 {
		return s.refuse(ctx, t, commits, slices.Repeat([]error{errDeleted}, len(commits)))
	}
	w := l.waiting.add(t.Name, commits)
	refusals := s.queue(ctx, l, commits, w.done, patience)
	if refusals == nil {
		select {
		case <-w.done:
			s.metrics.CommitSeconds.Observe(time.Since(w.since).Seconds())
		case <-patience:
		case <-ctx.Done():
		case <-l.deleted:
			refusals = slices.Repeat([]error{errDeleted}, len(commits))
		}
	}
	receipts := l.waiting.remove(w)
	s.settle(ctx, t, receipts, refusals, w.ordered)
	return receipts
}

// refuse answers commits that will not be queued. One that has a verdict from before gets that instead.
func (s *Service) refuse(ctx context.Context, t *table.Table, commits []table.Commit, reasons []error) []table.Receipt {
	receipts := make([]table.Receipt, len(commits))
	for i := range commits {
		receipts[i] = table.Receipt{Table: t.Name, ID: commits[i].ID, Digest: commits[i].Digest, Status: table.Accepted}
	}
	s.settle(ctx, t, receipts, reasons, false)
	return receipts
}
