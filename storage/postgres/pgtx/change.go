// Package pgtx changes a table while it holds the table's head row.
//
// The SQL here holds no rules. Change loads a tablestate.State, the caller decides, and Change saves the result with a fixed
// number of set-wise statements.
package pgtx

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/weir/weir/internal/rules/tablestate"
	"github.com/weir/weir/storage/postgres/pgpool"
	"github.com/weir/weir/storage/postgres/pgrow"
)

// HeadRows changes tables while it holds their head rows.
type HeadRows struct{ Pool *pgpool.Pool }

// Tx is one change to a table, made while holding its head row.
//
// Its methods load more rows into State, or do what is too large to do row by row. A method that cannot see what has
// been done to State so far refuses with errStaleRows.
type Tx struct {
	state *tablestate.State
	conn  *pgxpool.Conn
	// writes are sent with the save, before the state's own.
	writes pgx.Batch
}

// State is what the caller decides on. It is saved when the change ends.
func (tx *Tx) State() *tablestate.State { return tx.state }

var errStaleRows = errors.New("the stored rows are behind the change that reads them")

// Change locks a table's head row, loads what need names, lets decide change the state, and saves it. If the error is
// fault.Unavailable, the change may have been saved all the same.
func (h HeadRows) Change(ctx context.Context, tableID string, need tablestate.Need, decide func(*Tx) error) (*tablestate.State, error) {
	tx := &Tx{}
	err := h.Pool.WithChange(ctx, func(conn *pgxpool.Conn) error {
		tx.conn = conn
		var begin pgx.Batch
		begin.Queue(`BEGIN`)
		begin.Queue(`
			SELECT *, clock_timestamp()
			FROM (SELECT `+pgrow.TableColumns+` FROM tables WHERE id = $1 AND deleted_at IS NULL FOR UPDATE) head`, tableID,
		).QueryRow(func(row pgx.Row) error {
			var now time.Time
			t, err := pgrow.ScanTableAnd(row, &now)
			if err == nil {
				tx.state = tablestate.New(t, now.UTC())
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

// AllowPause lets the change be idle between statements for longer than the session's timeout, which is there to free
// the locks of a frozen replica.
func (tx *Tx) AllowPause(ctx context.Context, pause time.Duration) error {
	_, err := tx.conn.Exec(ctx, `SELECT set_config('idle_in_transaction_session_timeout', $1, true)`, fmt.Sprint(pause.Milliseconds()))
	return pgpool.Explain("allowing a longer pause", err)
}

func (tx *Tx) send(ctx context.Context, doing string, batch *pgx.Batch) error {
	if batch.Len() == 0 {
		return nil
	}
	return pgpool.Explain(doing, tx.conn.SendBatch(ctx, batch).Close())
}
