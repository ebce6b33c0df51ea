package restcatalog

import (
	"context"
	"time"

	"github.com/weir/weir/internal/format/iceberg"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/rules/judge"
	"github.com/weir/weir/internal/rules/plan"
	"github.com/weir/weir/internal/rules/tablestate"
	"github.com/weir/weir/internal/support/auth"
)

// A client deletes its files when it is told that its commit has failed. So one rule stands above the others here: no
// refusal is given unless the request's id is known to have no verdict and no queued copy.

const (
	// minWait is the least that a commit is given once its files are checked. With less, a large one might never land.
	minWait         = 5 * time.Second
	withdrawTimeout = 3 * time.Second
)

// Request is a commit as it came.
type Request struct {
	Name      string
	UserAgent string
	Body      []byte
	Access    auth.Access
	// Deadline is closed after MaxWait at the latest.
	Deadline <-chan struct{}
	MaxWait  time.Duration
}

// attempt is a request on its way to being a commit.
type attempt struct {
	Request
	commit  *iceberg.Commit
	expires time.Time
	// table is nil until it has been found or made. change is nil if there is nothing left to queue.
	table  *table.Table
	change *txlog.Change
}

// Commit does what a request asks, and returns the table once every replica would show that.
func (s *Service) Commit(ctx context.Context, request Request) (Loaded, error) {
	commit, err := iceberg.ReadCommit(request.Body)
	switch {
	case err != nil:
		return Loaded{}, err
	case commit.RollsBackTo != 0:
		return s.rollBack(ctx, request, commit)
	case commit.Tags != nil:
		return s.changeTags(ctx, request, commit)
	}
	a := &attempt{Request: request, commit: commit, expires: s.Clock.Now().Add(request.MaxWait)}
	err = s.prepare(ctx, a)
	if a.table == nil || err != nil && !commit.HasSnapshots() {
		return Loaded{}, err
	}
	receipt, err := s.submit(ctx, a, err)
	t := a.table
	switch {
	case fault.Is(err, fault.Duplicate), receipt.Status == txlog.Rejected && receipt.Error.Code == fault.Duplicate:
		// For the sink it is a success. The first copy may be newer than the table cache.
		if t, err = s.Table(ctx, request.Name); err != nil {
			return Loaded{}, err
		}
	case err != nil:
		return Loaded{}, err
	case receipt.Status == txlog.Rejected:
		return Loaded{}, s.reject(ctx, a, receipt.Error)
	}
	loaded, err := s.show(ctx, t, receipt.Version)
	if err != nil {
		return Loaded{}, fault.Errorf(fault.Unavailable, "the commit has applied, but the table cannot be shown yet: %s", fault.From(err).Detail)
	}
	return loaded, nil
}

// submit returns a verdict on the attempt, or the refusal that prepare or intake gave.
func (s *Service) submit(ctx context.Context, a *attempt, refusal error) (receipt txlog.Receipt, err error) {
	if refusal == nil && a.change == nil {
		return txlog.Receipt{Status: txlog.Committed}, nil
	}
	id, err := s.commitID(ctx, a.table, a.commit)
	if err != nil {
		return receipt, err
	}
	if refusal == nil {
		receipt, refusal = s.queue(ctx, a, id)
	}
	if refusal != nil {
		receipt, err = s.earlierCopy(ctx, a.table, id, refusal, a.Deadline)
	}
	if receipt.Status == txlog.Accepted {
		err = fault.Errorf(fault.Unavailable, "the commit %s is still queued", id)
	}
	if fault.Is(err, fault.Unavailable) {
		return s.withdraw(ctx, a.table, id, err)
	}
	return receipt, err
}

// queue checks the attempt's files, queues its commit, and waits. Its error is a refusal.
func (s *Service) queue(ctx context.Context, a *attempt, id string) (txlog.Receipt, error) {
	t := a.change.TableAfter(a.table)
	commit, err := s.Commits.Check(ctx, t, a.draft(id))
	if err != nil {
		return txlog.Receipt{}, err
	}
	deadline, expires := a.Deadline, a.expires
	if expires.Sub(s.Clock.Now()) < minWait {
		longer, cancel := context.WithTimeout(ctx, minWait)
		defer cancel()
		deadline, expires = longer.Done(), s.Clock.Now().Add(minWait)
	}
	commit.SetDeadline(expires)
	receipt := s.Commits.Submit(ctx, t, commit, nil, deadline)
	if receipt.Status == txlog.Refused {
		return receipt, receipt.Error
	}
	return receipt, nil
}

func (a *attempt) draft(id string) txlog.Draft {
	return txlog.Draft{ID: id, Author: a.Access.Author(a.Name), Change: *a.change}
}

// withdraw rejects an id whose outcome is open, so that its writer gets a sure answer. If that fails too, the commit's deadline
// still keeps it from applying much later.
func (s *Service) withdraw(ctx context.Context, t *table.Table, id string, cause error) (txlog.Receipt, error) {
	ctx, cancel := context.WithTimeout(ctx, withdrawTimeout)
	defer cancel()
	state, err := s.Gate.Decide(ctx, t.ID, tablestate.Need{CommitIDs: []string{id}}, func(state *tablestate.State) error {
		_, judged := state.Verdicts[id]
		if !judged {
			state.Decide(id, txlog.Verdict{Rejection: fault.Errorf(fault.StaleBase, "%s (%s)", judge.ErrLate.Detail, fault.From(cause).Detail)})
		}
		return nil
	})
	if err != nil {
		return txlog.Receipt{}, cause
	}
	verdict := state.Verdicts[id]
	return verdict.Receipt(t.Name, id, verdict.Digest), nil
}

// earlierCopy returns the refusal, unless the same request has been queued before.
func (s *Service) earlierCopy(ctx context.Context, t *table.Table, id string, refusal error, deadline <-chan struct{}) (txlog.Receipt, error) {
	if fault.Is(refusal, fault.Unavailable) {
		return txlog.Receipt{}, refusal
	}
	receipt, err := s.Commits.Await(ctx, t, id, "", "", deadline)
	if fault.Is(err, fault.CommitNotFound) {
		return receipt, refusal
	}
	return receipt, err
}

// reject says whether another try can succeed. To that end it keeps compaction away from the files that a writer has lost to it.
func (s *Service) reject(ctx context.Context, a *attempt, rejection *fault.Error) error {
	t, change := a.table, a.change
	switch {
	case change == nil:
		return rejection
	case rejection.Code == fault.FileExists && txlog.IsStreaming(change.Base.Summary):
		return fault.Errorf(fault.StaleBase, "%s, and the next try will leave it out", rejection.Detail)
	case rejection.Code != fault.FileNotFound:
		return rejection
	case len(change.Remove) == 0:
		return fault.Invalidf("%s", rejection.Detail)
	}
	partitions, err := s.DB.ReplacedPartitions(ctx, t.ID, change.Remove)
	if err != nil || len(partitions) == 0 {
		return fault.Errorf(fault.StaleBase, "another writer has removed a file that this commit removes: load the table and try again")
	}
	s.pauseCompaction(ctx, t, func(tx Tx) error {
		plan.Pause(tx.State(), partitions)
		return tx.CancelJobs(ctx, partitions, "a writer is about to replace its inputs")
	})
	return fault.Errorf(fault.StaleBase, "compaction has merged a file that this commit removes, and now leaves those partitions "+
		"alone for a while: load the table and try again")
}
