package flush

import (
	"context"
	"fmt"
	"regexp"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/rules/tablestate"
)

const (
	maxLetterBytes = 64 << 10
	maxReasonBytes = 1000
)

// leaseToken finds what a dead letter must not show, since every reader may list it.
var leaseToken = regexp.MustCompile(`("token"\s*:\s*")[^"]*`)

func newDeadLetter(id string, body []byte, cause error) txlog.DeadLetter {
	return txlog.DeadLetter{
		ID:     id,
		Reason: ident.Clip(cause.Error(), maxReasonBytes),
		Body:   leaseToken.ReplaceAllString(ident.Clip(string(body), maxLetterBytes), "$1…"),
	}
}

// rejectNext rejects the claim's next commit, which could not be applied, and keeps its body as a dead letter. With
// unexplained it counts towards the table's FailedInARow.
func (q *queue) rejectNext(ctx context.Context, c *claim, body []byte, cause error, unexplained bool) error {
	commit := &c.commits[c.next]
	letter := newDeadLetter(commit.ID, body, cause)
	rejection := fault.Invalidf("the commit is kept as a dead letter; once its cause is mended, send it under a new id: %s", letter.Reason)
	verdict := txlog.Verdict{Digest: commit.Digest, By: commit.By, Rejection: rejection}
	if err := q.keepDeadLetter(ctx, letter, &verdict, unexplained); err != nil {
		return err
	}
	c.advance(verdict.Fails(commit.Digest))
	q.Waiters.Deliver(q.tableID, map[string]txlog.Verdict{commit.ID: verdict})
	return nil
}

// keepDeadLetter stores a letter, and the verdict on its id if one is given. If that id has a verdict already, as when
// another replica has judged the commit, it stores nothing and leaves the stored verdict in place of the given one.
func (q *queue) keepDeadLetter(ctx context.Context, letter txlog.DeadLetter, verdict *txlog.Verdict, unexplained bool) error {
	state, err := q.Operation.Gate.Decide(ctx, q.tableID, tablestate.Need{CommitIDs: []string{letter.ID}}, func(state *tablestate.State) error {
		stored, judged := state.Verdicts[letter.ID]
		if verdict != nil && judged {
			*verdict = stored
			return nil
		}
		if verdict != nil {
			state.Decide(letter.ID, *verdict)
		}
		if unexplained {
			state.FailedInARow++
		}
		state.Changes.DeadLetters = append(state.Changes.DeadLetters, letter)
		return nil
	})
	if err != nil {
		return fmt.Errorf("keeping a dead letter: %w", err)
	}
	if len(state.Changes.DeadLetters) > 0 {
		q.Metrics.DeadLetters.Inc()
		q.Log.Error("kept a dead letter", "table", state.Name, "id", letter.ID, "reason", letter.Reason)
	}
	return nil
}
