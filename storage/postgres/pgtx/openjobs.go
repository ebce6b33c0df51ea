package pgtx

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/internal/model/compaction"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/page"
	"github.com/weir/weir/internal/rules/lifecycle"
	"github.com/weir/weir/internal/rules/tablestate"
	"github.com/weir/weir/storage/postgres/pgrow"
)

// jobsPerPage keeps the inputs of a page of jobs to about largeState.
func (tx *Tx) jobsPerPage() int {
	return int(max(1, largeState/max(10, tx.state.Compaction.MaxFiles)))
}

// openJobs locks a page of the jobs that have not ended, in the given partitions or with nil in all.
func (tx *Tx) openJobs(ctx context.Context, partitions []datafile.PartitionKey, after string) (page.Of[*compaction.Job], error) {
	if err := tx.AllowPause(ctx, time.Minute); err != nil {
		return page.Of[*compaction.Job]{}, err
	}
	id, limit := tx.state.ID, tx.jobsPerPage()
	return pgrow.ReadPage(ctx, "loading open jobs", tx.conn, limit, pgrow.ScanJob, `
		SELECT `+pgrow.JobColumns+` FROM jobs
		WHERE id > $1 AND id < $2 AND state NOT IN ('finished', 'cancelled') AND ($3::text[] IS NULL OR partition = ANY($3))
		ORDER BY id LIMIT $4 FOR UPDATE`, max(id, after), pgrow.PrefixEnd(id), pgrow.KeysOrNull("", partitions), limit+1)
}

// EachOpenJob lets decide change every job that has not ended, in the given partitions or with nil in all. The jobs are
// loaded and saved a page at a time, without their inputs' rows.
func (tx *Tx) EachOpenJob(ctx context.Context, partitions []datafile.PartitionKey, decide func(*compaction.Job)) error {
	for after, more := "", true; more; {
		jobs, err := tx.openJobs(ctx, partitions, after)
		if err != nil || len(jobs.Items) == 0 {
			return err
		}
		if err := tx.changeJobs(ctx, jobs.Items, nil, decide); err != nil {
			return err
		}
		after = jobs.Items[len(jobs.Items)-1].ID
		more = jobs.More
	}
	return nil
}

// CancelSomeJobs cancels a page of the open jobs after a given one, and frees their inputs. It returns the job after
// which to go on, or "" if none is left.
func (tx *Tx) CancelSomeJobs(ctx context.Context, partitions []datafile.PartitionKey, after, reason string) (next string, err error) {
	jobs, err := tx.openJobs(ctx, partitions, after)
	if err != nil {
		return "", err
	}
	if jobs.More {
		next = jobs.Items[len(jobs.Items)-1].ID
	}
	return next, tx.cancel(ctx, jobs.Items, func(*compaction.Job) string { return reason })
}

// CancelJobs is CancelSomeJobs until none is left.
func (tx *Tx) CancelJobs(ctx context.Context, partitions []datafile.PartitionKey, reason string) error {
	for after := ""; ; {
		next, err := tx.CancelSomeJobs(ctx, partitions, after, reason)
		if err != nil || next == "" {
			return err
		}
		after = next
	}
}

// cancel reads the inputs' rows, since the change may have removed some of them.
func (tx *Tx) cancel(ctx context.Context, jobs []*compaction.Job, reason func(*compaction.Job) string) error {
	var inputs []string
	for _, job := range jobs {
		for _, input := range job.Inputs {
			inputs = append(inputs, input.Path)
		}
	}
	return tx.changeJobs(ctx, jobs, inputs, func(job *compaction.Job) { lifecycle.Cancel(tx.state, job, reason(job)) })
}

func (tx *Tx) changeJobs(ctx context.Context, jobs []*compaction.Job, paths []string, decide func(*compaction.Job)) error {
	if err := tx.loadRows(ctx, &pgx.Batch{}, tx.state.ID, tablestate.Need{Paths: paths}); err != nil {
		return err
	}
	for i, job := range jobs {
		jobs[i] = tx.state.LoadJobAlone(job)
	}
	if err := tx.loadReferredPartitions(ctx); err != nil {
		return err
	}
	for _, job := range jobs {
		decide(job)
	}
	return tx.flush(ctx)
}
