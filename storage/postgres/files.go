package postgres

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/page"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/rules/retention"
	"github.com/weir/weir/storage/postgres/pgpool"
	"github.com/weir/weir/storage/postgres/pgrow"
)

// Files lists the files of a version in byte order of path.
func (db *DB) Files(ctx context.Context, tableID string, query table.FileQuery) (files page.Of[*datafile.Live], err error) {
	err = db.inOneSnapshot(ctx, func(tx pgx.Tx) error {
		t, err := checkListable(ctx, tx, tableID, query)
		if err != nil {
			return err
		}
		files, err = listFiles(ctx, tx, t, query)
		if err != nil || !t.HasVectors() {
			return err
		}
		return pgrow.AddVectors(ctx, tx, tableID, query.Version, files.Items)
	})
	return files, pgpool.Explain("listing files", err)
}

func (db *DB) inOneSnapshot(ctx context.Context, read func(pgx.Tx) error) error {
	return pgx.BeginTxFunc(ctx, db.pool, pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}, read)
}

func listFiles(ctx context.Context, tx pgx.Tx, t *table.Table, query table.FileQuery) (page.Of[*datafile.Live], error) {
	after := t.ID + query.After
	from := t.ID + query.Prefix
	to := pgrow.PrefixEnd(t.ID + query.Prefix)
	files, err := pgrow.ReadPage(ctx, "listing files", tx, query.Limit, pgrow.ScanLive, `
		SELECT `+pgrow.LiveColumns+` FROM live_files
		WHERE key > $1 AND key >= $2 AND key < $3 AND added_version <= $4 ORDER BY key LIMIT $5`,
		after, from, to, query.Version, query.Limit+1)
	if err != nil || query.Version == t.Version {
		return files, err
	}
	if files.More {
		to = t.ID + files.Items[len(files.Items)-1].Path
	}
	source, err := removedSince(ctx, tx, t.ID, query.Version)
	if err != nil {
		return files, err
	}
	removed, err := pgrow.ReadPage(ctx, "listing files", tx, query.Limit, pgrow.ScanLive, `
		SELECT `+pgrow.RemovedColumns+` FROM `+source+`
		WHERE key > $1 AND key >= $2 AND key < $3 AND added_version <= $4 AND removed_version > $4 ORDER BY key LIMIT $5`,
		after, from, to, query.Version, query.Limit+1)
	return mergeFiles(files, removed, query.Limit), err
}

// NewestFiles returns live files that are not quarantined, newest first. No index has that order, so it looks only at the last 10,000 by path.
func (db *DB) NewestFiles(ctx context.Context, tableID string, limit int) (files []*datafile.Live, err error) {
	const doing = "finding the newest files"
	err = db.inOneSnapshot(ctx, func(tx pgx.Tx) error {
		files, err = pgpool.Collect(ctx, doing, tx, pgrow.ScanLive, `
			SELECT `+pgrow.LiveColumns+` FROM (SELECT * FROM live_files WHERE key > $1 AND key < $2 ORDER BY key DESC LIMIT 10000) last
			WHERE quarantine = '' AND rows > 0 ORDER BY added_version DESC, key DESC LIMIT $3`, tableID, pgrow.PrefixEnd(tableID), limit)
		return cmp.Or(err, pgrow.AddVectors(ctx, tx, tableID, pgrow.Newest, files))
	})
	return files, pgpool.Explain(doing, err)
}

// AllFiles yields the files of a pinned version that come after a path. A first page of firstPage files keeps a short
// read cheap.
func (db *DB) AllFiles(ctx context.Context, tableID string, version int64, prefix, after string, firstPage int) iter.Seq2[*datafile.Live, error] {
	return page.All(page.Range{After: after, Limit: firstPage}, func(f *datafile.Live) string { return f.Path }, func(r page.Range) (page.Of[*datafile.Live], error) {
		return db.Files(ctx, tableID, table.FileQuery{Range: r, Prefix: prefix, Version: version, Pinned: true})
	})
}

// checkListable returns the table.
func checkListable(ctx context.Context, tx pgx.Tx, tableID string, query table.FileQuery) (*table.Table, error) {
	var now, supersededAt time.Time
	t, err := pgrow.ScanTableAnd(tx.QueryRow(ctx, `
		SELECT `+pgrow.TableColumns+`, now(), (SELECT committed_at FROM log WHERE table_id = $1 AND log.version = $2)
		FROM tables WHERE id = $1 AND (deleted_at IS NULL OR released)`, tableID, query.Version+1), &now, pgrow.TimeOrZero{Into: &supersededAt})
	if err != nil {
		return nil, err
	}
	return t, retention.CheckListable(t, query.Version, now.Sub(supersededAt), query.Pinned)
}

