// Package answer decides what a request is told of its commits. It is pure.
//
// One rule stands above the others: a commit of which any copy may yet apply is never reported as failed.
package answer

import (
	"cmp"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/txlog"
)

// Known is what the stores have under a commit id.
type Known struct {
	// Verdict may be about another body. It is nil if there is none.
	Verdict *txlog.Verdict
	// QueuedDigest is that of the first body in the queue, or empty.
	QueuedDigest string
	// Conditional is set if that body follows a commit whose failure would skip it.
	Conditional bool
	// Repeated is set if the queue holds further copies, of which nothing is known.
	Repeated bool
}

// Taken reports whether the id has a verdict, or is sure to get one from the queue.
func (k Known) Taken() bool { return k.Verdict != nil || k.QueuedDigest != "" && !k.Conditional }

// Commit is one commit of a request.
type Commit struct {
	ID string
	// Digest is empty for a commit that is malformed.
	Digest string
	// NotQueued is why this request did not queue the commit, or cannot tell that it did.
	NotQueued error
	Known
}

// Open reports whether the commit's answer depends on what the stores have under its id, and that is not yet known.
func (c *Commit) Open() bool { return c.Digest != "" && c.Verdict == nil }

// Request is all that is known of a request's commits to one table, once it has stopped waiting.
type Request struct {
	Table   string
	Ordered bool
	Commits []Commit
	// LookupErr is set if a store could not be asked about the commits.
	LookupErr error
}

// Receipts answers each commit of a request.
func Receipts(r Request) []txlog.Receipt {
	receipts := make([]txlog.Receipt, len(r.Commits))
	afterFailure := false
	for i := range r.Commits {
		receipt := r.receipt(&r.Commits[i], afterFailure)
		if afterFailure && receipt.Status == txlog.Refused && receipt.Error.Code != fault.Unavailable {
			receipt.Error = txlog.ErrSkipped
		}
		afterFailure = afterFailure || r.Ordered && receipt.Failed()
		receipts[i] = receipt
	}
	return receipts
}

func (r *Request) receipt(c *Commit, afterFailure bool) txlog.Receipt {
	if c.Verdict != nil {
		return c.Verdict.Receipt(r.Table, c.ID, c.Digest)
	}
	refusal := r.refusal(c, afterFailure)
	if refusal != nil {
		return txlog.Refusal(r.Table, c.ID, c.Digest, refusal)
	}
	return txlog.Receipt{Table: r.Table, ID: c.ID, Digest: c.Digest, Status: txlog.Accepted}
}

// refusal answers a commit that has no verdict, with nil for accepted.
func (r *Request) refusal(c *Commit, afterFailure bool) error {
	// A copy that this request queued behind a failed commit will be skipped. Any other may still apply.
	willBeSkipped := afterFailure && c.Conditional && c.NotQueued == nil
	switch {
	case c.Digest == "" || fault.Is(c.NotQueued, fault.Unavailable) || fault.Is(c.NotQueued, fault.TableNotFound):
		return c.NotQueued
	case c.QueuedDigest == c.Digest && !willBeSkipped:
		return nil
	case c.Conditional && c.Repeated && (c.NotQueued != nil || afterFailure):
		return fault.Errorf(fault.Unavailable, "several copies are queued under the commit's id, and an earlier one may still apply")
	case r.LookupErr != nil && (c.NotQueued != nil || afterFailure):
		return fault.Errorf(fault.Unavailable, "%s, so an earlier copy of the commit cannot be ruled out. This one was refused: %v",
			fault.From(r.LookupErr).Detail, cmp.Or(c.NotQueued, error(txlog.ErrSkipped)))
	case afterFailure:
		return txlog.ErrSkipped
	case c.Taken() && r.LookupErr == nil:
		return txlog.Reused(c.ID)
	}
	return c.NotQueued
}

// Status answers a question about one id. digest may be empty. The id is unknown only if both stores say so.
func Status(tableName, id, digest string, known Known, lookupErr error) (txlog.Receipt, error) {
	switch {
	case known.Verdict != nil && digest != "" && digest != known.Verdict.Digest:
		return txlog.Receipt{}, txlog.Reused(id)
	case known.Verdict != nil:
		return known.Verdict.Receipt(tableName, id, known.Verdict.Digest), nil
	case known.Taken() && digest != "" && digest != known.QueuedDigest && lookupErr == nil:
		return txlog.Receipt{}, txlog.Reused(id)
	case known.QueuedDigest != "":
		return txlog.Receipt{Table: tableName, ID: id, Digest: cmp.Or(digest, known.QueuedDigest), Status: txlog.Accepted}, nil
	case lookupErr != nil:
		return txlog.Receipt{}, lookupErr
	}
	return txlog.Receipt{}, fault.Errorf(fault.CommitNotFound,
		"the commit %q is neither queued nor judged; if it was accepted, send it again with the same id", id)
}
