package pgtx

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/rules/tablestate"
	"github.com/weir/weir/storage/postgres/pgpool"
	"github.com/weir/weir/storage/postgres/pgrow"
)

type member = tablestate.GroupMember[*Tx]

// ChangeTogether is Change for several tables in one transaction, with the statements of one. It leaves out those whose head
// rows are busy. admit is told the generation of the shared fence, which stays until the transaction has ended.
func (h HeadRows) ChangeTogether(ctx context.Context, members []*member, admit func(generation int64)) error {
	return h.Pool.WithChange(ctx, func(conn *pgxpool.Conn) error {
		txs := map[string]*Tx{}
		var begin pgx.Batch
		begin.Queue(`BEGIN`)
		if admit != nil {
			begin.Queue(pgrow.HoldSharedFence)
			begin.Queue(pgrow.ReadSharedFence).QueryRow(func(row pgx.Row) error {
				var generation int64
				err := row.Scan(&generation)
				admit(generation)
				return err
			})
		}
		queueHeads(&begin, members, func(state *tablestate.State) { txs[state.ID] = &Tx{state: state, conn: conn} })
		var wanted wantedRows
		for _, m := range members {
			wanted.add(m.Table.ID, m.Need)
		}
		wanted.queue(&begin, func(tableID string) *tablestate.State {
			if txs[tableID] == nil {
				return nil
			}
			return txs[tableID].state
		})
		if err := conn.SendBatch(ctx, &begin).Close(); err != nil {
			return pgpool.Explain("loading changes", err)
		}
		var decided []*member
		var w writes
		for _, m := range members {
			tx := txs[m.Table.ID]
			if tx != nil && tx.loadReferredPartitions(ctx) == nil && m.Decide(tx) == nil && !tx.needsOwnStatements() {
				decided = append(decided, m)
				w.states = append(w.states, tx.state)
			}
		}
		w.Batch = new(pgx.Batch)
		if err := w.queueAll(); err != nil {
			return err
		}
		if err := commit(ctx, conn, w.Batch); err != nil {
			return err
		}
		for i, m := range decided {
			m.Saved = w.states[i]
		}
		return nil
	})
}

// needsOwnStatements reports whether the change has work that saving its state would not do.
func (tx *Tx) needsOwnStatements() bool { return tx.writes.Len() > 0 || tx.hasUnfinishedRemovals() }

// queueHeads locks the head rows that are free, in order.
func queueHeads(batch *pgx.Batch, members []*member, locked func(*tablestate.State)) {
	known := map[string]*table.Table{}
	revisions := make([]int64, len(members))
	for i, m := range members {
		known[m.Table.ID] = m.Table
		revisions[i] = m.Table.Revision
	}
	var tables []*table.Table
	batch.Queue(`
		SELECT `+pgrow.PlainColumns+`, CASE WHEN stale THEN settings END, CASE WHEN stale THEN head END
		FROM (SELECT *, revision IS DISTINCT FROM ($2::bigint[])[array_position($1::text[], id)] AS stale
			FROM tables WHERE id = ANY($1) AND deleted_at IS NULL ORDER BY id FOR UPDATE SKIP LOCKED) heads`,
		pgrow.Column(members, func(m *member) string { return m.Table.ID }), revisions,
	).Query(func(rows pgx.Rows) (err error) {
		tables, err = pgx.CollectRows(rows, func(row pgx.CollectableRow) (*table.Table, error) {
			raw := row.RawValues()
			if raw[len(raw)-1] == nil {
				return known[string(raw[0])], nil
			}
			return pgrow.ScanTable(row)
		})
		return err
	})
	batch.Queue(`SELECT clock_timestamp()`).QueryRow(func(row pgx.Row) error {
		var now time.Time
		err := row.Scan(&now)
		for _, t := range tables {
			locked(tablestate.New(t, now.UTC()))
		}
		return err
	})
}
