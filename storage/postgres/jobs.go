package postgres

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/internal/core/page"
	"github.com/weir/weir/internal/core/table"
)

const (
	jobColumns = `id, partition, rank, weight, created_at, state, since, size_group, attempt, failures, token,
		lease_seconds, rows_done, expires_at, stalls_at, retry_at, attempts, inputs`
	lockJobs = `SELECT ` + jobColumns + ` FROM jobs WHERE id = ANY($1) FOR UPDATE`
)

func scanJob(row pgx.CollectableRow) (*table.Job, error) {
	var j table.Job
	var rank int
	var attempts, inputs []byte
	err := row.Scan(&j.ID, &j.Partition, &rank, &j.Weight, timeOrZero{&j.CreatedAt}, &j.State, timeOrZero{&j.Since}, &j.Group,
		&j.Attempt, &j.Failures, &j.Token, &j.LeaseSeconds, &j.RowsDone,
		timeOrZero{&j.ExpiresAt}, timeOrZero{&j.StallsAt}, timeOrZero{&j.RetryAt}, &attempts, &inputs)
	if err != nil {
		return nil, err
	}
	j.Kind = table.Kinds[rank]
	return &j, errors.Join(json.Unmarshal(attempts, &j.Attempts), json.Unmarshal(inputs, &j.Inputs))
}

func (w writes) saveJobs() (err error) {
	type job = *table.Job
	var jobs []job
	isNew := map[string]table.Kind{}
	for _, s := range w.states {
		jobs = slices.AppendSeq(jobs, maps.Values(s.Changes.Jobs))
		maps.Copy(isNew, s.Changes.NewJobs)
	}
	if len(jobs) == 0 {
		return nil
	}
	attempts := make([][]byte, len(jobs))
	inputs := make([][]byte, len(jobs))
	for i, j := range jobs {
		if attempts[i], err = json.Marshal(j.Attempts); err != nil {
			return err
		}
		// Inputs never change, so only a new job sends them.
		inputs[i] = []byte{}
		if isNew[j.ID] != "" {
			if inputs[i], err = json.Marshal(j.Inputs); err != nil {
				return err
			}
		}
	}
	w.Queue(`
		INSERT INTO jobs (`+jobColumns+`)
		SELECT * FROM unnest($1::text[], $2::text[], $3::integer[], $4::bigint[], $5::timestamptz[], $6::text[], $7::timestamptz[],
			$8::text[], $9::bigint[], $10::bigint[], $11::text[], $12::bigint[], $13::bigint[], $14::timestamptz[],
			$15::timestamptz[], $16::timestamptz[], $17::bytea[], $18::bytea[])
		ON CONFLICT (id) DO UPDATE SET
			state = excluded.state, since = excluded.since, size_group = excluded.size_group, attempt = excluded.attempt,
			failures = excluded.failures, token = excluded.token, lease_seconds = excluded.lease_seconds,
			rows_done = excluded.rows_done, expires_at = excluded.expires_at, stalls_at = excluded.stalls_at,
			retry_at = excluded.retry_at, attempts = excluded.attempts`,
		column(jobs, func(j job) string { return j.ID }),
		column(jobs, func(j job) string { return string(j.Partition) }),
		column(jobs, func(j job) int { return j.Kind.Rank() }),
		column(jobs, func(j job) int64 { return j.Weight }),
		column(jobs, func(j job) time.Time { return j.CreatedAt }),
		column(jobs, func(j job) string { return string(j.State) }),
		column(jobs, func(j job) time.Time { return j.Since }),
		column(jobs, func(j job) string { return j.Group }),
		column(jobs, func(j job) int64 { return j.Attempt }),
		column(jobs, func(j job) int64 { return j.Failures }),
		column(jobs, func(j job) string { return j.Token }),
		column(jobs, func(j job) int64 { return int64(j.LeaseSeconds) }),
		column(jobs, func(j job) int64 { return j.RowsDone }),
		column(jobs, func(j job) timestamp { return nullTime(j.ExpiresAt) }),
		column(jobs, func(j job) timestamp { return nullTime(j.StallsAt) }),
		column(jobs, func(j job) timestamp { return nullTime(j.RetryAt) }),
		attempts, inputs)
	return nil
}

