package pgtx

import (
	"cmp"
	"context"
	"iter"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/page"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/rules/tablestate"
	"github.com/weir/weir/storage/postgres/pgpool"
	"github.com/weir/weir/storage/postgres/pgrow"
)

// filesPerUndoPart is the size of the parts in which an undo is applied.
const filesPerUndoPart = 5000

// Restoring yields what turns the live files into those of a version. Each part may be applied before the next is read.
func (tx *Tx) Restoring(ctx context.Context, version int64) iter.Seq2[txlog.Part, error] {
	id := tx.state.ID
	return func(yield func(txlog.Part, error) bool) {
		for after, more := id, true; more; {
			// Only a live file has a time of adding.
			files, err := pgrow.ReadPage(ctx, "comparing a version with the live files", tx.conn, filesPerUndoPart, pgrow.ScanLive, `
				(SELECT `+pgrow.LockColumns+` FROM live_files l WHERE key > $1 AND key < $2 AND added_version > $3
					AND (SELECT true FROM revived_files r WHERE r.key = l.key AND r.added_version <= $3 AND r.removed_version > $3) IS NULL
					ORDER BY key LIMIT $4)
				UNION ALL (SELECT `+pgrow.RemovedColumns+` FROM past_files p WHERE key > $1 AND key < $2 AND added_version <= $3 AND removed_version > $3
					AND (SELECT true FROM live_files l WHERE l.key = p.key) IS NULL ORDER BY key LIMIT $4)
				ORDER BY key LIMIT $4`, after, pgrow.PrefixEnd(id), version, filesPerUndoPart+1)
			var part txlog.Part
			if err == nil && tx.state.HasVectors() {
				part.Deletions, err = tx.restoreVectors(ctx, version, after, files)
			}
			for _, file := range files.Items {
				after = id + file.Path
				if file.AddedAt.IsZero() {
					part.Added = append(part.Added, file.File)
				} else {
					part.Removed = append(part.Removed, file.Path)
				}
			}
			if (err != nil || part.Files() > 0) && !yield(part, err) {
				return
			}
			more = files.More && err == nil
		}
	}
}

// restoreVectors gives a page of files their vectors of a version, and returns those of the files between them that stay.
func (tx *Tx) restoreVectors(ctx context.Context, version int64, after string, files page.Of[*datafile.Live]) ([]datafile.Deletion, error) {
	id := tx.state.ID
	last := pgrow.PrefixEnd(id)
	if files.More {
		last = id + files.Items[len(files.Items)-1].Path
	}
	deletions, err := pgrow.Deletions(ctx, tx.conn, after, last, tx.state.StoredVersion(), version)
	return deletions, cmp.Or(err, pgrow.AddVectors(ctx, tx.conn, id, version, files.Items))
}

// Revivable returns those of the removed paths that clean-up has not condemned, in order.
func (tx *Tx) Revivable(ctx context.Context, paths []string) ([]*datafile.Live, error) {
	files, err := pgpool.Collect(ctx, "loading removed files", tx.conn, pgrow.ScanLive, `
		SELECT `+pgrow.RemovedColumns+` FROM removed_files WHERE key = ANY($1) AND removed_version > $2 ORDER BY key`, pgrow.Keys(tx.state.ID, paths), tx.state.OldestVersion)
	return files, cmp.Or(err, pgrow.AddLastVectors(ctx, tx.conn, tx.state.ID, files))
}

// Revive lets the change add removed files again, and takes them out of clean-up's reach. It passes over those that
// are condemned, so that adding one is rejected.
func (tx *Tx) Revive(ctx context.Context, files []datafile.File) error {
	_, err := tx.conn.Exec(ctx, `
		WITH revived AS (DELETE FROM removed_files r WHERE key = ANY($1) AND (removed_version > $2 OR `+pgrow.IsTagged(3)+`) RETURNING *)
		INSERT INTO revived_files SELECT key, table_id, partition, size, rows, added_version, removed_version, stats, etag, traits FROM revived`,
		pgrow.Column(files, func(f datafile.File) string { return tx.state.ID + f.Path }), tx.state.OldestVersion, pgrow.TagRanges(tx.state.Table))
	return pgpool.Explain("reviving files", err)
}

func (w writes) saveUndo(s *tablestate.State) {
	if s.Changes.Undo != nil {
		w.Queue(`INSERT INTO undos VALUES ($1, $2, $3)`, s.ID, s.Changes.Undo.Version, s.Changes.Undo)
	}
}
