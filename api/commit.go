package api

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"
)

const (
	statusCommitted = "committed"
	statusAccepted  = "accepted"
	statusRefused   = "refused"
)

// retryableCodes are the refusals that may end by themselves, with their statuses.
var retryableCodes = map[string]int{
	"throttled":   http.StatusTooManyRequests,
	"queue_full":  http.StatusTooManyRequests,
	"unavailable": http.StatusServiceUnavailable,
}

// CommitAndWait sends a commit until it has a verdict, and returns a nil error only if it is committed. A commit
// without an id is given a random one first, so that it applies at most once however often it is sent.
//
// A rejection is a *[Problem] with the status 409. If the context ends or the time set by [WithPatience] runs out
// first, the outcome is unknown: call again with the id in the receipt, which is always set.
func (c *Conn) CommitAndWait(ctx context.Context, table string, commit Commit) (Receipt, error) {
	if commit.ID == "" {
		commit.ID = rand.Text()
	}
	receipt, err := c.awaitVerdict(ctx, func() (Receipt, error) {
		return Value(c.CommitWithResponse(ctx, table, nil, commit))
	})
	receipt.Table = table
	receipt.ID = commit.ID
	return receipt, err
}

// CompleteAndWait is [Conn.CommitAndWait] for a job's result. Keep sending heartbeats until it returns.
func (c *Conn) CompleteAndWait(ctx context.Context, jobID string, result Completion) (Receipt, error) {
	if result.Outputs == nil {
		result.Outputs = []File{}
	}
	return c.awaitVerdict(ctx, func() (Receipt, error) {
		return Value(c.CompleteJobWithResponse(ctx, jobID, nil, result))
	})
}

func (c *Conn) awaitVerdict(ctx context.Context, send func() (Receipt, error)) (Receipt, error) {
	// The pauses keep a server that grants no wait from being polled in a tight loop.
	polls := backoff{sender: &sender{retryTimeout: forever}}
	receipt, err := send()
	for err == nil && receipt.Status == statusAccepted {
		if err := polls.pause(ctx, errNoVerdict, 0); err != nil {
			return receipt, err
		}
		receipt, err = Value(c.GetCommitWithResponse(ctx, receipt.Table, receipt.ID, &GetCommitParams{Digest: new(receipt.Digest)}))
		if ErrorCode(err) == "commit_not_found" { // the queue was lost
			receipt, err = send()
		}
	}
	if err == nil && receipt.Status != statusCommitted {
		err = receipt.problem(http.StatusConflict)
	}
	return receipt, err
}

var errNoVerdict = errors.New("the commit is accepted, and has no verdict yet")

func (r *Receipt) problem(status int) *Problem {
	problem := &Problem{Status: status, Title: http.StatusText(status), Detail: "the commit is " + r.Status}
	if r.Error != nil {
		problem.Code = r.Error.Code
		problem.Detail = r.Error.Detail
	}
	return problem
}

// CommitAllAndWait sends up to 10,000 commits or job results in one request, and then again those that are still
// accepted or were refused as throttled, queue_full or unavailable. Commits without an id are given random ones first.
//
// There is one receipt for each item, in order. Items fail one by one, so a nil error says only that each has its last
// answer: committed, rejected, or refused for good. With an error, the receipts hold the ids and what is known so far.
func (c *Conn) CommitAllAndWait(ctx context.Context, list CommitList) ([]Receipt, error) {
	items := slices.Clone(list.Commits)
	receipts := make([]Receipt, len(items))
	open := make([]int, len(items))
	for i := range items {
		if items[i].ID == "" && items[i].Job == nil {
			items[i].ID = rand.Text()
		}
		receipts[i] = Receipt{Table: items[i].Table, ID: items[i].ID}
		open[i] = i
	}
	polls := backoff{sender: &sender{retryTimeout: forever}}
	retries := backoff{sender: c.sender}
	for len(open) > 0 {
		if err := c.sendItems(ctx, items, open, list.Ordered, receipts); err != nil {
			return receipts, err
		}
		unsettled, refusal := unsettledItems(receipts)
		if len(unsettled) == 0 {
			break
		}
		// An ordered list goes again whole, since an item sent without those before it would not be skipped.
		if !list.Ordered {
			open = unsettled
		}
		var err error
		if refusal == nil {
			err = polls.pause(ctx, errNoVerdict, 0)
		} else {
			err = retries.pause(ctx, refusal, 0)
			if errors.Is(err, errRetryTimeout) {
				return receipts, refusal
			}
		}
		if err != nil {
			return receipts, err
		}
	}
	return receipts, nil
}

// sendItems sends the items at the given indexes, and stores their receipts at the same indexes.
func (c *Conn) sendItems(ctx context.Context, items []TableCommit, indexes []int, ordered bool, receipts []Receipt) error {
	list := CommitList{Ordered: ordered, Commits: make([]TableCommit, len(indexes))}
	for n, i := range indexes {
		list.Commits[n] = items[i]
	}
	reply, err := Value(c.CommitManyWithResponse(ctx, nil, list))
	if err != nil {
		return err
	}
	if len(reply.Results) != len(indexes) {
		return fmt.Errorf("the server answered %d commits with %d receipts", len(indexes), len(reply.Results))
	}
	for n, i := range indexes {
		receipts[i] = reply.Results[n]
	}
	return nil
}

// unsettledItems finds the items whose answer may still change, and one of the refusals among them, if there is any.
func unsettledItems(receipts []Receipt) (indexes []int, refusal error) {
	for i, receipt := range receipts {
		if receipt.Status == statusAccepted {
			indexes = append(indexes, i)
		} else if receipt.Status == statusRefused && receipt.Error != nil && retryableCodes[receipt.Error.Code] != 0 {
			indexes = append(indexes, i)
			refusal = receipt.problem(retryableCodes[receipt.Error.Code])
		}
	}
	return indexes, refusal
}
