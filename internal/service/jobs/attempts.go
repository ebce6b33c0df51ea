package jobs

import (
	"context"
	"time"

	"github.com/weir/weir/internal/model/compaction"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/page"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/rules/lifecycle"
	"github.com/weir/weir/internal/rules/tablestate"
)

// Failure is a compactor's report that its attempt will have no result.
type Failure struct {
	BadInputs []string
	Reason    string
	// Reasons has the bad inputs' own reasons, by path.
	Reasons map[string]string
	// Release ends the attempt without counting it as a failure of the job.
	Release bool
	Token   string
}

// Heartbeat renews a lease and returns its new end.
func (s *Service) Heartbeat(ctx context.Context, ref compaction.JobRef, rowsDone *int64) (time.Time, error) {
	t, err := s.TableOf(ctx, ref.ID)
	if err != nil {
		return time.Time{}, err
	}
	if err := compaction.CheckToken(ref.Token); err != nil {
		return time.Time{}, err
	}
	if rowsDone != nil && *rowsDone < 0 {
		return time.Time{}, fault.Invalidf("rowsDone must be 0 or more")
	}
	end, err := s.DB.Heartbeat(ctx, ref, rowsDone, t.Compaction.StallSeconds)
	if err != nil || !end.IsZero() {
		return end, err
	}
	// Nothing was renewed: either the job does not exist, or the token is not that of its running attempt.
	if _, err := s.DB.Job(ctx, ref.ID); err != nil {
		return time.Time{}, err
	}
	return time.Time{}, compaction.LostLease(ref.ID)
}

// Fail ends an attempt that its compactor reports as failed or released.
func (s *Service) Fail(ctx context.Context, id string, failure Failure) (*table.Table, *compaction.Job, error) {
	if err := compaction.CheckToken(failure.Token); err != nil {
		return nil, nil, err
	}
	outcome := compaction.AttemptFailed
	if failure.Release {
		outcome = compaction.AttemptReleased
	} else if len(failure.BadInputs) == 0 && s.objectsDown(ctx) {
		outcome = compaction.AttemptInterrupted
	}
	return s.change(ctx, id, func(state *tablestate.State, job *compaction.Job) error {
		if !job.LeasedWith(failure.Token) {
			return compaction.LostLease(id)
		}
		if len(failure.BadInputs) > 0 {
			return lifecycle.Quarantine(state, job, failure.BadInputs, failure.Reason, failure.Reasons)
		}
		lifecycle.EndAttempt(state, job, outcome, failure.Reason)
		return nil
	})
}

// objectsDown reports whether the object store is unavailable. A failure during an outage does not count against the
// job.
func (s *Service) objectsDown(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	return fault.Is(s.Bucket.Ping(ctx), fault.Unavailable)
}

// Cancel ends a job and frees its inputs.
func (s *Service) Cancel(ctx context.Context, id string) (*table.Table, *compaction.Job, error) {
	return s.change(ctx, id, func(state *tablestate.State, job *compaction.Job) error {
		lifecycle.Cancel(state, job, "cancelled on request")
		return nil
	})
}

// Retry queues a parked job at once.
func (s *Service) Retry(ctx context.Context, id string) (*table.Table, *compaction.Job, error) {
	return s.change(ctx, id, func(state *tablestate.State, job *compaction.Job) error {
		lifecycle.Retry(state, job)
		return nil
	})
}

// ReleaseQuarantine lets the chosen files be planned again. It returns the first page of them, with the reasons
// that they had.
func (s *Service) ReleaseQuarantine(ctx context.Context, tableID string, chosen func(*datafile.Live) (bool, error)) ([]*datafile.Live, error) {
	// Choosing may read each file. With small pages, a request that is cut off keeps most of its work.
	const shown, pageFiles = 1000, 50
	var first []*datafile.Live
	for r := (page.Range{Limit: pageFiles}); ; {
		found, err := s.DB.Quarantined(ctx, tableID, r)
		if err != nil || len(found.Items) == 0 {
			return first, err
		}
		var need tablestate.Need
		for _, file := range found.Items {
			r.After = file.Path
			isChosen, err := chosen(file)
			if err != nil {
				return nil, err
			}
			if isChosen {
				need.Paths = append(need.Paths, file.Path)
			}
			if isChosen && len(first) < shown {
				first = append(first, file)
			}
		}
		_, err = s.Gate.Decide(ctx, tableID, need, func(state *tablestate.State) error {
			for _, path := range need.Paths {
				file := state.Live[path]
				if file != nil && file.Quarantine != "" {
					state.Relock(file, "", "")
				}
			}
			return nil
		})
		if err != nil || !found.More {
			return first, err
		}
	}
}
