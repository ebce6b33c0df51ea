package pgtx

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/rules/tablestate"
)

// ChangeNew is Change inside the transaction that has inserted the table, which so has no other rows to load.
func ChangeNew(ctx context.Context, tx pgx.Tx, t *table.Table, decide func(*tablestate.State) error) (*table.Table, error) {
	var now time.Time
	if err := tx.QueryRow(ctx, `SELECT clock_timestamp()`).Scan(&now); err != nil {
		return nil, err
	}
	state := tablestate.New(t, now.UTC())
	if err := decide(state); err != nil {
		return nil, err
	}
	w := writes{new(pgx.Batch), []*tablestate.State{state}}
	if err := w.queueAll(); err != nil {
		return nil, err
	}
	return state.Table, tx.SendBatch(ctx, w.Batch).Close()
}
