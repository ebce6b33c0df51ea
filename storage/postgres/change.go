package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/weir/weir/internal/core/table"
)

// Tx is one change to a table, made while holding its head row.
//
// Its methods load more rows into State, or do what is too large to do row by row. A method that cannot see what has
// been done to State so far refuses with errStaleRows.
type Tx struct {
	state *table.State
	conn  *pgxpool.Conn
	// writes are sent with the save, before the state's own.
	writes pgx.Batch
}

// State is what the caller decides on. It is saved when the change ends.
func (tx *Tx) State() *table.State { return tx.state }

var errStaleRows = errors.New("the stored rows are behind the change that reads them")

// Change locks a table's head row, loads what need names, lets decide change the state, and saves it. If the error is
// fault.Unavailable, the change may have been saved all the same.
func (db *DB) Change(ctx context.Context, tableID string, need table.Need, decide func(*Tx) error) (*table.State, error) {
	tx := &Tx{}
	err := db.withChange(ctx, func(conn *pgxpool.Conn) error {
		tx.conn = conn
		var begin pgx.Batch
		begin.Queue(`BEGIN`)
		begin.Queue(`
			SELECT *, clock_timestamp()
			FROM (SELECT `+tableColumns+` FROM tables WHERE id = $1 AND deleted_at IS NULL FOR UPDATE) head`, tableID,
		).QueryRow(func(row pgx.Row) error {
			var now time.Time
			t, err := scanTableAnd(row, &now)
			if err == nil {
				tx.state = table.NewState(t, now.UTC())
				tx.state.MakeRoom(need)
			}
			return err
		})
		if err := tx.load(ctx, &begin, tableID, need); err != nil {
			return err
		}
		if err := decide(tx); err != nil {
			return err
		}
		return tx.save(ctx)
	})
	if err != nil {
		return nil, err
	}
	return tx.state, nil
}

// withChange gives work a watched connection, and undoes what it has not committed.
func (db *DB) withChange(ctx context.Context, work func(*pgxpool.Conn) error) error {
	conn, err := db.pool.Acquire(ctx)
	if err != nil {
		return explain("beginning a change", err)
	}
	stopWatching := db.watch(ctx, conn.Conn())
	defer func() {
		// Should this fail too, Release closes the connection, which also ends the transaction.
		if conn.Conn().PgConn().TxStatus() != 'I' {
			_, _ = conn.Exec(ctx, `ROLLBACK`)
		}
		stopWatching()
		conn.Release()
	}()
	return work(conn)
}

// AllowPause lets the change be idle between statements for longer than the session's timeout, which is there to free
// the locks of a frozen replica.
func (tx *Tx) AllowPause(ctx context.Context, pause time.Duration) error {
	_, err := tx.conn.Exec(ctx, `SELECT set_config('idle_in_transaction_session_timeout', $1, true)`, fmt.Sprint(pause.Milliseconds()))
	return explain("allowing a longer pause", err)
}

func (tx *Tx) send(ctx context.Context, doing string, batch *pgx.Batch) error {
	if batch.Len() == 0 {
		return nil
	}
	return explain(doing, tx.conn.SendBatch(ctx, batch).Close())
}

// queueByKeys queues a query, unless its list of keys is empty, and calls scan for every row.
func queueByKeys(batch *pgx.Batch, sql string, keys []string, scan func(pgx.CollectableRow) error) {
	if len(keys) == 0 {
		return
	}
	// Postgres sorts them before it searches an index, and takes far longer to if they are out of order.
	batch.Queue(sql, slices.Sorted(slices.Values(keys))).Query(func(rows pgx.Rows) error {
		for rows.Next() {
			if err := scan(rows); err != nil {
				return err
			}
		}
		return rows.Err()
	})
}
