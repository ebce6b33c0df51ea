package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/internal/model/compaction"
	"github.com/weir/weir/internal/model/page"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/storage/postgres/pgpool"
	"github.com/weir/weir/storage/postgres/pgrow"
)

// Job reads one job.
func (db *DB) Job(ctx context.Context, id string) (*compaction.Job, error) {
	jobs, err := pgpool.Collect(ctx, "reading a job", db.pool, pgrow.ScanJob, `SELECT `+pgrow.JobColumns+` FROM jobs WHERE id = $1`, id)
	if err != nil {
		return nil, err
	}
	if len(jobs) == 0 {
		return nil, compaction.NoJob(id)
	}
	return jobs[0], nil
}

// Jobs lists a table's jobs, newest first. An empty state stands for all.
func (db *DB) Jobs(ctx context.Context, tableID string, state compaction.JobState, r page.Range) (page.Of[*compaction.Job], error) {
	before := pgrow.PrefixEnd(tableID)
	if r.After != "" {
		before = min(before, r.After)
	}
	return pgrow.ReadPage(ctx, "listing jobs", db.pool, r.Limit, pgrow.ScanJob, `
		SELECT `+pgrow.JobColumns+` FROM jobs WHERE id > $1 AND id < $2 AND $3 IN ('', state) ORDER BY id DESC LIMIT $4`,
		tableID, before, string(state), r.Limit+1)
}

// DueJobs returns leased and parked jobs whose time has come. Only the leased have a token.
func (db *DB) DueJobs(ctx context.Context, limit int) ([]compaction.JobRef, error) {
	return pgpool.Collect(ctx, "finding due jobs", db.pool, pgx.RowToStructByPos[compaction.JobRef], `
		SELECT id, token FROM jobs
		WHERE state IN ('leased', 'parked') AND least(expires_at, stalls_at, retry_at) <= now()
			AND (SELECT deleted_at IS NULL FROM tables WHERE tables.id = left(jobs.id, 12))
		ORDER BY least(expires_at, stalls_at, retry_at) LIMIT $1`, limit)
}

// Heartbeat renews a lease and returns its new end, or zero if the token is not the running attempt's. rowsDone, if
// given for the first time or greater than before, also moves the job's StallsAt.
func (db *DB) Heartbeat(ctx context.Context, ref compaction.JobRef, rowsDone *int64, stall table.Seconds) (time.Time, error) {
	ends, err := pgpool.Collect(ctx, "renewing a lease", db.pool, pgx.RowTo[time.Time], `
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
