package pgtx

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/internal/model/compaction"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/rules/tablestate"
	"github.com/weir/weir/storage/postgres/pgpool"
	"github.com/weir/weir/storage/postgres/pgrow"
)

func (w writes) savePartitions() {
	type counts = owned[*compaction.PartitionCounts]
	key := func(p counts) string { return p.state.ID + string(p.value.Key) }
	var kept, emptied []counts
	for _, p := range gathered(w, func(s *tablestate.State) []*compaction.PartitionCounts {
		return slices.Collect(maps.Values(s.Changes.Counts))
	}) {
		if p.value.Files > 0 {
			kept = append(kept, p)
		} else {
			emptied = append(emptied, p)
		}
	}
	if len(emptied) > 0 {
		w.Queue(`DELETE FROM partitions WHERE key = ANY($1)`, pgrow.Column(emptied, key))
	}
	if len(kept) > 0 {
		w.Queue(`
			INSERT INTO partitions (`+pgrow.CountsColumns+`)
			SELECT unnest($1::text[]), unnest($2::bigint[]), unnest($3::bigint[]), unnest($4::bigint[]), unnest($5::bigint[]),
				unnest($6::bigint[]), unnest($7::bigint[]), unnest($8::bigint[]), unnest($9::bigint[]), unnest($10::timestamptz[])
			ON CONFLICT (key) DO UPDATE SET
				files = excluded.files, rows = excluded.rows, bytes = excluded.bytes, small = excluded.small, free = excluded.free,
				waiting = excluded.waiting, running = excluded.running, held_through = excluded.held_through, plan_at = excluded.plan_at`,
			pgrow.Column(kept, key),
			pgrow.Column(kept, func(p counts) int64 { return p.value.Files }),
			pgrow.Column(kept, func(p counts) int64 { return p.value.Rows }),
			pgrow.Column(kept, func(p counts) int64 { return p.value.Bytes }),
			pgrow.Column(kept, func(p counts) int64 { return p.value.Small }),
			pgrow.Column(kept, func(p counts) int64 { return p.value.Free }),
			pgrow.Column(kept, func(p counts) int64 { return p.value.Waiting }),
			pgrow.Column(kept, func(p counts) int64 { return p.value.Running }),
			pgrow.Column(kept, func(p counts) int64 { return p.value.HeldThrough }),
			pgrow.Column(kept, func(p counts) pgrow.Timestamp { return pgrow.NullTime(p.value.PlanAt) }))
	}
	for _, s := range w.states {
		if s.Changes.ReplanAll {
			w.Queue(`UPDATE partitions SET plan_at = $3 WHERE key > $1 AND key < $2 AND free >= 2`, s.ID, pgrow.PrefixEnd(s.ID), s.Now)
		}
	}
}

// PartitionsToPlan loads the partitions whose PlanAt time has come, longest waiting first.
func (tx *Tx) PartitionsToPlan(ctx context.Context, limit int) ([]*compaction.PartitionCounts, error) {
	partitionCounts, err := pgpool.Collect(ctx, "loading partitions to plan", tx.conn, pgrow.ScanCounts, `
		SELECT `+pgrow.CountsColumns+` FROM partitions WHERE left(key, 12) = $1 AND plan_at <= $2 ORDER BY plan_at LIMIT $3`, tx.state.ID, tx.state.Now, limit)
	return tx.loadPartitions(partitionCounts), err
}

// AllPartitions loads the given partitions, or with nil all.
func (tx *Tx) AllPartitions(ctx context.Context, partitions []datafile.PartitionKey) ([]*compaction.PartitionCounts, error) {
	partitionCounts, err := pgpool.Collect(ctx, "loading partitions", tx.conn, pgrow.ScanCounts, `SELECT `+pgrow.CountsColumns+` FROM partitions`+pgrow.SomePartitions,
		tx.state.ID, pgrow.PrefixEnd(tx.state.ID), pgrow.KeysOrNull(tx.state.ID, partitions))
	return tx.loadPartitions(partitionCounts), err
}

func (tx *Tx) loadPartitions(partitionCounts []*compaction.PartitionCounts) []*compaction.PartitionCounts {
	for i, counts := range partitionCounts {
		partitionCounts[i] = tx.state.LoadCounts(counts)
	}
	return partitionCounts
}

