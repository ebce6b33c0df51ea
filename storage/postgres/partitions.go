package postgres

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/internal/core/page"
	"github.com/weir/weir/internal/core/table"
)

const (
	tallyColumns  = `key, files, rows, bytes, small, free, waiting, running, held_through, plan_at`
	selectTallies = `SELECT ` + tallyColumns + ` FROM partitions WHERE key = ANY($1)`
	// somePartitions takes a table's first and last key, and the keys wanted or NULL for all.
	somePartitions = ` WHERE key > $1 AND key < $2 AND ($3::text[] IS NULL OR key = ANY($3))`
	// smallInPartition picks the small files of the partition p, given the size from which a file is not small as $4.
	// It is table.State's own rule, for rows too many to load.
	smallInPartition = ` partition = p.key AND size < $4 AND added_version > p.held_through AND quarantine = ''`
)

func scanTally(row pgx.CollectableRow) (*table.Tally, error) {
	var p table.Tally
	var key string
	if err := row.Scan(&key, &p.Files, &p.Rows, &p.Bytes, &p.Small, &p.Free, &p.Waiting, &p.Running, &p.HeldThrough, timeOrZero{&p.PlanAt}); err != nil {
		return nil, err
	}
	p.Key = table.PartitionKey(trimTableID(key))
	return &p, nil
}

func (w writes) saveTallies() {
	type tally = owned[*table.Tally]
	key := func(p tally) string { return p.state.ID + string(p.value.Key) }
	var kept, emptied []tally
	for _, p := range gathered(w, func(s *table.State) []*table.Tally { return slices.Collect(maps.Values(s.Changes.Tallies)) }) {
		if p.value.Files > 0 {
			kept = append(kept, p)
		} else {
			emptied = append(emptied, p)
		}
	}
	if len(emptied) > 0 {
		w.Queue(`DELETE FROM partitions WHERE key = ANY($1)`, column(emptied, key))
	}
	if len(kept) > 0 {
		w.Queue(`
			INSERT INTO partitions (`+tallyColumns+`)
			SELECT unnest($1::text[]), unnest($2::bigint[]), unnest($3::bigint[]), unnest($4::bigint[]), unnest($5::bigint[]),
				unnest($6::bigint[]), unnest($7::bigint[]), unnest($8::bigint[]), unnest($9::bigint[]), unnest($10::timestamptz[])
			ON CONFLICT (key) DO UPDATE SET
				files = excluded.files, rows = excluded.rows, bytes = excluded.bytes, small = excluded.small, free = excluded.free,
				waiting = excluded.waiting, running = excluded.running, held_through = excluded.held_through, plan_at = excluded.plan_at`,
			column(kept, key),
			column(kept, func(p tally) int64 { return p.value.Files }),
			column(kept, func(p tally) int64 { return p.value.Rows }),
			column(kept, func(p tally) int64 { return p.value.Bytes }),
			column(kept, func(p tally) int64 { return p.value.Small }),
			column(kept, func(p tally) int64 { return p.value.Free }),
			column(kept, func(p tally) int64 { return p.value.Waiting }),
			column(kept, func(p tally) int64 { return p.value.Running }),
			column(kept, func(p tally) int64 { return p.value.HeldThrough }),
			column(kept, func(p tally) timestamp { return nullTime(p.value.PlanAt) }))
	}
	for _, s := range w.states {
		if s.Changes.ReplanAll {
			w.Queue(`UPDATE partitions SET plan_at = $3 WHERE key > $1 AND key < $2 AND free >= 2`, s.ID, prefixEnd(s.ID), s.Now)
		}
	}
}

// Partitions lists the tallies of a table in order of key.
func (db *DB) Partitions(ctx context.Context, tableID string, r page.Range) (page.Of[*table.Tally], error) {
	return readPage(ctx, "listing partitions", db.pool, r.Limit, scanTally,
		`SELECT `+tallyColumns+` FROM partitions WHERE key > $1 AND key < $2 ORDER BY key LIMIT $3`, tableID+r.After, prefixEnd(tableID), r.Limit+1)
}

// TablesToPlan returns the ids of tables with a partition whose PlanAt time has come. It steps from table to table
// in the index, so a table without such times costs nothing.
func (db *DB) TablesToPlan(ctx context.Context) ([]string, error) {
	return collect(ctx, "finding tables to plan", db.pool, pgx.RowTo[string], `
		WITH RECURSIVE earliest (id, at) AS (
			SELECT '' COLLATE "C", NULL::timestamptz
			UNION ALL SELECT next.* FROM earliest, LATERAL (
				SELECT left(key, 12), plan_at FROM partitions WHERE left(key, 12) > id AND plan_at IS NOT NULL ORDER BY 1, 2 LIMIT 1) next)
		SELECT id FROM earliest WHERE at <= now() AND (SELECT deleted_at IS NULL FROM tables WHERE tables.id = earliest.id)`)
}