// removedSince chooses where to look for the files removed after a version. While they are few, reading just those is
// cheaper than walking all removed files in order of path.
func removedSince(ctx context.Context, tx pgx.Tx, tableID string, version int64) (source string, err error) {
	const few = 5000
	var count int
	err = tx.QueryRow(ctx, `
		SELECT count(*) FROM (SELECT FROM past_files WHERE table_id = $1 AND gone_at IS NULL AND removed_version > $2 LIMIT $3) since`,
		tableID, version, few).Scan(&count)
	if count == few {
		return `past_files`, err
	}
	// OFFSET keeps the planner from going back to the path's index.
	return `(SELECT * FROM past_files WHERE table_id = left($1, 12) AND gone_at IS NULL AND removed_version > $4 OFFSET 0) since`, err
}

// mergeFiles joins a page of live files with the removed ones that fall within it.
func mergeFiles(live, removed page.Of[*datafile.Live], limit int) page.Of[*datafile.Live] {
	files := slices.Concat(live.Items, removed.Items)
	slices.SortFunc(files, func(a, b *datafile.Live) int { return strings.Compare(a.Path, b.Path) })
	if removed.More {
		// Past the last removed file that was read, the merge would have holes.
		files = files[:slices.Index(files, removed.Items[len(removed.Items)-1])+1]
	}
	return page.Of[*datafile.Live]{Items: files[:min(limit, len(files))], More: live.More || removed.More || len(files) > limit}
}

// Quarantined lists the quarantined files in order of path.
func (db *DB) Quarantined(ctx context.Context, tableID string, r page.Range) (page.Of[*datafile.Live], error) {
	return pgrow.ReadPage(ctx, "listing quarantined files", db.pool, r.Limit, pgrow.ScanLive, `
		SELECT `+pgrow.LockColumns+` FROM live_files WHERE key > $1 AND key < $2 AND quarantine <> '' ORDER BY key LIMIT $3`,
		tableID+r.After, pgrow.PrefixEnd(tableID), r.Limit+1)
}

// CountQuarantined returns, by table id, the counts that are not 0.
func (db *DB) CountQuarantined(ctx context.Context) (counts map[string]int64, err error) {
	err = db.pool.QueryRow(ctx, `
		SELECT coalesce(json_object_agg(id, files), '{}')
		FROM (SELECT left(key, 12) AS id, count(*) AS files FROM live_files WHERE quarantine <> '' GROUP BY 1) counted`).Scan(&counts)
	return counts, pgpool.Explain("counting quarantined files", err)
}

// AddedVersions tells, of those paths that are remembered as removed, which version had added them.
func (db *DB) AddedVersions(ctx context.Context, tableID string, paths []string) (map[string]int64, error) {
	var versions map[string]int64
	err := db.pool.QueryRow(ctx, `
		SELECT coalesce(json_object_agg(substr(key, 13), added_version), '{}') FROM removed_files WHERE key = ANY($1)`, pgrow.Keys(tableID, paths)).Scan(&versions)
	return versions, pgpool.Explain("looking up removed files", err)
}

// ReplacedPartitions returns the partitions of the paths if compaction has merged any of them, and else none.
func (db *DB) ReplacedPartitions(ctx context.Context, tableID string, paths []string) ([]datafile.PartitionKey, error) {
	return pgpool.Collect(ctx, "looking up merged files", db.pool, pgx.RowTo[datafile.PartitionKey], `
		SELECT DISTINCT substr(partition, 13) FROM (
			SELECT partition FROM removed_files WHERE key = ANY($1) UNION ALL SELECT partition FROM live_files WHERE key = ANY($1)) files
		WHERE EXISTS (SELECT FROM removed_files WHERE key = ANY($1) AND replaced)`, pgrow.Keys(tableID, paths))
}

// FilesWithout lists the live files that lack any of some traits, without their statistics.
func (db *DB) FilesWithout(ctx context.Context, tableID string, traits datafile.Traits, r page.Range) (page.Of[*datafile.Live], error) {
	files, err := pgpool.Collect(ctx, "finding files to rewrite", db.pool, pgrow.ScanLive, `
		SELECT `+pgrow.LockColumns+` FROM live_files WHERE key > $1 AND key < $2 AND traits & $3 <> $3 ORDER BY key LIMIT $4`,
		tableID+r.After, pgrow.PrefixEnd(tableID), int16(traits), r.Limit)
	return page.Of[*datafile.Live]{Items: files, More: len(files) == r.Limit}, err
}
