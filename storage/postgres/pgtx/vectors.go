package pgtx

import (
	"context"
	"iter"
	"slices"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/rules/tablestate"
	"github.com/weir/weir/storage/postgres/pgrow"
)

// loadVectors gives the files their deletion vectors, but for those whose vectors the change has set.
func (tx *Tx) loadVectors(ctx context.Context, files iter.Seq[*datafile.Live]) error {
	if !tx.state.HasVectors() {
		return nil
	}
	stored := tx.state.StoredVersion()
	unchanged := slices.DeleteFunc(slices.Collect(files), func(f *datafile.Live) bool { return f.VectorVersion > stored })
	return pgrow.AddVectors(ctx, tx.conn, tx.state.ID, pgrow.Newest, unchanged)
}

// saveVectors ends the vectors of the files that were removed or changed, and then stores the new ones.
func (w writes) saveVectors(s *tablestate.State) {
	if !s.HasVectors() || len(s.Changes.Vectors)+len(s.Changes.Removed) == 0 {
		return
	}
	type live = *datafile.Live
	key := func(f live) string { return s.ID + f.Path }
	w.Queue(`UPDATE vectors SET removed_version = $2 WHERE key = ANY($1) AND removed_version IS NULL`,
		append(pgrow.Keys(s.ID, s.Changes.Removed), pgrow.Column(s.Changes.Vectors, key)...), s.Version)
	files := slices.DeleteFunc(slices.Clone(s.Changes.Vectors), func(f live) bool { return s.WasRemoved(f.Path) })
	w.Queue(`
		INSERT INTO vectors (key, table_id, added_version, id, bytes, rows)
		SELECT unnest($3::text[]), $1, $2, unnest($4::text[]), unnest($5::bigint[]), unnest($6::bigint[])`,
		s.ID, s.Version, pgrow.Column(files, key), pgrow.Column(files, func(f live) string { return f.Vector.ID }),
		pgrow.Column(files, func(f live) int64 { return f.Vector.Bytes }), pgrow.Column(files, func(f live) int64 { return f.Vector.Rows }))
}

func (w writes) saveDeletedKeys(s *tablestate.State) {
	keys := s.Changes.DeletedKeys
	if len(keys) > 0 {
		w.Queue(`INSERT INTO deleted_keys SELECT $1, unnest($4::bytea[]), unnest($5::bytea[]), $2, NULL, $3`, s.ID, s.Version, s.Now,
			pgrow.Column(keys, func(k txlog.DeletedKey) []byte { return k.Digest[:] }),
			pgrow.Column(keys, func(k txlog.DeletedKey) []byte { return append([]byte{}, k.Sequence...) }))
	}
}

// RestoreDeletedKeys has the version that the change has made remember the deletes that an earlier one did.
func (tx *Tx) RestoreDeletedKeys(version int64) {
	tx.writes.Queue(`
		WITH ended AS (UPDATE deleted_keys SET removed_version = $3 WHERE table_id = $1 AND added_version > $2 AND removed_version IS NULL)
		INSERT INTO deleted_keys SELECT table_id, digest, sequence, $3, NULL, deleted_at FROM deleted_keys
		WHERE table_id = $1 AND added_version <= $2 AND removed_version > $2`, tx.state.ID, version, tx.state.Version)
}

// LiveFiles returns those of the paths that are live, whole.
func (tx *Tx) LiveFiles(ctx context.Context, paths []string) ([]*datafile.Live, error) {
	return pgrow.LiveFiles(ctx, tx.conn, tx.state.ID, paths)
}