// NextJobs loads the most urgent queued jobs of a group, in order.
func (tx *Tx) NextJobs(ctx context.Context, group string, limit int) ([]*table.Job, error) {
	if err := tx.allowPauseFor(ctx, int64(limit)*tx.state.Compaction.MaxFiles); err != nil {
		return nil, err
	}
	jobs, err := collect(ctx, "loading jobs", tx.conn, scanJob, `
		SELECT `+jobColumns+` FROM jobs WHERE state = 'queued' AND left(id, 12) || size_group = $1 ORDER BY rank, weight DESC, id LIMIT $2`,
		tx.state.ID+group, limit)
	if err != nil {
		return nil, err
	}
	for i, job := range jobs {
		jobs[i] = tx.state.LoadJob(job)
	}
	return jobs, tx.loadTalliesReferred(ctx)
}

// Job reads one job.
func (db *DB) Job(ctx context.Context, id string) (*table.Job, error) {
	jobs, err := collect(ctx, "reading a job", db.pool, scanJob, `SELECT `+jobColumns+` FROM jobs WHERE id = $1`, id)
	if err != nil {
		return nil, err
	}
	if len(jobs) == 0 {
		return nil, table.NoJob(id)
	}
	return jobs[0], nil
}

// Jobs lists a table's jobs, newest first. An empty state stands for all.
func (db *DB) Jobs(ctx context.Context, tableID string, state table.JobState, r page.Range) (page.Of[*table.Job], error) {
	before := prefixEnd(tableID)
	if r.After != "" {
		before = min(before, r.After)
	}
	return readPage(ctx, "listing jobs", db.pool, r.Limit, scanJob, `
		SELECT `+jobColumns+` FROM jobs WHERE id > $1 AND id < $2 AND $3 IN ('', state) ORDER BY id DESC LIMIT $4`,
		tableID, before, string(state), r.Limit+1)
}

// DueJobs returns leased and parked jobs whose time has come. Only the leased have a token.
func (db *DB) DueJobs(ctx context.Context, limit int) ([]table.JobRef, error) {
	return collect(ctx, "finding due jobs", db.pool, pgx.RowToStructByPos[table.JobRef], `
		SELECT id, token FROM jobs
		WHERE state IN ('leased', 'parked') AND least(expires_at, stalls_at, retry_at) <= now()
			AND (SELECT deleted_at IS NULL FROM tables WHERE tables.id = left(jobs.id, 12))
		ORDER BY least(expires_at, stalls_at, retry_at) LIMIT $1`, limit)
}

// Heartbeat renews a lease and returns its new end, or zero if the token is not the running attempt's. rowsDone, if
// given for the first time or greater than before, also moves the job's StallsAt.
func (db *DB) Heartbeat(ctx context.Context, ref table.JobRef, rowsDone *int64, stall table.Seconds) (time.Time, error) {
	ends, err := collect(ctx, "renewing a lease", db.pool, pgx.RowTo[time.Time], `
		UPDATE jobs SET
			expires_at = now() + make_interval(secs => lease_seconds),
			stalls_at = CASE WHEN $3::bigint > rows_done OR ($3 IS NOT NULL AND stalls_at IS NULL)
				THEN now() + make_interval(secs => $4::bigint) ELSE stalls_at END,
			rows_done = greatest(rows_done, $3)
		WHERE id = $1 AND token = $2 AND token <> '' RETURNING expires_at`, ref.ID, ref.Token, rowsDone, int64(stall))
	if len(ends) == 0 {
		return time.Time{}, err
	}
	return ends[0].UTC(), nil
}
