// Package postgres keeps the state that decides everything: head rows, the log, verdicts, files and jobs. It reads them and
// cleans them up. Changes under a head row are in package pgtx.
//
// The lock order is a table's head row, then its jobs or a stage. A heartbeat locks one job without the head, and a change
// to a stage locks that stage, but neither locks anything more.
package postgres

import (
	"context"

	"github.com/weir/weir/storage/postgres/pgpool"
	"github.com/weir/weir/storage/postgres/pgtx"
)

// DB is Weir's database.
type DB struct{ pool *pgpool.Pool }

// Open makes a pool of connections. It connects on first use.
func Open(ctx context.Context, url string) (*DB, error) {
	pool, err := pgpool.New(ctx, url)
	return &DB{pool: pool}, err
}

// Migrate brings the schema up to date.
func (db *DB) Migrate() error { return db.pool.Migrate() }

// Ready checks that Postgres answers, and that it takes this release's changes.
func (db *DB) Ready(ctx context.Context) error { return db.pool.Ready(ctx) }

// Risks lists the ways in which Postgres's settings could lose commits.
func (db *DB) Risks(ctx context.Context) ([]string, error) { return db.pool.Risks(ctx) }

// HeadRows is the way to change tables.
func (db *DB) HeadRows() pgtx.HeadRows { return pgtx.HeadRows{Pool: db.pool} }

// Close ends all connections.
func (db *DB) Close() { db.pool.Close() }

// Ping checks that Postgres answers.
func (db *DB) Ping(ctx context.Context) error { return pgpool.Explain("pinging", db.pool.Ping(ctx)) }

// Installation returns the id that tells this database's queues from others in a shared Redis.
func (db *DB) Installation(ctx context.Context) (id string, err error) {
	err = db.pool.QueryRow(ctx, `SELECT id FROM installation WHERE only_row`).Scan(&id)
	return id, pgpool.Explain("reading the installation's id", err)
}

func (db *DB) exec(ctx context.Context, doing string, sql string, args ...any) (int64, error) {
	tag, err := db.pool.Exec(ctx, sql, args...)
	return tag.RowsAffected(), pgpool.Explain(doing, err)
}
