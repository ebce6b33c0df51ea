package postgres

import (
	"context"
	"strconv"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/internal/core/fault"
)

// Level numbers this release's stored formats. Every session declares it, and Postgres refuses the changes of a session
// whose level is below the one that the last migration requires.
const Level = 3

var errOutdated = fault.Errorf(fault.Unavailable, "a newer release of Weir has taken over this database: replace this replica")

func declareLevel(ctx context.Context, conn *pgx.Conn) error {
	_, err := conn.Exec(ctx, `SET weir.level = `+strconv.Itoa(Level))
	return err
}

// Ready checks that Postgres answers, and that it takes this release's changes.
func (db *DB) Ready(ctx context.Context) error {
	var required int
	err := db.pool.QueryRow(ctx, `SELECT required_level()`).Scan(&required)
	if required > Level {
		return errOutdated
	}
	return explain("reading the required level", err)
}
