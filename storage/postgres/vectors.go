package postgres

import (
	"context"
	"crypto/sha256"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/storage/postgres/pgpool"
	"github.com/weir/weir/storage/postgres/pgrow"
)

// LiveFiles returns those of the paths that are live, with their vectors. For nil it returns all files, without statistics.
func (db *DB) LiveFiles(ctx context.Context, tableID string, paths []string) (files []*datafile.Live, err error) {
	err = db.inOneSnapshot(ctx, func(tx pgx.Tx) (err error) {
		files, err = pgrow.LiveFiles(ctx, tx, tableID, paths)
		return err
	})
	return files, pgpool.Explain("loading live files", err)
}

// Vectors returns those that some paths had in a version.
func (db *DB) Vectors(ctx context.Context, tableID string, version int64, paths []string) (map[string]datafile.Vector, error) {
	files := pgrow.Column(paths, func(path string) *datafile.Live { return &datafile.Live{File: datafile.File{Path: path}} })
	err := pgrow.AddVectors(ctx, db.pool, tableID, version, files)
	vectors := map[string]datafile.Vector{}
	for _, file := range files {
		vectors[file.Path] = file.Vector
	}
	return vectors, err
}

// KeptVectors returns those of the ids that a version may still need.
func (db *DB) KeptVectors(ctx context.Context, ids []string) ([]string, error) {
	return pgpool.Collect(ctx, "looking up deletion vectors", db.pool, pgx.RowTo[string], `SELECT id FROM vectors WHERE id = ANY($1)`, ids)
}

// ForgetVectors deletes the rows of those that ended up to the oldest version, unless a tag keeps them, and returns how many. A job
// may have been planned with any vector of its inputs.
func (db *DB) ForgetVectors(ctx context.Context, t *table.Table, limit int) (int64, error) {
	return db.exec(ctx, "forgetting deletion vectors", `
		DELETE FROM vectors WHERE ctid = ANY(ARRAY(
			SELECT ctid FROM vectors WHERE table_id = $1 AND removed_version <= $2 AND NOT `+pgrow.OverlapsTag(4)+`
				AND (SELECT true FROM live_files l WHERE l.key = vectors.key AND job_id <> '') IS NULL LIMIT $3))`,
		t.ID, t.OldestVersion, limit, pgrow.TagRanges(t))
}

// DeletedKeys returns the highest sequence with which each of some keys is remembered as deleted.
func (db *DB) DeletedKeys(ctx context.Context, tableID string, digests [][]byte) (map[[sha256.Size]byte][]byte, error) {
	found := map[[sha256.Size]byte][]byte{}
	var digest, sequence []byte
	rows, _ := db.pool.Query(ctx, `
		SELECT digest, sequence FROM deleted_keys WHERE table_id = $1 AND digest = ANY($2) AND removed_version IS NULL ORDER BY sequence`, tableID, digests)
	_, err := pgx.ForEachRow(rows, []any{&digest, &sequence}, func() error {
		found[[sha256.Size]byte(digest)] = sequence
		return nil
	})
	return found, pgpool.Explain("looking up deleted keys", err)
}

// ForgetDeletedKeys deletes those from before a time, and returns how many.
func (db *DB) ForgetDeletedKeys(ctx context.Context, tableID string, before time.Time, limit int) (int64, error) {
	return db.exec(ctx, "forgetting deleted keys", `
		DELETE FROM deleted_keys WHERE ctid = ANY(ARRAY(SELECT ctid FROM deleted_keys WHERE table_id = $1 AND deleted_at < $2 LIMIT $3))`, tableID, before, limit)
}