// FreeFiles loads up to limit of the free files of each of the loaded partitions, smallest first. Files that the change
// has added are among them.
func (tx *Tx) FreeFiles(ctx context.Context, partitionCounts []*compaction.PartitionCounts, limit int64) (map[datafile.PartitionKey][]*datafile.Live, error) {
	if tx.state.Changes.FreeFilesChanged {
		return nil, fmt.Errorf("loading free files: %w", errStaleRows)
	}
	added := tx.state.AddedFree()
	stored := func(p *compaction.PartitionCounts) int64 { return min(p.Free-int64(len(added[p.Key])), limit) }
	withStored := slices.DeleteFunc(slices.Clone(partitionCounts), func(p *compaction.PartitionCounts) bool { return stored(p) <= 0 })
	free, err := tx.storedFree(ctx, withStored, stored)
	if err != nil {
		return nil, err
	}
	for _, p := range partitionCounts {
		files := slices.Concat(free[p.Key], added[p.Key])
		slices.SortStableFunc(files, func(a, b *datafile.Live) int { return cmp.Compare(a.Size, b.Size) })
		free[p.Key] = files[:min(len(files), int(limit))]
	}
	return free, nil
}

func (tx *Tx) storedFree(ctx context.Context, partitionCounts []*compaction.PartitionCounts, wanted func(*compaction.PartitionCounts) int64) (map[datafile.PartitionKey][]*datafile.Live, error) {
	free := map[datafile.PartitionKey][]*datafile.Live{}
	if len(partitionCounts) == 0 {
		return free, nil
	}
	var most int64
	for _, p := range partitionCounts {
		most += wanted(p)
	}
	if err := tx.allowPauseFor(ctx, most); err != nil {
		return nil, err
	}
	files, err := pgpool.Collect(ctx, "loading free files", tx.conn, pgrow.ScanLive, `
		SELECT f.* FROM unnest($1::text[], $2::bigint[], $3::bigint[]) AS p(key, held_through, wanted), LATERAL (
			SELECT `+pgrow.LockColumns+` FROM live_files
			WHERE`+pgrow.SmallInPartition+` AND job_id = ''
			ORDER BY size, added_version LIMIT p.wanted) f`,
		pgrow.Column(partitionCounts, func(p *compaction.PartitionCounts) string { return tx.state.ID + string(p.Key) }),
		pgrow.Column(partitionCounts, func(p *compaction.PartitionCounts) int64 { return p.HeldThrough }),
		pgrow.Column(partitionCounts, wanted),
		tx.state.Compaction.SmallBytes())
	err = cmp.Or(err, tx.loadVectors(ctx, slices.Values(files)))
	for _, file := range files {
		free[file.Partition] = append(free[file.Partition], tx.state.LoadFile(file))
	}
	return free, err
}

// Recount counts the small files again, after a change to which files count as small. It reads the files of the given
// partitions, or of all if partitions is nil.
func (tx *Tx) Recount(ctx context.Context, partitions []datafile.PartitionKey) error {
	if len(tx.state.Counts) > 0 {
		return fmt.Errorf("counting small files: %w", errStaleRows)
	}
	var batch pgx.Batch
	batch.Queue(`
		UPDATE partitions p SET (small, free) = (
			SELECT count(*), count(*) FILTER (WHERE job_id = '') FROM live_files
			WHERE`+pgrow.SmallInPartition+`)`+pgrow.SomePartitions,
		tx.state.ID, pgrow.PrefixEnd(tx.state.ID), pgrow.KeysOrNull(tx.state.ID, partitions), tx.state.Compaction.SmallBytes())
	batch.Queue(`SELECT coalesce(sum(small), 0) FROM partitions WHERE key > $1 AND key < $2 AND small >= $3`,
		tx.state.ID, pgrow.PrefixEnd(tx.state.ID), tx.state.Compaction.MinFiles,
	).QueryRow(func(row pgx.Row) error { return row.Scan(&tx.state.Backlog) })
	tx.state.Changes.ReplanAll = true
	return tx.send(ctx, "counting small files", &batch)
}
