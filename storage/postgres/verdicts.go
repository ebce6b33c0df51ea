package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/storage/postgres/pgpool"
	"github.com/weir/weir/storage/postgres/pgrow"
)

// Verdicts returns the verdicts that exist on the given ids, once no failover can lose them.
func (db *DB) Verdicts(ctx context.Context, tableID string, ids []string) (map[string]txlog.Verdict, error) {
	verdicts := map[string]txlog.Verdict{}
	var batch pgx.Batch
	pgrow.QueueByKeys(&batch, pgrow.SelectVerdicts, pgrow.Keys(tableID, ids), func(row pgx.CollectableRow) error { return pgrow.ScanVerdict(row, verdicts) })
	if err := db.pool.ReadDurably(ctx, &batch, func() bool { return len(verdicts) > 0 }); err != nil {
		return nil, pgpool.Explain("reading verdicts", err)
	}
	return verdicts, nil
}

// Transaction returns the record under an id, once no failover can lose it, or nil.
func (db *DB) Transaction(ctx context.Context, tableID, id string) (*txlog.Transaction, error) {
	always := func(*txlog.Transaction) bool { return true }
	record, err := pgpool.ReadOneDurably(ctx, db.pool, pgx.RowToAddrOfStructByPos[txlog.Transaction], always, pgrow.SelectTransaction, tableID+id)
	return record, pgpool.Explain("reading a transaction", err)
}
