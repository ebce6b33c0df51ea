package pgtx

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/weir/weir/internal/model/compaction"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/storage/postgres/pgpool"
	"github.com/weir/weir/storage/postgres/pgrow"
)

func (w writes) saveJobs() (err error) {
	type job = *compaction.Job
	var jobs []job
	isNew := map[string]table.JobKind{}
	for _, s := range w.states {
		jobs = slices.AppendSeq(jobs, maps.Values(s.Changes.Jobs))
		maps.Copy(isNew, s.Changes.NewJobs)
	}
	if len(jobs) == 0 {
		return nil
	}
	attempts := make([][]byte, len(jobs))
	inputs := make([][]byte, len(jobs))
	erasing := make([]*string, len(jobs))
	for i, j := range jobs {
		if j.Erasing != nil {
			encoded, _ := json.Marshal(j.Erasing) // made of ids and numbers
			erasing[i] = new(string(encoded))
			w.countErased(j)
		}
		if attempts[i], err = json.Marshal(j.Attempts); err != nil {
			return err
		}
		// Inputs never change, so only a new job sends them.
		inputs[i] = []byte{}
		if isNew[j.ID] != "" {
			if inputs[i], err = pgrow.EncodeInputs(j); err != nil {
				return err
			}
		}
	}
	w.Queue(`
		INSERT INTO jobs (`+pgrow.JobColumns+`)
		SELECT * FROM unnest($1::text[], $2::text[], $3::integer[], $4::bigint[], $5::timestamptz[], $6::text[], $7::timestamptz[],
			$8::text[], $9::bigint[], $10::bigint[], $11::text[], $12::bigint[], $13::bigint[], $14::timestamptz[],
			$15::timestamptz[], $16::timestamptz[], $17::bytea[], $18::bytea[], $19::text[]::json[])
		ON CONFLICT (id) DO UPDATE SET
			state = excluded.state, since = excluded.since, size_group = excluded.size_group, attempt = excluded.attempt,
			failures = excluded.failures, token = excluded.token, lease_seconds = excluded.lease_seconds,
			rows_done = excluded.rows_done, expires_at = excluded.expires_at, stalls_at = excluded.stalls_at,
			retry_at = excluded.retry_at, attempts = excluded.attempts`,
		pgrow.Column(jobs, func(j job) string { return j.ID }),
		pgrow.Column(jobs, func(j job) string { return string(j.Partition) }),
		pgrow.Column(jobs, func(j job) int { return j.Kind.Rank() }),
		pgrow.Column(jobs, func(j job) int64 { return j.Weight }),
		pgrow.Column(jobs, func(j job) time.Time { return j.CreatedAt }),
		pgrow.Column(jobs, func(j job) string { return string(j.State) }),
		pgrow.Column(jobs, func(j job) time.Time { return j.Since }),
		pgrow.Column(jobs, func(j job) string { return j.Group }),
		pgrow.Column(jobs, func(j job) int64 { return j.Attempt }),
		pgrow.Column(jobs, func(j job) int64 { return j.Failures }),
		pgrow.Column(jobs, func(j job) string { return j.Token }),
		pgrow.Column(jobs, func(j job) int64 { return int64(j.LeaseSeconds) }),
		pgrow.Column(jobs, func(j job) int64 { return j.RowsDone }),
		pgrow.Column(jobs, func(j job) pgrow.Timestamp { return pgrow.NullTime(j.ExpiresAt) }),
		pgrow.Column(jobs, func(j job) pgrow.Timestamp { return pgrow.NullTime(j.StallsAt) }),
		pgrow.Column(jobs, func(j job) pgrow.Timestamp { return pgrow.NullTime(j.RetryAt) }),
		attempts, inputs, erasing)
	return nil
}

// NextJobs loads the most urgent queued jobs of a group, in order.
func (tx *Tx) NextJobs(ctx context.Context, group string, limit int) ([]*compaction.Job, error) {
	if err := tx.allowPauseFor(ctx, int64(limit)*tx.state.Compaction.MaxFiles); err != nil {
		return nil, err
	}
	jobs, err := pgpool.Collect(ctx, "loading jobs", tx.conn, pgrow.ScanJob, `
		SELECT `+pgrow.JobColumns+` FROM jobs WHERE state = 'queued' AND left(id, 12) || size_group = $1 ORDER BY rank, weight DESC, id LIMIT $2`,
		tx.state.ID+group, limit)
	if err != nil {
		return nil, err
	}
	for i, job := range jobs {
		jobs[i] = tx.state.LoadJob(job)
	}
	return jobs, tx.loadReferredPartitions(ctx)
}
