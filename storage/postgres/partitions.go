package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/internal/model/compaction"
	"github.com/weir/weir/internal/model/page"
	"github.com/weir/weir/storage/postgres/pgpool"
	"github.com/weir/weir/storage/postgres/pgrow"
)

// Partitions lists the partition counts of a table in order of key.
func (db *DB) Partitions(ctx context.Context, tableID string, r page.Range) (page.Of[*compaction.PartitionCounts], error) {
	return pgrow.ReadPage(ctx, "listing partitions", db.pool, r.Limit, pgrow.ScanCounts,
		`SELECT `+pgrow.CountsColumns+` FROM partitions WHERE key > $1 AND key < $2 ORDER BY key LIMIT $3`, tableID+r.After, pgrow.PrefixEnd(tableID), r.Limit+1)
}

// TablesToPlan returns the ids of tables with a partition whose PlanAt time has come. It steps from table to table
// in the index, so a table without such times costs nothing.
func (db *DB) TablesToPlan(ctx context.Context) ([]string, error) {
	return pgpool.Collect(ctx, "finding tables to plan", db.pool, pgx.RowTo[string], `
		WITH RECURSIVE earliest (id, at) AS (
			SELECT '' COLLATE "C", NULL::timestamptz
			UNION ALL SELECT next.* FROM earliest, LATERAL (
				SELECT left(key, 12), plan_at FROM partitions WHERE left(key, 12) > id AND plan_at IS NOT NULL ORDER BY 1, 2 LIMIT 1) next)
		SELECT id FROM earliest WHERE at <= now() AND (SELECT deleted_at IS NULL FROM tables WHERE tables.id = earliest.id)`)
}
