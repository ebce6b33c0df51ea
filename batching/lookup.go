package batching

import (
	"cmp"
	"context"
	"time"

	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/storage/redis"
)

// lookupTimeout bounds the queries that only make an answer better than accepted.
const lookupTimeout = time.Second

// standing is what the stores know of a commit before it is queued.
type standing int

const (
	// unknown is a new commit, or one that the stores could not be asked about.
	unknown standing = iota
	// conditional is queued already, but behind a commit whose failure would skip it.
	conditional
	// certain has a verdict on its id, or is sure to get one from the queue.
	certain
)

func (s *Service) standings(ctx context.Context, tableID string, commits []table.Commit) []standing {
	ids := table.IDsOf(commits)
	// In this order, a commit that is flushed between the two reads is found by the second.
	pending, _ := s.catalog.Redis.Pending(ctx, tableID, ids)
	verdicts := s.verdicts(ctx, tableID, ids)
	standings := make([]standing, len(ids))
	for i, id := range ids {
		if _, judged := verdicts[id]; judged || pending[i].Digest != "" && !pending[i].Conditional {
			standings[i] = certain
		} else if pending[i].Digest == commits[i].Digest {
			standings[i] = conditional
		}
	}
	return standings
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
	if refusals == nil {
		refusals = make([]error, len(receipts))
	}
	pending, blind := make([]redis.Pending, len(ids)), refusals[0]
	if !table.Is(blind, table.Unavailable) {
		pending, blind = s.catalog.Redis.Pending(ctx, t.ID, ids)
	}
	verdicts := s.verdicts(ctx, t.ID, ids)
	if verdicts == nil {
		blind = table.Outage("Postgres", nil)
	}
	broken := false
	for i := range receipts {
		r := &receipts[i]
		if verdict, judged := verdicts[r.ID]; r.Status == table.Accepted {
			why := refusalOf(r, refusals[i], pending[0], broken, blind)
			if pending = pending[1:]; judged {
				*r = verdict.Receipt(t.Name, r.ID, r.Digest)
			} else if why != nil {
				*r = table.Refusal(t.Name, r.ID, r.Digest, why)
			}
		}
		broken = broken || ordered && r.Failed()
	}
}

// refusalOf answers a commit that has no verdict, with nil for accepted. why is the reason that this request did not
// queue it, broken tells whether it follows a failure, and blind is set if a store could not be asked about it.
func refusalOf(r *table.Receipt, why error, queued redis.Pending, broken bool, blind error) error {
	sure := queued.Digest != "" && !queued.Conditional
	switch {
	case table.Is(why, table.Unavailable) || table.Is(why, table.TableNotFound):
		return why
	case queued.Digest == r.Digest && (sure || !broken):
		return nil
	case blind != nil && (why != nil || broken):
		// An earlier copy may have been queued or committed, so this one must not be reported as failed.
		return table.Errorf(table.Unavailable, "%s, so an earlier copy of the commit cannot be ruled out. This one was refused: %v",
			table.AsError(blind).Detail, cmp.Or(why, error(table.ErrSkipped)))
	case broken:
		return table.ErrSkipped
	case sure && blind == nil:
		return table.Reused(r.ID)
	}
	return why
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
