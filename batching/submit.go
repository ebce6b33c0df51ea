package batching

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/weir/weir/batching/answer"
	"github.com/weir/weir/batching/intake"
	"github.com/weir/weir/batching/transact"
	"github.com/weir/weir/batching/verdicts"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/rules/normalize"
	"github.com/weir/weir/internal/support/metrics"
)

// Submitter queues commits and waits for their verdicts, whichever route they came by.
type Submitter struct {
	Checker transact.FileChecker
	Intake  *intake.Intake
	Waiters *verdicts.Waiters
	Finder  *verdicts.Finder
	Metrics *metrics.Metrics
	// Resolve judges a commit past the queue, once it has found the rows that the commit deletes.
	Resolve func(context.Context, *table.Table, txlog.Commit) (txlog.Verdict, error)
}

// Commit checks drafts, queues the sound ones in order, and waits for their verdicts until the deadline. If they are
// ordered, those after the first failure are skipped.
func (s *Submitter) Commit(ctx context.Context, t *table.Table, drafts []txlog.Draft, ordered bool, deadline <-chan struct{}) []txlog.Receipt {
	request := answer.Request{Table: t.Name, Ordered: ordered, Commits: make([]answer.Commit, len(drafts))}
	commits, places := s.check(ctx, t, drafts, &request)
	return s.settle(ctx, t, request, commits, places, deadline)
}

// Check does for one draft what Commit does before it queues. Checking many files can take long.
func (s *Submitter) Check(ctx context.Context, t *table.Table, draft txlog.Draft) (txlog.Commit, error) {
	commit, err := normalize.For(t).Commit(draft, ident.FreshID)
	if err == nil {
		err = s.Checker.Check(ctx, t, []*txlog.Commit{&commit})[0]
	}
	return commit, err
}

// Submit is Commit for one that Weir has made itself, or that has passed Check. If notQueued is set, it only looks for an
// earlier copy.
func (s *Submitter) Submit(ctx context.Context, t *table.Table, commit txlog.Commit, notQueued error, deadline <-chan struct{}) txlog.Receipt {
	request := answer.Request{Table: t.Name, Commits: []answer.Commit{{ID: commit.ID, Digest: commit.Digest, NotQueued: notQueued}}}
	if notQueued != nil {
		return s.settle(ctx, t, request, nil, nil, deadline)[0]
	}
	return s.settle(ctx, t, request, []txlog.Commit{commit}, []int{0}, deadline)[0]
}

// settle queues the commits, which have these places in the request, and answers it.
func (s *Submitter) settle(
	ctx context.Context, t *table.Table, request answer.Request, commits []txlog.Commit, places []int, deadline <-chan struct{},
) []txlog.Receipt {
	redisIsDown := false
	if len(commits) > 0 {
		send := s.queueAndWait
		if slices.ContainsFunc(commits, func(c txlog.Commit) bool { return c.NeedsResolution(t) }) {
			send = s.resolveEach
		}
		refusals, judged := send(ctx, t, commits, deadline)
		for i, place := range places {
			request.Commits[place].NotQueued = refusals[i]
			request.Commits[place].Verdict = judged[i]
		}
		redisIsDown = fault.Is(refusals[0], fault.Unavailable)
	}
	s.Finder.Complete(ctx, t.ID, &request, redisIsDown)
	return answer.Receipts(request)
}

