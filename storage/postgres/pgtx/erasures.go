package pgtx

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/internal/model/compaction"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/storage/postgres/pgpool"
	"github.com/weir/weir/storage/postgres/pgrow"
)

// countErased adds a job to its erasure's counts, in the one change that saves it as finished.
func (w writes) countErased(job *compaction.Job) {
	if job.State == compaction.Finished {
		w.Queue(`UPDATE erasures SET rows = rows + $2, files = files + 1 WHERE key = $1`, job.ID[:ident.IDLength]+job.Erasing.ID, job.Erasing.Rows)
	}
}

// UndoneSince reports whether a later version is an undo.
func (tx *Tx) UndoneSince(ctx context.Context, version int64) (undone bool, err error) {
	err = tx.conn.QueryRow(ctx, `SELECT EXISTS (SELECT FROM undos WHERE table_id = $1 AND version > $2)`, tx.state.ID, version).Scan(&undone)
	return undone, pgpool.Explain("finding undos", err)
}

// MarkErased records that removed files have an erasure's rows.
func (tx *Tx) MarkErased(id string, paths []string) {
	tx.writes.Queue(`UPDATE removed_files SET erased_by = array_remove(erased_by, $2) || $2::text WHERE key = ANY($1)`, pgrow.Keys(tx.state.ID, paths), id)
}

// Abandon keeps any commit from adding paths that have never been in the table.
func (tx *Tx) Abandon(paths []string) {
	tx.writes.Queue(`
		INSERT INTO removed_files (key, table_id, partition, size, rows, added_version, removed_version, abandoned)
		SELECT unnest($1::text[]), $2, $2, 0, 0, 0, 0, true ON CONFLICT DO NOTHING`, pgrow.Keys(tx.state.ID, paths), tx.state.ID)
}

// TagsOnErased names the tags that keep a file with erased rows.
func (tx *Tx) TagsOnErased(ctx context.Context) ([]string, error) {
	id, tags := tx.state.ID, tx.state.Tags
	return pgpool.Collect(ctx, "finding tags", tx.conn, pgx.RowTo[string], `
		SELECT name FROM unnest($3::text[], $4::bigint[], $5::bigint[]) AS tag(name, first, last) WHERE EXISTS (
			SELECT FROM removed_files e, LATERAL (SELECT FROM past_files p WHERE p.key = e.key AND added_version <= last AND removed_version > first LIMIT 1) kept
			WHERE e.key > $1 AND e.key < $2 AND erased_by IS NOT NULL)`, id, pgrow.PrefixEnd(id),
		pgrow.Column(tags, func(t table.Tag) string { return t.Name }),
		pgrow.Column(tags, func(t table.Tag) int64 { return t.First }), pgrow.Column(tags, func(t table.Tag) int64 { return t.Last }))
}

// CheckNotErased fails with fault.Erased if any of the paths is that of a removed file with erased rows.
func (tx *Tx) CheckNotErased(ctx context.Context, paths []string) error {
	return pgrow.CheckNotErased(ctx, tx.conn, tx.state.ID, paths)
}
