// Package postgres keeps the state that decides everything: head rows, the log, verdicts, files and jobs. It is not
// offered to other programs.
//
// The SQL here holds no rules. Change loads a table.State, the caller decides, and Change saves the result with a
// fixed number of set-wise statements. The lock order is a table's head row, then its jobs or a stage; a heartbeat locks one
// job without the head, and a change to a stage locks that stage, but neither locks anything more.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/semaphore"

	"github.com/weir/weir/internal/core/fault"
	"github.com/weir/weir/internal/core/table"
)

// defaultConnections is how many a replica may open, that of watch included.
const defaultConnections = 20

// lockNotAvailable is the code with which a lock_timeout ends a statement.
const lockNotAvailable = "55P03"

// sessionSettings keep plans on their indexes whatever the statistics say, and free the locks of a frozen replica.
const sessionSettings = `
	SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off; SET plan_cache_mode = force_generic_plan;
	SET default_transaction_isolation = 'read committed'; SET max_parallel_workers_per_gather = 0;
	SET idle_in_transaction_session_timeout = '3s'; SET tcp_user_timeout = '10s'`

// DB is a pool of connections to Weir's database.
type DB struct {
	pool *pgxpool.Pool
	// checking is held by the one watch that has a connection of its own.
	checking *semaphore.Weighted
}

// Open makes a pool. It connects on first use.
func Open(ctx context.Context, url string) (*DB, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		// The library's message may quote the URL, password and all.
		return nil, errors.New("the Postgres URL is not valid; it should look like postgres://user:password@host:5432/database")
	}
	if !strings.Contains(url, "pool_max_conns") {
		config.MaxConns = defaultConnections
	}
	// One is left for watch, unless the pool has none to spare.
	if config.MaxConns > 2 {
		config.MaxConns--
		config.MinConns = min(config.MinConns, config.MaxConns)
	}
	config.ConnConfig.OnNotice = noteCancelledWait
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = 3 * time.Second
	}
	if config.PingTimeout == 0 {
		config.PingTimeout = watchInterval / 2
	}
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		useFastArrays(conn.TypeMap())
		if _, err := conn.Exec(ctx, sessionSettings+";"+durableSettings); err != nil {
			return err
		}
		if err := declareLevel(ctx, conn); err != nil {
			return err
		}
		return noteBackend(ctx, conn)
	}
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, fmt.Errorf("making the pool of Postgres connections: %w", err)
	}
	return &DB{pool: pool, checking: semaphore.NewWeighted(1)}, nil
}

// Close ends all connections.
func (db *DB) Close() { db.pool.Close() }

// Ping checks that Postgres answers.
func (db *DB) Ping(ctx context.Context) error { return explain("pinging", db.pool.Ping(ctx)) }

// Installation returns the id that tells this database's queues from others in a shared Redis.
func (db *DB) Installation(ctx context.Context) (id string, err error) {
	err = db.pool.QueryRow(ctx, `SELECT id FROM installation WHERE only_row`).Scan(&id)
	return id, explain("reading the installation's id", err)
}

// explain adds what was being done to an error. Data that Postgres will never accept gives fault.ErrPoison. Any other
// failure may be temporary, and gives fault.Unavailable.
func explain(doing string, err error) error {
	_, explained := errors.AsType[*fault.Error](err)
	if err == nil || explained || errors.Is(err, fault.ErrPoison) {
		return err
	}
	refusal, refused := errors.AsType[*pgconn.PgError](err)
	// The classes are bad data, a broken constraint and a limit of the server.
	if refused && slices.Contains([]string{"22", "23", "54"}, refusal.Code[:2]) {
		return fmt.Errorf("%s: %w: %s", doing, fault.ErrPoison, refusal.Message)
	}
	return fault.Outage("Postgres", fmt.Errorf("%s: %w", doing, err))
}

// querier is a pool, a connection or a transaction.
type querier interface {
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
}

// collect runs a query and scans all its rows.
func collect[T any](ctx context.Context, doing string, q querier, scan pgx.RowToFunc[T], sql string, args ...any) ([]T, error) {
	rows, _ := q.Query(ctx, sql, args...) // the rows report the error
	items, err := pgx.CollectRows(rows, scan)
	return items, explain(doing, err)
}

func (db *DB) exec(ctx context.Context, doing string, sql string, args ...any) (int64, error) {
	tag, err := db.pool.Exec(ctx, sql, args...)
	return tag.RowsAffected(), explain(doing, err)
}

// keys puts a table's id before each name.
func keys[T ~string](tableID string, names []T) []string {
	keys := make([]string, len(names))
	for i, name := range names {
		keys[i] = tableID + string(name)
	}
	return keys
}

// keysOrNull is keys for a filter in which nil stands for all.
func keysOrNull[T ~string](tableID string, names []T) []string {
	if names == nil {
		return nil
	}
	return keys(tableID, names)
}

// trimTableID takes the table's id off a key.
func trimTableID(key string) string { return key[table.IDLength:] }

// prefixEnd is the first key after all that start with prefix, which itself starts with a table's id.
func prefixEnd(prefix string) string {
	last, size := utf8.DecodeLastRuneInString(prefix)
	rest := prefix[:len(prefix)-size]
	if last == utf8.MaxRune {
		return prefixEnd(rest)
	}
	next := last + 1
	for !utf8.ValidRune(next) {
		next++
	}
	return rest + string(next)
}

type timestamp = pgtype.Timestamptz

// nullTime stores the zero time as NULL.
func nullTime(t time.Time) timestamp { return timestamp{Time: t, Valid: !t.IsZero()} }

// timeOrZero scans NULL as the zero time.
type timeOrZero struct{ into *time.Time }

func (t timeOrZero) ScanTimestamptz(value timestamp) error {
	*t.into = value.Time.UTC()
	return nil
}

// column makes one array for a set-wise statement.
func column[Row, Value any](rows []Row, value func(Row) Value) []Value {
	values := make([]Value, len(rows))
	for i, row := range rows {
		values[i] = value(row)
	}
	return values
}
