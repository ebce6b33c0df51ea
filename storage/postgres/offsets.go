package postgres

import (
	"context"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/internal/core/page"
	"github.com/weir/weir/internal/core/table"
)

const offsetColumns = `key, value, owner`

func scanOffset(row pgx.CollectableRow) (offset table.Offset, err error) {
	if err := row.Scan(&offset.Source, &offset.Offset, &offset.Owner); err != nil {
		return offset, err
	}
	offset.Source = trimTableID(offset.Source)
	return offset, nil
}

func (w writes) saveOffsets() {
	type offset = owned[table.Offset]
	moved := gathered(w, func(s *table.State) []table.Offset { return slices.Collect(maps.Values(s.Changes.Offsets)) })
	if len(moved) == 0 {
		return
	}
	w.Queue(`
		INSERT INTO offsets SELECT * FROM unnest($1::text[], $2::bigint[], $3::text[])
		ON CONFLICT (key) DO UPDATE SET value = excluded.value, owner = excluded.owner`,
		column(moved, func(o offset) string { return o.state.ID + o.value.Source }),
		column(moved, func(o offset) int64 { return o.value.Offset }),
		column(moved, func(o offset) string { return o.value.Owner }))
}

// Offsets lists a table's stream offsets in order of source. With an owner, it lists that one's and those that have none yet.
func (db *DB) Offsets(ctx context.Context, tableID string, r page.Range, owner string) (page.Of[table.Offset], error) {
	return readPage(ctx, "listing offsets", db.pool, r.Limit, scanOffset, `
		SELECT `+offsetColumns+` FROM offsets WHERE key > $1 AND key < $2 AND ($4 = '' OR owner IN ('', $4)) ORDER BY key LIMIT $3`,
		tableID+r.After, prefixEnd(tableID), r.Limit+1, owner)
}