// TalliesToPlan loads the partitions whose PlanAt time has come, longest waiting first.
func (tx *Tx) TalliesToPlan(ctx context.Context, limit int) ([]*table.Tally, error) {
	tallies, err := collect(ctx, "loading partitions to plan", tx.conn, scanTally, `
		SELECT `+tallyColumns+` FROM partitions WHERE left(key, 12) = $1 AND plan_at <= $2 ORDER BY plan_at LIMIT $3`, tx.state.ID, tx.state.Now, limit)
	return tx.loadTallies(tallies), err
}

// AllTallies loads the given partitions, or with nil all.
func (tx *Tx) AllTallies(ctx context.Context, partitions []table.PartitionKey) ([]*table.Tally, error) {
	tallies, err := collect(ctx, "loading partitions", tx.conn, scanTally, `SELECT `+tallyColumns+` FROM partitions`+somePartitions,
		tx.state.ID, prefixEnd(tx.state.ID), keysOrNull(tx.state.ID, partitions))
	return tx.loadTallies(tallies), err
}

func (tx *Tx) loadTallies(tallies []*table.Tally) []*table.Tally {
	for i, tally := range tallies {
		tallies[i] = tx.state.LoadTally(tally)
	}
	return tallies
}

// FreeFiles loads up to limit of the free files of each of the loaded partitions, smallest first. Files that the change
// has added are among them.
func (tx *Tx) FreeFiles(ctx context.Context, tallies []*table.Tally, limit int64) (map[table.PartitionKey][]*table.Live, error) {
	if tx.state.Changes.FreeFilesChanged {
		return nil, fmt.Errorf("loading free files: %w", errStaleRows)
	}
	added := tx.state.AddedFree()
	stored := func(p *table.Tally) int64 { return min(p.Free-int64(len(added[p.Key])), limit) }
	withStored := slices.DeleteFunc(slices.Clone(tallies), func(p *table.Tally) bool { return stored(p) <= 0 })
	free, err := tx.storedFree(ctx, withStored, stored)
	if err != nil {
		return nil, err
	}
	for _, p := range tallies {
		files := slices.Concat(free[p.Key], added[p.Key])
		slices.SortStableFunc(files, func(a, b *table.Live) int { return cmp.Compare(a.Size, b.Size) })
		free[p.Key] = files[:min(len(files), int(limit))]
	}
	return free, nil
}

func (tx *Tx) storedFree(ctx context.Context, tallies []*table.Tally, wanted func(*table.Tally) int64) (map[table.PartitionKey][]*table.Live, error) {
	free := map[table.PartitionKey][]*table.Live{}
	if len(tallies) == 0 {
		return free, nil
	}
	var most int64
	for _, p := range tallies {
		most += wanted(p)
	}
	if err := tx.allowPauseFor(ctx, most); err != nil {
		return nil, err
	}
	files, err := collect(ctx, "loading free files", tx.conn, scanLive, `
		SELECT f.* FROM unnest($1::text[], $2::bigint[], $3::bigint[]) AS p(key, held_through, wanted), LATERAL (
			SELECT `+lockColumns+` FROM live_files
			WHERE`+smallInPartition+` AND job_id = ''
			ORDER BY size, added_version LIMIT p.wanted) f`,
		column(tallies, func(p *table.Tally) string { return tx.state.ID + string(p.Key) }),
		column(tallies, func(p *table.Tally) int64 { return p.HeldThrough }),
		column(tallies, wanted),
		tx.state.Compaction.SmallBytes())
	for _, file := range files {
		free[file.Partition] = append(free[file.Partition], tx.state.LoadFile(file))
	}
	return free, err
}

// Recount counts the small files again, after a change to which files count as small. It reads the files of the given
// partitions, or of all if partitions is nil.
func (tx *Tx) Recount(ctx context.Context, partitions []table.PartitionKey) error {
	if len(tx.state.Tallies) > 0 {
		return fmt.Errorf("counting small files: %w", errStaleRows)
	}
	var batch pgx.Batch
	batch.Queue(`
		UPDATE partitions p SET (small, free) = (
			SELECT count(*), count(*) FILTER (WHERE job_id = '') FROM live_files
			WHERE`+smallInPartition+`)`+somePartitions,
		tx.state.ID, prefixEnd(tx.state.ID), keysOrNull(tx.state.ID, partitions), tx.state.Compaction.SmallBytes())
	batch.Queue(`SELECT coalesce(sum(small), 0) FROM partitions WHERE key > $1 AND key < $2 AND small >= $3`,
		tx.state.ID, prefixEnd(tx.state.ID), tx.state.Compaction.MinFiles,
	).QueryRow(func(row pgx.Row) error { return row.Scan(&tx.state.Backlog) })
	tx.state.Changes.ReplanAll = true
	return tx.send(ctx, "counting small files", &batch)
}
