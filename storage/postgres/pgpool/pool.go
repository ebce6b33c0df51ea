// Package pgpool keeps the connections to Postgres: it sets them up, watches them, commits durably, and migrates.
package pgpool

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/semaphore"

	"github.com/weir/weir/internal/model/fault"
)

// defaultConnections is how many a replica may open, that of watch included.
const defaultConnections = 20

// LockNotAvailable is the code with which a lock_timeout ends a statement.
const LockNotAvailable = "55P03"

// sessionSettings keep plans on their indexes whatever the statistics say, and free the locks of a frozen replica.
const sessionSettings = `
	SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off; SET plan_cache_mode = force_generic_plan;
	SET default_transaction_isolation = 'read committed'; SET max_parallel_workers_per_gather = 0;
	SET idle_in_transaction_session_timeout = '3s'; SET tcp_user_timeout = '10s'`

// Pool holds a replica's connections.
type Pool struct {
	*pgxpool.Pool
	// checking is held by the one watch that has a connection of its own.
	checking *semaphore.Weighted
}

// New makes a pool. It connects on first use.
func New(ctx context.Context, url string) (*Pool, error) {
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
	return &Pool{Pool: pool, checking: semaphore.NewWeighted(1)}, nil
}

// Explain adds what was being done to an error. Data that Postgres will never accept gives fault.ErrPoison. Any other
// failure may be temporary, and gives fault.Unavailable.
func Explain(doing string, err error) error {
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

// Querier is a pool, a connection or a transaction.
type Querier interface {
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
}

// Collect runs a query and scans all its rows.
func Collect[T any](ctx context.Context, doing string, q Querier, scan pgx.RowToFunc[T], sql string, args ...any) ([]T, error) {
	rows, _ := q.Query(ctx, sql, args...) // the rows report the error
	items, err := pgx.CollectRows(rows, scan)
	return items, Explain(doing, err)
}