// check fills in the request, and returns the commits that may be queued with their places in it.
func (s *Submitter) check(ctx context.Context, t *table.Table, drafts []txlog.Draft, request *answer.Request) (commits []txlog.Commit, places []int) {
	all := make([]txlog.Commit, len(drafts))
	wellFormed := make([]*txlog.Commit, 0, len(drafts))
	normalizer := normalize.For(t)
	for i, draft := range drafts {
		draft.Follows = request.Ordered && i > 0
		commit, err := normalizer.Commit(draft, ident.FreshID)
		all[i] = commit
		request.Commits[i] = answer.Commit{ID: cmp.Or(commit.ID, draft.ID), Digest: commit.Digest, NotQueued: err}
		if err == nil {
			wellFormed = append(wellFormed, &all[i])
		}
	}
	fileFaults := s.Checker.Check(ctx, t, wellFormed)
	commits, places = all[:0], make([]int, 0, len(drafts))
	skipping := false
	for i := range request.Commits {
		refusal := &request.Commits[i].NotQueued
		if *refusal == nil {
			*refusal, fileFaults = fileFaults[0], fileFaults[1:]
			if skipping {
				*refusal = txlog.ErrSkipped
			}
		}
		if *refusal != nil {
			skipping = request.Ordered
			continue
		}
		commits = append(commits, all[i])
		places = append(places, i)
	}
	return commits, places
}

// queueAndWait returns, for each commit, why it was not queued and the verdict on its id. Either may be nil.
func (s *Submitter) queueAndWait(ctx context.Context, t *table.Table, commits []txlog.Commit, deadline <-chan struct{}) ([]error, []*txlog.Verdict) {
	start := time.Now()
	wait := s.Waiters.Register(t.ID, commits)
	refusals := s.Intake.Queue(ctx, t.ID, commits, deadline)
	if slices.ContainsFunc(refusals, func(err error) bool { return err != nil }) {
		return refusals, wait.End()
	}
	switch wait.Until(ctx, deadline) {
	case verdicts.AllJudged:
		s.Metrics.CommitSeconds.Observe(time.Since(start).Seconds())
	case verdicts.TableDeleted:
		refusals = slices.Repeat([]error{table.ErrDeleted}, len(commits))
	case verdicts.GaveUp:
	}
	return refusals, wait.End()
}

// resolveEach is queueAndWait for commits that cannot be queued. It begins none after the deadline but the first.
func (s *Submitter) resolveEach(ctx context.Context, t *table.Table, commits []txlog.Commit, deadline <-chan struct{}) ([]error, []*txlog.Verdict) {
	refusals, judged := make([]error, len(commits)), make([]*txlog.Verdict, len(commits))
	var outage error
	failed := false
	for i, commit := range commits {
		if outage != nil || failed && commit.Follows {
			refusals[i] = cmp.Or(outage, error(txlog.ErrSkipped))
			continue
		}
		verdict, err := s.Resolve(ctx, t, commit)
		if err != nil && !fault.Is(err, fault.TableNotFound) {
			err = fault.Errorf(fault.Unavailable, "%s", fault.From(err).Detail)
		}
		if err != nil {
			refusals[i], outage = err, err
			continue
		}
		judged[i], failed = &verdict, verdict.Fails(commit.Digest)
		select {
		case <-deadline:
			outage = fault.Errorf(fault.Unavailable, "the wait has ended before the commit's turn: send it again")
		default:
		}
	}
	return refusals, judged
}

// Await waits until the deadline for the verdict on an id. digest may be empty. If by is not, the commit must have come with the
// token of that name.
func (s *Submitter) Await(ctx context.Context, t *table.Table, id, digest, by string, deadline <-chan struct{}) (txlog.Receipt, error) {
	wait := s.Waiters.Register(t.ID, []txlog.Commit{{ID: id}})
	defer wait.End()
	lookUp := func() (txlog.Receipt, error) {
		found := s.Finder.Find(ctx, t.ID, []string{id})
		verdict := found.Known[0].Verdict
		if by != "" && verdict != nil && verdict.By != by {
			return txlog.Receipt{}, fault.Errorf(fault.Forbidden, "the commit %q came with another token", id)
		}
		return answer.Status(t.Name, id, digest, found.Known[0], found.Err())
	}
	receipt, err := lookUp()
	if err != nil || receipt.Status != txlog.Accepted {
		return receipt, err
	}
	deleted := wait.Until(ctx, deadline) == verdicts.TableDeleted
	receipt, err = lookUp()
	if deleted && receipt.Status != txlog.Committed && receipt.Status != txlog.Rejected {
		return txlog.Receipt{}, table.ErrDeleted
	}
	return receipt, err
}
