package pgpool

import (
	"context"
	"strconv"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/internal/model/fault"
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
func (p *Pool) Ready(ctx context.Context) error {
	var required int
	err := p.QueryRow(ctx, `SELECT required_level()`).Scan(&required)
	if required > Level {
		return errOutdated
	}
	return Explain("reading the required level", err)
}
