package batching

import (
	"context"
	"regexp"

	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/storage/postgres"
)

const (
	maxLetterBytes = 64 << 10
	maxReasonBytes = 1000
)

// leaseToken finds what a dead letter must not show, since every reader may list it.
var leaseToken = regexp.MustCompile(`("token"\s*:\s*")[^"]*`)

// buryCommit rejects the claim's next commit, which can never be applied, and keeps it as a dead letter.
func (s *Service) buryCommit(ctx context.Context, l *lane, t *table.Table, c *claim, cause error) error {
	commit := c.commits[c.next]
	if err := s.bury(ctx, t, commit.ID, table.EncodeBatch([]table.Commit{commit}), cause, &commit); err != nil {
		return err
	}
	c.next, c.broken = c.next+1, true
	s.lookups.Kick(l.id)
	return nil
}

// bury keeps a dead letter. If it is a commit without a verdict, that is rejected.
func (s *Service) bury(ctx context.Context, t *table.Table, id string, body []byte, cause error, commit *table.Commit) error {
	reason := table.Clip(cause.Error(), maxReasonBytes)
	shown := leaseToken.ReplaceAllString(table.Clip(string(body), maxLetterBytes), "$1…")
	_, err := s.catalog.Change(ctx, t.ID, table.Need{CommitIDs: []string{id}}, func(tx *postgres.Tx) error {
		tx.AddDeadLetter(table.DeadLetter{ID: id, Reason: reason, Body: shown})
		if _, judged := tx.Verdicts[id]; commit != nil && !judged {
			tx.Decide(id, table.Verdict{Digest: commit.Digest, Rejection: table.Invalidf("the commit is kept as a dead letter: %s", reason)})
			tx.RecordTransaction("dead-"+table.FreshID(), postgres.Transaction{})
		}
		return nil
	})
	if err == nil {
		s.metrics.DeadLetters.Inc()
		s.catalog.Log.Error("kept a dead letter", "table", t.Name, "id", id, "reason", reason)
	}
	return err
}
