package jobs

import (
	"context"
	"time"

	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/storage/postgres"
)

// Failure is a compactor's report that its attempt will have no result.
type Failure struct {
	Token     string   `json:"token"`
	Reason    string   `json:"reason"`
	BadInputs []string `json:"badInputs"`
	Release   bool     `json:"release"`
}

// Heartbeat renews a lease and returns its new end.
func (s *Service) Heartbeat(ctx context.Context, ref table.JobRef, rowsDone *int64) (time.Time, error) {
	t, err := s.TableOf(ctx, ref.ID)
	if err == nil {
		err = table.CheckToken(ref.Token)
	}
	if err != nil {
		return time.Time{}, err
	}
	if rowsDone != nil && *rowsDone < 0 {
		return time.Time{}, table.Invalidf("rowsDone must be 0 or more")
	}
	end, err := s.catalog.DB.Heartbeat(ctx, ref, rowsDone, t.Compaction.StallSeconds)
	if err != nil || !end.IsZero() {
		return end, err
	}
	if _, err := s.catalog.DB.Job(ctx, ref.ID); err != nil {
		return time.Time{}, err
	}
	return time.Time{}, table.LostLease(ref.ID)
}

// Fail ends an attempt on its compactor's word.
func (s *Service) Fail(ctx context.Context, id string, failure Failure) (*table.Table, *table.Job, error) {
	if err := table.CheckToken(failure.Token); err != nil {
		return nil, nil, err
	}
	outcome := table.AttemptFailed
	if failure.Release {
		outcome = table.AttemptReleased
	} else if len(failure.BadInputs) == 0 && s.objectsDown(ctx) {
		outcome = table.AttemptInterrupted
	}
	return s.change(ctx, id, func(state *table.State, job *table.Job) error {
		if !job.HeldBy(failure.Token) {
			return table.LostLease(id)
		}
		if len(failure.BadInputs) > 0 {
			return state.Quarantine(job, failure.BadInputs, failure.Reason)
		}
		state.EndAttempt(job, outcome, failure.Reason)
		return nil
	})
}

// objectsDown tells whether a failure may be the object store's, and so not the job's.
func (s *Service) objectsDown(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	return table.Is(s.catalog.Objects.Ping(ctx, s.catalog.Bucket), table.Unavailable)
}

// Cancel ends a job and frees its inputs.
func (s *Service) Cancel(ctx context.Context, id string) (*table.Table, *table.Job, error) {
	return s.change(ctx, id, func(state *table.State, job *table.Job) error {
		state.Cancel(job, "cancelled on request")
		return nil
	})
}

// Retry queues a parked job at once.
func (s *Service) Retry(ctx context.Context, id string) (*table.Table, *table.Job, error) {
	return s.change(ctx, id, func(state *table.State, job *table.Job) error {
		state.Retry(job)
		return nil
	})
}

// ReleaseQuarantine lets all quarantined files be planned again, and returns the first of them as they were.
func (s *Service) ReleaseQuarantine(ctx context.Context, tableID string) ([]*table.Live, error) {
	var first []*table.Live
	for r := (postgres.Range{Limit: 1000}); ; {
		page, err := s.catalog.DB.Quarantined(ctx, tableID, r)
		if err != nil || len(page.Items) == 0 {
			return first, err
		}
		var need table.Need
		for _, file := range page.Items {
			need.Paths, r.After = append(need.Paths, file.Path), file.Path
		}
		if first == nil {
			first = page.Items
		}
		_, err = s.catalog.Change(ctx, tableID, need, func(tx *postgres.Tx) error {
			for _, path := range need.Paths {
				if file := tx.Live[path]; file != nil && file.Quarantine != "" {
					tx.Relock(file, "", "")
				}
			}
			return nil
		})
		if err != nil || !page.More {
			return first, err
		}
	}
}
