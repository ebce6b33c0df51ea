package postgres

import (
	"context"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/internal/core/page"
	"github.com/weir/weir/internal/core/table"
)

func scanOffset(row pgx.CollectableRow) (offset table.Offset, err error) {
	if err := row.Scan(&offset.Source, &offset.Offset); err != nil {
		return offset, err
	}
	offset.Source = trimTableID(offset.Source)
	return offset, nil
}

func (w writes) saveOffsets() {
	sources := gathered(w, func(s *table.State) []string { return slices.Collect(maps.Keys(s.Changes.Offsets)) })
	if len(sources) == 0 {
		return
	}
	w.Queue(`INSERT INTO offsets SELECT * FROM unnest($1::text[], $2::bigint[]) ON CONFLICT (key) DO UPDATE SET value = excluded.value`,
		column(sources, func(o owned[string]) string { return o.state.ID + o.value }),
		column(sources, func(o owned[string]) int64 { return o.state.Changes.Offsets[o.value] }))
}

// Offsets lists a table's stream offsets in order of source.
func (db *DB) Offsets(ctx context.Context, tableID string, r page.Range) (page.Of[table.Offset], error) {
	return readPage(ctx, "listing offsets", db.pool, r.Limit, scanOffset,
		`SELECT key, value FROM offsets WHERE key > $1 AND key < $2 ORDER BY key LIMIT $3`, tableID+r.After, prefixEnd(tableID), r.Limit+1)
}
