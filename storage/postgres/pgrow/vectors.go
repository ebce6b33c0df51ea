package pgrow

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/storage/postgres/pgpool"
)

// Newest stands for the version that a table has now.
const Newest = math.MaxInt64

// AddVectors gives files the deletion vectors that they had in a version.
func AddVectors(ctx context.Context, q pgpool.Querier, tableID string, version int64, files []*datafile.Live) error {
	return addVectors(ctx, q, tableID, files, `
		SELECT v.key, id, bytes, rows, added_version FROM unnest($1::text[]) AS wanted, LATERAL (
			SELECT * FROM vectors WHERE key = wanted COLLATE "C" AND added_version <= $2 ORDER BY added_version DESC LIMIT 1) v
		WHERE coalesce(removed_version > $2, true)`, version)
}

// AddLastVectors gives removed files the vectors that they were removed with.
func AddLastVectors(ctx context.Context, q pgpool.Querier, tableID string, files []*datafile.Live) error {
	return addVectors(ctx, q, tableID, files, `
		SELECT v.key, id, bytes, v.rows, v.added_version FROM removed_files r, LATERAL (
			SELECT * FROM vectors WHERE key = r.key ORDER BY added_version DESC LIMIT 1) v
		WHERE r.key = ANY($1) AND v.removed_version = r.removed_version`)
}

func addVectors(ctx context.Context, q pgpool.Querier, tableID string, files []*datafile.Live, sql string, more ...any) error {
	if len(files) == 0 {
		return nil
	}
	byKey := make(map[string]*datafile.Live, len(files))
	for _, file := range files {
		file.Vector, file.VectorVersion = datafile.Vector{}, 0
		byKey[tableID+file.Path] = file
	}
	var key string
	var found datafile.Live
	rows, _ := q.Query(ctx, sql, append([]any{slices.Sorted(maps.Keys(byKey))}, more...)...) // the rows report the error
	_, err := pgx.ForEachRow(rows, []any{&key, &found.Vector.ID, &found.Vector.Bytes, &found.Vector.Rows, &found.VectorVersion}, func() error {
		byKey[key].Vector, byKey[key].VectorVersion = found.Vector, found.VectorVersion
		return nil
	})
	return pgpool.Explain("loading deletion vectors", err)
}

// Deletions lists what turns the vectors of one version into those of another, for the files that both have. It looks at the keys after
// one and up to another, and returns the files in order of path, as the later version has them.
func Deletions(ctx context.Context, q pgpool.Querier, after, last string, from, to int64) (deletions []datafile.Deletion, err error) {
	tableID := after[:ident.IDLength]
	files, err := pgpool.Collect(ctx, "comparing deletion vectors", q, ScanLive, `
		WITH changed AS MATERIALIZED (
			SELECT DISTINCT key AS wanted FROM vectors WHERE key > $1 AND key <= $2
				AND (added_version > $3 AND added_version <= $4 OR removed_version > $3 AND removed_version <= $4))
		SELECT f.* FROM changed, LATERAL (
			SELECT `+LiveColumns+` FROM live_files WHERE key = wanted AND added_version <= $4
			UNION ALL SELECT `+RemovedColumns+` FROM past_files WHERE key = wanted AND added_version <= $4 AND removed_version > $4) f
		WHERE f.added_version <= $3 OR EXISTS (SELECT FROM past_files WHERE key = wanted AND added_version <= $3 AND removed_version > $3)
		ORDER BY key`, after, last, min(from, to), max(from, to))
	if err := cmp.Or(err, AddVectors(ctx, q, tableID, from, files)); err != nil {
		return nil, err
	}
	before := Column(files, func(f *datafile.Live) datafile.Vector { return f.Vector })
	err = AddVectors(ctx, q, tableID, to, files)
	for i, file := range files {
		if file.Vector != before[i] {
			deletions = append(deletions, datafile.Deletion{File: file.File, AddedVersion: file.AddedVersion, Was: before[i]})
		}
	}
	return deletions, err
}

// LiveFiles returns those of the paths that are live, with their vectors and in order. For nil it returns all files, without statistics.
func LiveFiles(ctx context.Context, q pgpool.Querier, tableID string, paths []string) (files []*datafile.Live, err error) {
	const doing = "loading live files"
	if paths == nil {
		files, err = pgpool.Collect(ctx, doing, q, ScanLive, `SELECT `+IndexColumns+` FROM live_files WHERE key > $1 AND key < $2 ORDER BY key`, tableID, PrefixEnd(tableID))
	} else {
		files, err = pgpool.Collect(ctx, doing, q, ScanLive, `SELECT `+LiveColumns+` FROM live_files WHERE key = ANY($1) ORDER BY key`, Keys(tableID, paths))
	}
	return files, cmp.Or(err, AddVectors(ctx, q, tableID, Newest, files))
}
