package postgres

import (
	"context"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
)

// Level numbers the set of stored formats that this release understands. Every session declares it, and Postgres
// refuses changes from a session whose level is below the installation's.
const Level = 2

func nameLevel(ctx context.Context, conn *pgx.Conn) error {
	_, err := conn.Exec(ctx, `SET weir.level = `+strconv.Itoa(Level))
	return err
}

// Levels is what ReportLevel returns.
type Levels struct {
	// Installed is the level whose formats may be written.
	Installed int
	// OlderSeenAt is when a replica below Level was last seen running, or zero if none ever was.
	OlderSeenAt time.Time
}

const olderSeenAt = `(SELECT max(seen_at) FROM running_levels WHERE level < $1)`

// ReportLevel records that a replica of this release is running.
func (db *DB) ReportLevel(ctx context.Context) (levels Levels, err error) {
	err = db.pool.QueryRow(ctx, `
		WITH seen AS (INSERT INTO running_levels VALUES ($1, now()) ON CONFLICT (level) DO UPDATE SET seen_at = excluded.seen_at)
		SELECT level, `+olderSeenAt+` FROM installation WHERE only_row`, Level).Scan(&levels.Installed, timeOrZero{&levels.OlderSeenAt})
	return levels, explain("reporting the level", err)
}

// RaiseLevel raises the installation to Level, which shuts out older replicas. It does nothing if one of those has been
// seen running since seen was read.
func (db *DB) RaiseLevel(ctx context.Context, seen Levels) (raised bool, err error) {
	rows, err := db.exec(ctx, "raising the level", `UPDATE installation SET level = $1 WHERE only_row AND level <= $1 AND `+olderSeenAt+` IS NOT DISTINCT FROM $2`,
		Level, nullTime(seen.OlderSeenAt))
	return rows == 1, err
}
