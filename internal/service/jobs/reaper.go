package jobs

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weir/weir/internal/model/compaction"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/rules/lifecycle"
	"github.com/weir/weir/internal/rules/tablestate"
)

const (
	reapBatchJobs = 500
	// outageGrace lets compactors get their heartbeats through after an outage.
	outageGrace = 2 * time.Second
	// resultRecheck is how far a lease is extended at a time while its result waits in the table's queue.
	resultRecheck = time.Second
	// findDueTimeout is how long findDue waits for the stores before that counts as an outage.
	findDueTimeout = 3 * time.Second
)

// reap ends the attempts whose time has run out, and queues parked jobs whose backoff is over.
func (s *Service) reap(ctx context.Context) error {
	for {
		due, err := s.findDue(ctx)
		if err != nil {
			return err
		}
		byTable := map[string][]compaction.JobRef{}
		for _, ref := range due {
			tableID, _ := compaction.TableOfJob(ref.ID)
			byTable[tableID] = append(byTable[tableID], ref)
		}
		var errs []error
		for tableID, refs := range byTable {
			errs = append(errs, s.reapTable(ctx, tableID, refs))
		}
		err = errors.Join(errs...)
		if err != nil || len(due) < reapBatchJobs {
			return err
		}
	}
}

// findDue returns the leased and parked jobs whose time has run out. It also keeps reachableSince, and returns no jobs
// until outageGrace has passed after an outage.
func (s *Service) findDue(ctx context.Context) ([]compaction.JobRef, error) {
	ctx, cancel := context.WithTimeout(ctx, findDueTimeout)
	defer cancel()
	due, err := s.DB.DueJobs(ctx, reapBatchJobs)
	if err == nil {
		err = s.Queue.Ping(ctx)
	}
	if err != nil {
		s.reachableSince = time.Time{}
		return nil, err
	}
	if s.reachableSince.IsZero() || s.reachableSince.After(s.Clock.Now()) { // the clock may have stepped back
		s.reachableSince = s.Clock.Now()
	}
	if s.Clock.Now().Sub(s.reachableSince) < outageGrace {
		return nil, nil
	}
	return due, nil
}

func (s *Service) reapTable(ctx context.Context, tableID string, refs []compaction.JobRef) error {
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	var need tablestate.Need
	var resultIDs []string
	for _, ref := range refs {
		need.JobIDs = append(need.JobIDs, ref.ID)
		resultIDs = append(resultIDs, ref.ResultID())
	}
	results, err := s.Queue.Pending(ctx, tableID, resultIDs)
	if err != nil {
		return err
	}
	_, err = s.Gate.Decide(ctx, tableID, need, func(state *tablestate.State) error {
		for i, ref := range refs {
			job := state.Jobs[ref.ID]
			switch {
			case job == nil || job.Token != ref.Token || job.DueAt().IsZero() || job.DueAt().After(state.Now):
				// The job has changed since findDue read it.
			case job.State == compaction.Parked:
				lifecycle.Retry(state, job)
			case results[i].Digest != "":
				lifecycle.Prolong(state, job, state.Now.Add(resultRecheck))
			default:
				outcome, reason := s.expiryOutcome(job, state.Compaction.StallSeconds)
				lifecycle.EndAttempt(state, job, outcome, reason)
			}
		}
		return nil
	})
	return err
}

// expiryOutcome says why an attempt ran out of time. If Weir was unreachable for any of that time, the attempt is
// interrupted, which does not count against the job.
func (s *Service) expiryOutcome(job *compaction.Job, stall table.Seconds) (compaction.Outcome, string) {
	outcome, span, missing := compaction.AttemptExpired, job.LeaseSeconds, "heartbeat"
	if job.DueAt().Equal(job.StallsAt) && job.StallsAt.Before(job.ExpiresAt) {
		outcome = compaction.AttemptStalled
		span = stall
		missing = "progress"
	}
	reason := fmt.Sprintf("no %s for %d s", missing, span)
	if job.DueAt().Add(-span.Duration()).Before(s.reachableSince) {
		return compaction.AttemptInterrupted, reason + ", during which Weir restarted or a store was down"
	}
	return outcome, reason
}
