package pgtx

import (
	"context"
	"iter"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/rules/tablestate"
	"github.com/weir/weir/storage/postgres/pgrow"
)

// ReplaceFiles makes the given files the live ones, and counts the table afresh. No job may be open. What the state
// holds of files and partition counts is dropped, since it came from the rows that are replaced.
func (tx *Tx) ReplaceFiles(ctx context.Context, files iter.Seq2[*datafile.Live, error]) error {
	clear(tx.state.Changes.Relocked)
	clear(tx.state.Changes.Counts)
	clear(tx.state.Counts)
	clear(tx.state.QueuedJobs)
	tx.state.ParkedJobs, tx.state.ErasingJobs, tx.state.Reclaiming = 0, 0, 0
	first := tx.state.ID
	last := pgrow.PrefixEnd(tx.state.ID)
	tx.writes.Queue(`DELETE FROM live_files WHERE key > $1 AND key < $2`, first, last)
	tx.writes.Queue(`UPDATE vectors SET removed_version = $3 WHERE key > $1 AND key < $2 AND removed_version IS NULL`, first, last, tx.state.Version)
	var pending []*datafile.Live
	flush := func() error {
		w := tx.pending()
		w.insertFiles(gathered(w, func(*tablestate.State) []*datafile.Live { return pending }), ``)
		tx.writes.Queue(`DELETE FROM removed_files WHERE key = ANY($1)`, pgrow.Column(pending, func(f *datafile.Live) string { return tx.state.ID + f.Path }))
		tx.keepVectors(pending)
		defer func() {
			pending = nil
			tx.writes = pgx.Batch{}
		}()
		return tx.send(ctx, "replacing files", &tx.writes)
	}
	for file, err := range files {
		if err == nil && len(pending) == largeState {
			err = flush()
		}
		if err != nil {
			return err
		}
		pending = append(pending, file)
	}
	if err := flush(); err != nil {
		return err
	}
	var counts pgx.Batch
	counts.Queue(`UPDATE partitions SET files = 0 WHERE key > $1 AND key < $2`, first, last)
	counts.Queue(`
		INSERT INTO partitions (`+pgrow.CountsColumns+`)
		SELECT partition, count(*), sum(rows - coalesce((SELECT v.rows FROM vectors v WHERE v.key = l.key AND removed_version IS NULL), 0)), sum(size), 0, 0, 0, 0, 0, NULL
		FROM live_files l WHERE key > $1 AND key < $2 GROUP BY partition
		ON CONFLICT (key) DO UPDATE SET files = excluded.files, rows = excluded.rows, bytes = excluded.bytes, waiting = 0, running = 0`, first, last)
	counts.Queue(`DELETE FROM partitions WHERE key > $1 AND key < $2 AND files = 0`, first, last)
	counts.Queue(`
		SELECT coalesce(sum(files), 0), coalesce(sum(rows), 0), coalesce(sum(bytes), 0) FROM partitions WHERE key > $1 AND key < $2`, first, last,
	).QueryRow(func(row pgx.Row) error { return row.Scan(&tx.state.Files, &tx.state.Rows, &tx.state.Bytes) })
	if err := tx.send(ctx, "replacing files", &counts); err != nil {
		return err
	}
	return tx.Recount(ctx, nil)
}

// keepVectors makes the files' vectors their present ones. Those that were keep the versions that they have held from.
func (tx *Tx) keepVectors(all []*datafile.Live) {
	type live = *datafile.Live
	files := slices.DeleteFunc(slices.Clone(all), func(f live) bool { return f.Vector.ID == "" })
	tx.writes.Queue(`
		INSERT INTO vectors
		SELECT key, $1, coalesce((SELECT max(added_version) FROM vectors v WHERE v.key = f.key COLLATE "C" AND v.id = f.id COLLATE "C" AND removed_version = $2), $2), NULL, id, bytes, rows
		FROM unnest($3::text[], $4::text[], $5::bigint[], $6::bigint[]) AS f(key, id, bytes, rows)
		ON CONFLICT (key, added_version) DO UPDATE SET removed_version = NULL, id = excluded.id, bytes = excluded.bytes, rows = excluded.rows`,
		tx.state.ID, tx.state.Version, pgrow.Column(files, func(f live) string { return tx.state.ID + f.Path }), pgrow.Column(files, func(f live) string { return f.Vector.ID }),
		pgrow.Column(files, func(f live) int64 { return f.Vector.Bytes }), pgrow.Column(files, func(f live) int64 { return f.Vector.Rows }))
}
