package postgres

import (
	"cmp"
	"context"
	"errors"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/storage/postgres/pgpool"
	"github.com/weir/weir/storage/postgres/pgrow"
)

// Log returns the entries after one version and up to another, which must exist. It never skips one: if the first has
// been trimmed, the error is fault.VersionExpired.
func (db *DB) Log(ctx context.Context, tableID string, after, through int64, limit int) ([]txlog.Entry, error) {
	entries, err := pgrow.ReadPage(ctx, "reading the log", db.pool, limit, scanEntry, `
		SELECT version, id, object, digest, committed_at, outcomes FROM log
		WHERE table_id = $1 AND version > $2 AND version <= $3 AND outcomes IS NOT NULL ORDER BY version`,
		tableID, after, min(through, after+int64(limit)))
	if err == nil && after < through && (len(entries.Items) == 0 || entries.Items[0].Version != after+1) {
		return nil, errTrimmed(after + 1)
	}
	return entries.Items, err
}

// LogPart reads one part of a commit. If its entry has been trimmed, the error is fault.VersionExpired.
func (db *DB) LogPart(ctx context.Context, tableID string, version int64, position, number int) (part txlog.Part, err error) {
	var added, deletions []byte
	err = db.pool.QueryRow(ctx, `SELECT removed, added, coalesce(deletions, 'null') FROM log_parts WHERE table_id = $1 AND version = $2 AND position = $3 AND part = $4`,
		tableID, version, position, number).Scan(&part.Removed, &added, &deletions)
	if errors.Is(err, pgx.ErrNoRows) {
		return part, errTrimmed(version)
	}
	if err != nil || added == nil {
		return part, pgpool.Explain("reading a part of the log", err)
	}
	err = errors.Join(json.Unmarshal(added, &part.Added), json.Unmarshal(deletions, &part.Deletions))
	return part, err
}

func errTrimmed(version int64) error {
	return fault.Errorf(fault.VersionExpired, "the log entry of version %d has been trimmed: list the files, and follow the log from their version", version)
}

// NetChange tells from the file rows what a version added and removed, outside its parts. It reads all of the table's rows,
// and needs those of the files that were removed since, so it is only for a publisher whose transaction object is lost.
func (db *DB) NetChange(ctx context.Context, tableID string, version int64) (change txlog.Part, err error) {
	// Only the version of a stage or an undo has parts that add, and then it has nothing else.
	var allInParts bool
	err = db.pool.QueryRow(ctx, `SELECT EXISTS (SELECT FROM log_parts WHERE table_id = $1 AND version = $2 AND added IS NOT NULL)`,
		tableID, version).Scan(&allInParts)
	if allInParts || err != nil {
		return change, pgpool.Explain("looking for a version's parts", err)
	}
	added, err := pgpool.Collect(ctx, "finding a version's added files", db.pool, pgrow.ScanLive, `
		SELECT `+pgrow.LiveColumns+` FROM live_files WHERE key > $1 AND key < $2 AND added_version = $3
		UNION ALL SELECT `+pgrow.RemovedColumns+` FROM past_files WHERE key > $1 AND key < $2 AND added_version = $3 AND removed_version > $3
		ORDER BY key`, tableID, pgrow.PrefixEnd(tableID), version)
	if err := cmp.Or(err, pgrow.AddVectors(ctx, db.pool, tableID, version, added)); err != nil {
		return change, err
	}
	if change.Deletions, err = pgrow.Deletions(ctx, db.pool, tableID, pgrow.PrefixEnd(tableID), version-1, version); err != nil {
		return change, err
	}
	change.Added = pgrow.Column(added, func(f *datafile.Live) datafile.File { return f.File })
	change.Removed, err = pgpool.Collect(ctx, "finding a version's removed files", db.pool, pgx.RowTo[string], `
		SELECT substr(key, 13) FROM past_files WHERE table_id = $1 AND gone_at IS NULL AND removed_version = $2 AND added_version < $2
		EXCEPT SELECT unnest(removed) COLLATE "C" FROM log_parts WHERE table_id = $1 AND version = $2 ORDER BY 1`,
		tableID, version)
	return change, err
}

func scanEntry(row pgx.CollectableRow) (entry txlog.Entry, err error) {
	var outcomes pgtype.DriverBytes // not copied: it may name a million paths
	if err := row.Scan(&entry.Version, &entry.ID, &entry.Object, &entry.Digest, pgrow.TimeOrZero{Into: &entry.CommittedAt}, &outcomes); err != nil {
		return entry, err
	}
	err = json.Unmarshal(outcomes, &entry.Outcomes)
	return entry, err
}
