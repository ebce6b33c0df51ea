package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/storage/postgres/pgpool"
)

// ClockSteppedBack records the time, and reports whether the clock has shown a clearly later one before. A short
// step can fall between two calls, so a lease that is longer than any that is given counts as well.
func (db *DB) ClockSteppedBack(ctx context.Context) (stepped bool, err error) {
	err = db.pool.QueryRow(ctx, `
		INSERT INTO clock VALUES (true, now()) ON CONFLICT (only_row) DO UPDATE SET latest = greatest(clock.latest, now())
		RETURNING latest > clock_timestamp() + interval '5 seconds'
			OR EXISTS (SELECT FROM cleaner WHERE only_row AND until > clock_timestamp() + interval '30 seconds')
			OR EXISTS (SELECT FROM publications WHERE table_id > '' AND holder <> '' AND held_until > clock_timestamp() + interval '30 seconds')
			OR EXISTS (SELECT FROM erasures WHERE due_at > clock_timestamp() + interval '30 seconds' AND state = 'running')
			OR EXISTS (
				SELECT FROM jobs WHERE state = 'leased' AND least(expires_at, stalls_at, retry_at) > now()
				AND expires_at > clock_timestamp() + make_interval(secs => lease_seconds + 5))`).Scan(&stepped)
	return stepped, pgpool.Explain("checking the clock", err)
}

// PullBackDeadlines brings forward the times that were set while the clock was ahead, and ends the step.
func (db *DB) PullBackDeadlines(ctx context.Context) error {
	var batch pgx.Batch
	batch.Queue(`UPDATE cleaner SET until = now() WHERE only_row AND until > now()`)
	batch.Queue(`UPDATE publications SET held_until = now() WHERE table_id > '' AND held_until > now()`)
	batch.Queue(`UPDATE erasures SET due_at = now() WHERE due_at > now()`)
	batch.Queue(`UPDATE partitions SET plan_at = now() WHERE plan_at > now()`)
	// The next report of progress sets stalls_at again.
	batch.Queue(`
		UPDATE jobs SET expires_at = least(expires_at, now() + make_interval(secs => lease_seconds)), stalls_at = NULL
		WHERE state = 'leased'`)
	batch.Queue(`UPDATE jobs SET retry_at = now() WHERE state = 'parked' AND since > now()`)
	batch.Queue(`UPDATE clock SET latest = now() WHERE only_row`)
	return pgpool.Explain("pulling back deadlines", db.pool.SendBatch(ctx, &batch).Close())
}
