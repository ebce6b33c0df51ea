package postgres

import (
	"context"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/internal/core/page"
	"github.com/weir/weir/internal/core/table"
)

// The columns that scanLive reads. A change never needs a stored file's stats or ETag.
const (
	lockColumns    = `key, partition, size, rows, added_version, added_at, job_id, quarantine, NULL::bytea, ''`
	liveColumns    = `key, partition, size, rows, added_version, added_at, job_id, quarantine, stats, etag`
	removedColumns = `key, partition, size, rows, added_version, NULL::timestamptz, '', '', stats, etag`
)

func scanLive(row pgx.CollectableRow) (*table.Live, error) {
	var f table.Live
	var key, partition string
	err := row.Scan(&key, &partition, &f.Size, &f.Rows, &f.AddedVersion, timeOrZero{&f.AddedAt}, &f.Job, &f.Quarantine, &f.Stats, &f.ETag)
	if err != nil {
		return nil, err
	}
	f.Path = trimTableID(key)
	f.Partition = table.PartitionKey(trimTableID(partition))
	return &f, nil
}

// Files lists the files of a version in byte order of path.
func (db *DB) Files(ctx context.Context, tableID string, query table.FileQuery) (files page.Of[*table.Live], err error) {
	options := pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}
	err = pgx.BeginTxFunc(ctx, db.pool, options, func(tx pgx.Tx) error {
		newest, err := checkListable(ctx, tx, tableID, query)
		if err != nil {
			return err
		}
		after := tableID + query.After
		from := tableID + query.Prefix
		to := prefixEnd(tableID + query.Prefix)
		files, err = readPage(ctx, "listing files", tx, query.Limit, scanLive, `
			SELECT `+liveColumns+` FROM live_files
			WHERE key > $1 AND key >= $2 AND key < $3 AND added_version <= $4 ORDER BY key LIMIT $5`,
			after, from, to, query.Version, query.Limit+1)
		if err != nil || query.Version == newest {
			return err
		}
		if files.More {
			to = tableID + files.Items[len(files.Items)-1].Path
		}
		source, err := removedSince(ctx, tx, tableID, query.Version)
		if err != nil {
			return err
		}
		removed, err := readPage(ctx, "listing files", tx, query.Limit, scanLive, `
			SELECT `+removedColumns+` FROM `+source+`
			WHERE key > $1 AND key >= $2 AND key < $3 AND added_version <= $4 AND removed_version > $4 ORDER BY key LIMIT $5`,
			after, from, to, query.Version, query.Limit+1)
		files = mergeFiles(files, removed, query.Limit)
		return err
	})
	return files, explain("listing files", err)
}

// AllFiles yields the files of a pinned version that come after a path. A first page of firstPage files keeps a short
// read cheap.
func (db *DB) AllFiles(ctx context.Context, tableID string, version int64, prefix, after string, firstPage int) iter.Seq2[*table.Live, error] {
	return page.All(page.Range{After: after, Limit: firstPage}, func(f *table.Live) string { return f.Path }, func(r page.Range) (page.Of[*table.Live], error) {
		return db.Files(ctx, tableID, table.FileQuery{Range: r, Prefix: prefix, Version: version, Pinned: true})
	})
}

// checkListable returns the table's newest version.
func checkListable(ctx context.Context, tx pgx.Tx, tableID string, query table.FileQuery) (int64, error) {
	var now, supersededAt time.Time
	t, err := scanTableAnd(tx.QueryRow(ctx, `
		SELECT `+tableColumns+`, now(), (SELECT committed_at FROM log WHERE table_id = $1 AND log.version = $2)
		FROM tables WHERE id = $1 AND (deleted_at IS NULL OR released)`, tableID, query.Version+1), &now, timeOrZero{&supersededAt})
	if err != nil {
		return 0, err
	}
	return t.Version, t.CheckListable(query.Version, now.Sub(supersededAt), query.Pinned)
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
func mergeFiles(live, removed page.Of[*table.Live], limit int) page.Of[*table.Live] {
	files := slices.Concat(live.Items, removed.Items)
	slices.SortFunc(files, func(a, b *table.Live) int { return strings.Compare(a.Path, b.Path) })
	if removed.More {
		// Past the last removed file that was read, the merge would have holes.
		files = files[:slices.Index(files, removed.Items[len(removed.Items)-1])+1]
	}
	return page.Of[*table.Live]{Items: files[:min(limit, len(files))], More: live.More || removed.More || len(files) > limit}
}

// Quarantined lists the quarantined files in order of path.
func (db *DB) Quarantined(ctx context.Context, tableID string, r page.Range) (page.Of[*table.Live], error) {
	return readPage(ctx, "listing quarantined files", db.pool, r.Limit, scanLive, `
		SELECT `+lockColumns+` FROM live_files WHERE key > $1 AND key < $2 AND quarantine <> '' ORDER BY key LIMIT $3`,
		tableID+r.After, prefixEnd(tableID), r.Limit+1)
}

// CountQuarantined returns, by table id, the counts that are not 0.
func (db *DB) CountQuarantined(ctx context.Context) (counts map[string]int64, err error) {
	err = db.pool.QueryRow(ctx, `
		SELECT coalesce(json_object_agg(id, files), '{}')
		FROM (SELECT left(key, 12) AS id, count(*) AS files FROM live_files WHERE quarantine <> '' GROUP BY 1) counted`).Scan(&counts)
	return counts, explain("counting quarantined files", err)
}

// AddedVersions tells, of those paths that are remembered as removed, which version had added them.
func (db *DB) AddedVersions(ctx context.Context, tableID string, paths []string) (map[string]int64, error) {
	var versions map[string]int64
	err := db.pool.QueryRow(ctx, `
		SELECT coalesce(json_object_agg(substr(key, 13), added_version), '{}') FROM removed_files WHERE key = ANY($1)`, keys(tableID, paths)).Scan(&versions)
	return versions, explain("looking up removed files", err)
}

// ReplacedPartitions returns the partitions of the paths if compaction has merged any of them, and else none.
func (db *DB) ReplacedPartitions(ctx context.Context, tableID string, paths []string) ([]table.PartitionKey, error) {
	return collect(ctx, "looking up merged files", db.pool, pgx.RowTo[table.PartitionKey], `
		SELECT DISTINCT substr(partition, 13) FROM (
			SELECT partition FROM removed_files WHERE key = ANY($1) UNION ALL SELECT partition FROM live_files WHERE key = ANY($1)) files
		WHERE EXISTS (SELECT FROM removed_files WHERE key = ANY($1) AND replaced)`, keys(tableID, paths))
}
