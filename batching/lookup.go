package batching

import (
	"cmp"
	"context"
	"time"

	"github.com/weir/weir/internal/table"
	"github.com/weir/weir/storage/redis"
)

// lookupTimeout bounds the queries that only make an answer better than accepted.
const lookupTimeout = time.Second

// known tells for each commit whether its id has a verdict, or is sure to get one from the queue.
func (s *Service) known(ctx context.Context, tableID string, commits []table.Commit) []bool {
	ids := make([]string, len(commits))
	for i := range commits {
		ids[i] = commits[i].ID
	}
	// In this order, a commit that is flushed between the two reads is found by the second.
	pending, _ := s.catalog.Redis.Pending(ctx, tableID, ids)
	verdicts := s.verdicts(ctx, tableID, ids)
	known := make([]bool, len(ids))
	for i, id := range ids {
		_, judged := verdicts[id]
		known[i] = judged || pending[i].Digest != "" && !pending[i].Conditional
	}
	return known
}

// verdicts returns nil if Postgres does not answer quickly.
func (s *Service) verdicts(ctx context.Context, tableID string, ids []string) map[string]table.Verdict {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	verdicts, err := s.catalog.DB.Verdicts(ctx, tableID, ids)
	if err != nil {
		return nil
	}
	return verdicts
}

// settle gives the receipts that are still accepted the best answer there is: a verdict, or else their refusal.
func (s *Service) settle(ctx context.Context, t *table.Table, receipts []table.Receipt, refusals []error, ordered bool) {
	var ids []string
	for i := range receipts {
		if receipts[i].Status == table.Accepted {
			ids = append(ids, receipts[i].ID)
		}
	}
	if len(ids) == 0 {
		return
	}
	pending := make([]redis.Pending, len(ids))
	if refusals == nil || !table.Is(refusals[0], table.Unavailable) {
		pending, _ = s.catalog.Redis.Pending(ctx, t.ID, ids)
	}
	verdicts := s.verdicts(ctx, t.ID, ids)
	broken := false
	for i := range receipts {
		r := &receipts[i]
		if r.Status == table.Accepted {
			queued := pending[0]
			pending = pending[1:]
			var why error
			if refusals != nil {
				why = refusals[i]
			}
			switch verdict, judged := verdicts[r.ID]; {
			case judged:
				*r = verdict.Receipt(t.Name, r.ID, r.Digest)
			case broken && !table.Is(why, table.Unavailable):
				*r = table.Refusal(t.Name, r.ID, r.Digest, table.ErrSkipped)
			case verdicts != nil && queued.Digest != "" && !queued.Conditional && queued.Digest != r.Digest:
				*r = table.Refusal(t.Name, r.ID, r.Digest, table.Reused(r.ID))
			case why != nil:
				*r = table.Refusal(t.Name, r.ID, r.Digest, why)
			}
		}
		broken = broken || ordered && r.Failed()
	}
}

// Await waits until patience is closed for the verdict on an id. digest may be empty.
func (s *Service) Await(ctx context.Context, t *table.Table, id, digest string, patience <-chan struct{}) (table.Receipt, error) {
	l := s.lane(t.ID)
	if l == nil {
		return table.Receipt{}, errDeleted
	}
	w := l.waiting.add(t.Name, []table.Commit{{ID: id}})
	defer l.waiting.remove(w)
	receipt, err := s.lookUp(ctx, t, id, digest)
	if err != nil || receipt.Status != table.Accepted {
		return receipt, err
	}
	select {
	case <-w.done:
	case <-patience:
	case <-ctx.Done():
	case <-l.deleted:
		return table.Receipt{}, errDeleted
	}
	return s.lookUp(ctx, t, id, digest)
}

// lookUp says where a commit stands now. It is unknown only if both stores say so.
func (s *Service) lookUp(ctx context.Context, t *table.Table, id, digest string) (table.Receipt, error) {
	pending, redisErr := s.catalog.Redis.Pending(ctx, t.ID, []string{id})
	verdicts := s.verdicts(ctx, t.ID, []string{id})
	verdict, judged := verdicts[id]
	queued := pending[0]
	switch {
	case judged && digest != "" && digest != verdict.Digest:
		return table.Receipt{}, table.Reused(id)
	case judged:
		return verdict.Receipt(t.Name, id, verdict.Digest), nil
	case queued.Digest != "" && digest != "" && digest != queued.Digest && !queued.Conditional && verdicts != nil:
		return table.Receipt{}, table.Reused(id)
	case queued.Digest != "":
		return table.Receipt{Table: t.Name, ID: id, Digest: cmp.Or(digest, queued.Digest), Status: table.Accepted}, nil
	case redisErr != nil:
		return table.Receipt{}, redisErr
	case verdicts == nil:
		return table.Receipt{}, table.Outage("Postgres", nil)
	}
	return table.Receipt{}, table.Errorf(table.CommitNotFound,
		"the commit %q is neither queued nor judged; if it was accepted, send it again with the same id", id)
}
