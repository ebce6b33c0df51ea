package transact

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/weir/weir/internal/format/batch"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/rules/normalize"
)

// errRepeat ends a change that finds its transaction already recorded.
var errRepeat = errors.New("the transaction is a repeat")

// Result is the answer to a transaction that came over HTTP. It is stored in this form, for repeats.
type Result struct {
	ID      string          `json:"id"`
	Version int64           `json:"version,omitzero"`
	Results []txlog.Receipt `json:"results"`
}

// request is a transaction that came over HTTP.
type request struct {
	id, digest string
	// commits are the sound ones among those sent, and refusals answer the others by their places.
	commits  []txlog.Commit
	refusals map[int]txlog.Receipt
}

func newRequest(t *table.Table, id string, drafts []txlog.Draft) request {
	r := request{id: id, refusals: map[int]txlog.Receipt{}}
	for i, draft := range drafts {
		// The id is fresh, yet the same when the transaction is repeated.
		commit, err := normalize.For(t).Commit(draft, func() string { return ident.Digest(fmt.Appendf(nil, "%s %d", id, i))[:32] })
		if err != nil {
			r.refusals[i] = txlog.Refusal(t.Name, draft.ID, "", err)
			continue
		}
		r.commits = append(r.commits, commit)
	}
	return r
}

// contentDigest tells a repeat from another transaction under the same id. It is stored, so it must not change.
func (r request) contentDigest() string {
	var content bytes.Buffer
	for i := range len(r.commits) + len(r.refusals) {
		content.WriteString(string(r.refusals[i].Status) + ",")
	}
	for i := range r.commits {
		content.WriteString(r.commits[i].ID + " " + r.commits[i].Digest + "\n")
	}
	return ident.Digest(content.Bytes())
}

// inOrder puts the refusals between the receipts of the batch.
func (r request) inOrder(judged []txlog.Receipt) []txlog.Receipt {
	all := make([]txlog.Receipt, len(r.commits)+len(r.refusals))
	for i := range all {
		refusal, refused := r.refusals[i]
		if refused {
			all[i] = refusal
			continue
		}
		all[i] = judged[0]
		judged = judged[1:]
	}
	return all
}

// Transact commits the given commits, past the queue and the throttle. A repeat gets the first answer.
func (o *Operation) Transact(ctx context.Context, t *table.Table, id string, drafts []txlog.Draft) (Result, error) {
	r := newRequest(t, id, drafts)
	r.digest = r.contentDigest()
	result, repeat, err := o.firstAnswer(ctx, t, id, r.digest)
	if repeat || err != nil {
		return result, err
	}
	return o.writeAndCommit(ctx, t, r)
}

// TransactObject is Transact for the commits in an object.
func (o *Operation) TransactObject(ctx context.Context, t *table.Table, id, key string) (Result, error) {
	if err := checkObjectKey(t, key); err != nil {
		return Result{}, err
	}
	// A repeat needs no object, which may be gone by now.
	digest := ident.Digest([]byte(key))
	result, repeat, err := o.firstAnswer(ctx, t, id, digest)
	if repeat || err != nil {
		return result, err
	}
	object, err := o.Bucket.Get(ctx, key, batch.MaxObjectBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return Result{}, fault.Invalidf("object %q does not exist", key)
	}
	if err != nil {
		return Result{}, fmt.Errorf("reading a transaction object: %w", err)
	}
	_, byWorker := objectkey.ReadMarkOf(t.ID, key)
	if byWorker {
		// Its commits keep their digests, which are those of the commits as they were sent.
		commits, invalid, err := batch.ReadQueued(t, object)
		if err == nil && len(commits) > 0 && len(invalid) == 0 && bytes.Equal(object, batch.Encode(commits)) {
			written := Written{Entry: txlog.Entry{Object: key, Digest: ident.Digest(object)}, Commits: commits}
			written.Entry.Outcomes.Rows = rowsBeside(key, commits)
			return o.commitRequest(ctx, t, request{id: id, digest: digest, commits: commits}, written)
		}
	}
	drafts, err := batch.DecodeDrafts(object)
	if err != nil {
		return Result{}, fault.Invalidf("object %q: %v", key, err)
	}
	r := newRequest(t, id, drafts)
	r.digest = digest
	if byWorker && len(r.refusals) > 0 {
		// Its worker will commit the batch by itself, and keep those commits as dead letters.
		return Result{}, fault.Invalidf("object %q holds commits that this release refuses, so none was applied", key)
	}
	// A client's object could change or vanish under the log, so Weir writes its own.
	return o.writeAndCommit(ctx, t, r)
}

func checkObjectKey(t *table.Table, key string) error {
	prefix := objectkey.Transactions(t.ID)
	name, inside := strings.CutPrefix(key, prefix)
	if !inside {
		return fault.Invalidf("object %.200q must lie under the table's transactionPrefix %q", key, prefix)
	}
	folder := objectkey.Location{Key: prefix}
	if err := folder.CheckPath(name); err != nil {
		return fault.Invalidf("object's name %v", err)
	}
	return nil
}

