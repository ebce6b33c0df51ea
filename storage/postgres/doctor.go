package postgres

import (
	"cmp"
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/weir/weir/storage/postgres/pgpool"
)

// Facts are what Weir assumes of a Postgres server.
type Facts struct {
	Version                      int
	MayCreate, Standby, Vacuumed bool
	Now                          time.Time
}

// Facts needs no table of Weir's.
func (db *DB) Facts(ctx context.Context) (f Facts, err error) {
	err = db.pool.QueryRow(ctx, `
		SELECT current_setting('server_version_num')::int / 10000, coalesce(has_schema_privilege(current_schema(), 'CREATE'), false),
			pg_is_in_recovery(), current_setting('autovacuum')::bool, now()`).Scan(&f.Version, &f.MayCreate, &f.Standby, &f.Vacuumed, &f.Now)
	return f, pgpool.Explain("reading its settings", err)
}

// KeepsSessions reports whether a connection keeps its backend while another is in a transaction, as it does not behind a pooler in transaction mode.
func (db *DB) KeepsSessions(ctx context.Context) (bool, error) {
	var before, other, after int
	backend := func(q pgpool.Querier, into *int) error {
		pids, err := pgpool.Collect(ctx, "finding its backend", q, pgx.RowTo[int], `SELECT pg_backend_pid()`, pgx.QueryExecModeSimpleProtocol)
		if err == nil {
			*into = pids[0]
		}
		return err
	}
	err := db.pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
		if err := backend(conn, &before); err != nil {
			return err
		}
		return pgx.BeginFunc(ctx, db.pool, func(tx pgx.Tx) error { return cmp.Or(backend(tx, &other), backend(conn, &after)) })
	})
	return before == after && other != before, pgpool.Explain("trying two sessions", err)
}
