package batching

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/weir/weir/internal/core/table"
)

// request is what a transaction that came over HTTP adds to its batch.
type request struct {
	digest string
	// refusals has a place for each commit of the request. The places of those in the batch are empty.
	refusals []table.Receipt
}

// inOrder puts the batch's receipts between the refusals.
func (r *request) inOrder(judged []table.Receipt) []table.Receipt {
	all := slices.Clone(r.refusals)
	fill(all, "", judged)
	return all
}

// Transact runs the commit operation on the given commits, past the queue and the throttle.
func (s *Service) Transact(ctx context.Context, t *table.Table, id string, drafts []table.Draft) (Result, error) {
	commits, req := normalizeAll(t, id, drafts)
	var identity bytes.Buffer
	for _, receipt := range req.refusals {
		identity.WriteString(string(receipt.Status) + ",")
	}
	for i := range commits {
		identity.WriteString(commits[i].ID + " " + commits[i].Digest + "\n")
	}
	req.digest = table.Digest(identity.Bytes())
	if result, repeat, err := s.repeated(ctx, t, id, req.digest); repeat || err != nil {
		return result, err
	}
	return s.transact(ctx, t, id, commits, req, table.Entry{})
}

// TransactObject is Transact for the commits in an object.
func (s *Service) TransactObject(ctx context.Context, t *table.Table, id, key string) (Result, error) {
	name, inside := strings.CutPrefix(key, t.TransactionPrefix())
	if !inside {
		return Result{}, table.Invalidf("object %.200q must lie under the table's transactionPrefix %q", key, t.TransactionPrefix())
	}
	if err := s.catalog.Own(t.TransactionPrefix()).CheckPath(name); err != nil {
		return Result{}, table.Invalidf("object's name %v", err)
	}
	// A repeat needs no object, which may be gone by now.
	digest := table.Digest([]byte(key))
	if result, repeat, err := s.repeated(ctx, t, id, digest); repeat || err != nil {
		return result, err
	}
	object, err := s.catalog.Objects.Get(ctx, s.catalog.Own(key), table.MaxObjectBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return Result{}, table.Invalidf("object %q does not exist", key)
	} else if err != nil {
		return Result{}, err
	}
	drafts, err := table.DecodeDrafts(object)
	if err != nil {
		return Result{}, table.Invalidf("object %q: %v", key, err)
	}
	commits, req := normalizeAll(t, id, drafts)
	req.digest = digest
	return s.transact(ctx, t, id, commits, req, table.Entry{Object: key, Digest: table.Digest(object)})
}

func normalizeAll(t *table.Table, id string, drafts []table.Draft) ([]table.Commit, *request) {
	var commits []table.Commit
	req := &request{refusals: make([]table.Receipt, len(drafts))}
	for i, draft := range drafts {
		// The id is fresh, yet the same when the transaction is repeated.
		commit, err := t.Normalize(draft, func() string { return table.Digest(fmt.Appendf(nil, "%s %d", id, i))[:32] })
		if err != nil {
			req.refusals[i] = table.Refusal(t.Name, draft.ID, "", err)
			continue
		}
		commits = append(commits, commit)
	}
	return commits, req
}

// transact commits given, the object that the request named, only if a worker wrote it. Any other could change or
// vanish under the log, so Weir writes its own.
func (s *Service) transact(ctx context.Context, t *table.Table, id string, commits []table.Commit, req *request, given table.Entry) (Result, error) {
	object, entry := table.EncodeBatch(commits), given
	if _, byWorker := t.ObjectTime(given.Object); !byWorker || given.Digest != table.Digest(object) {
		var err error
		if entry, err = s.write(ctx, t, s.catalog.Clock(), object, 0); err != nil {
			return Result{}, err
		}
	}
	entry.ID = id
	// A large commit goes on after its caller has given up, so that the caller's next try finds it done.
	result, err := s.commit(context.WithoutCancel(ctx), t, transaction{entry: entry, commits: commits, request: req})
	switch l := s.lane(t.ID); {
	case errors.Is(err, errRepeat):
		var repeat bool
		if result, repeat, err = s.repeated(ctx, t, id, req.digest); !repeat && err == nil {
			err = errRepeat // its record has just expired
		}
	case errors.Is(err, table.ErrPoison):
		err = table.Invalidf("the batch was not applied: %v", err)
	case err == nil && l != nil:
		s.deliver(l, result.Results)
	}
	return result, err
}

// repeated returns the first answer to a transaction id, if it has had one.
func (s *Service) repeated(ctx context.Context, t *table.Table, id, digest string) (result Result, repeat bool, err error) {
	if err := table.CheckID("id", id); err != nil {
		return Result{}, false, err
	}
	record, err := s.catalog.DB.Transaction(ctx, t.ID, id)
	if record == nil || err != nil {
		return Result{}, false, err
	}
	if record.Digest != digest {
		return Result{}, true, table.Reused(id)
	}
	return result, true, json.Unmarshal(record.Reply, &result)
}