func (o *Operation) writeAndCommit(ctx context.Context, t *table.Table, r request) (Result, error) {
	if err := o.refuseBadFiles(ctx, t, &r); err != nil {
		return Result{}, err
	}
	written, err := o.Write(ctx, t.ID, t.MarkRead(o.Clock.Now()), r.commits, 0)
	if err != nil {
		return Result{}, err
	}
	return o.commitRequest(ctx, t, r, written)
}

// refuseBadFiles moves the commits whose files fail their check to the refusals, unless they have verdicts already.
func (o *Operation) refuseBadFiles(ctx context.Context, t *table.Table, r *request) error {
	commits := make([]*txlog.Commit, len(r.commits))
	for i := range r.commits {
		commits[i] = &r.commits[i]
	}
	faults := o.Checker.Check(ctx, t, commits)
	if cmp.Or(faults...) == nil {
		return nil
	}
	verdicts, err := o.DB.Verdicts(ctx, t.ID, txlog.IDsOf(r.commits))
	if err != nil {
		return err
	}
	var sound []txlog.Commit
	place, skipping := 0, false
	for i, commit := range r.commits {
		for r.refusals[place].Status != "" {
			place++
		}
		_, judged := verdicts[commit.ID]
		skipping = skipping && commit.Follows
		switch {
		case judged || faults[i] == nil && !skipping:
			sound = append(sound, commit)
		case skipping:
			r.refusals[place] = txlog.Refusal(t.Name, commit.ID, commit.Digest, txlog.ErrSkipped)
		case fault.Is(faults[i], fault.InvalidFile):
			r.refusals[place] = txlog.Refusal(t.Name, commit.ID, commit.Digest, faults[i])
			skipping = true
		default:
			return faults[i]
		}
		place++
	}
	r.commits = sound
	return nil
}

func (o *Operation) commitRequest(ctx context.Context, t *table.Table, r request, written Written) (result Result, err error) {
	written.Entry.ID = r.id
	// A large commit goes on after its caller has given up, so that the caller's next try finds it done.
	err = o.UntilAdmitted(context.WithoutCancel(ctx), t.ID, func(ctx context.Context) error {
		return change(ctx, o.Gate, t.ID, written, func(tx Tx) error {
			result, err = judgeOnce(ctx, tx, r, written)
			return err
		})
	})
	switch {
	case errors.Is(err, errRepeat):
		result, repeat, err := o.firstAnswer(ctx, t, r.id, r.digest)
		if !repeat && err == nil {
			return Result{}, errRepeat // its record has just expired
		}
		return result, err
	case errors.Is(err, fault.ErrPoison):
		return Result{}, fault.Invalidf("the batch was not applied: %v", err)
	case err != nil:
		return Result{}, err
	}
	o.Waiters.DeliverReceipts(t.ID, result.Results)
	return result, nil
}

// judgeOnce judges a request's batch and records the answer, unless another try has got there first.
func judgeOnce(ctx context.Context, tx Tx, r request, written Written) (Result, error) {
	earlier, err := tx.Transaction(ctx, r.id)
	if err != nil {
		return Result{}, err
	}
	if earlier != nil {
		return Result{}, errRepeat
	}
	receipts, err := Judge(tx.State(), written)
	if err != nil {
		return Result{}, err
	}
	result := Result{ID: r.id, Results: r.inOrder(receipts)}
	if tx.State().Changes.Entry != nil {
		result.Version = tx.State().Version
	}
	reply, err := json.Marshal(result)
	tx.State().Changes.Transaction = txlog.Transaction{ID: r.id, Digest: r.digest, Reply: reply}
	return result, err
}

// firstAnswer returns the answer that a transaction id has had, if any.
func (o *Operation) firstAnswer(ctx context.Context, t *table.Table, id, digest string) (result Result, repeat bool, err error) {
	if err := ident.CheckID("id", id); err != nil {
		return Result{}, false, err
	}
	record, err := o.DB.Transaction(ctx, t.ID, id)
	if record == nil || err != nil {
		return Result{}, false, err
	}
	if record.Digest != digest {
		return Result{}, true, txlog.Reused(id)
	}
	if err := json.Unmarshal(record.Reply, &result); err != nil {
		return Result{}, true, err
	}
	return result, true, o.MarkReverted(ctx, t.ID, result.Results)
}

// MarkReverted updates stored receipts, for those of their commits that an undo has taken out since.
func (o *Operation) MarkReverted(ctx context.Context, tableID string, receipts []txlog.Receipt) error {
	var ids []string
	for _, receipt := range receipts {
		if receipt.Status == txlog.Committed {
			ids = append(ids, receipt.ID)
		}
	}
	verdicts, err := o.DB.Verdicts(ctx, tableID, ids)
	for i, receipt := range receipts {
		verdict := verdicts[receipt.ID]
		if receipt.Status == txlog.Committed && verdict.Version == receipt.Version && verdict.Rejection != nil {
			receipts[i] = verdict.Receipt(receipt.Table, receipt.ID, receipt.Digest)
		}
	}
	return err
}
