package postgres

import (
	"context"
	"errors"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/weir/weir/internal/core/fault"
	"github.com/weir/weir/internal/core/table"
)

func (w writes) saveEntries() error {
	type state = *table.State
	states := slices.DeleteFunc(slices.Clone(w.states), func(s state) bool { return s.Changes.Entry == nil })
	if len(states) == 0 {
		return nil
	}
	outcomes := make([]string, len(states))
	for i, s := range states {
		encoded, err := json.Marshal(s.Changes.Entry.Outcomes)
		if err != nil {
			return err
		}
		outcomes[i] = string(encoded)
	}
	w.Queue(`
		INSERT INTO log (table_id, version, id, object, digest, outcomes, committed_at)
		SELECT unnest($1::text[]), unnest($2::bigint[]), unnest($3::text[]), unnest($4::text[]), unnest($5::text[]), unnest($6::text[])::json, $7`,
		column(states, func(s state) string { return s.ID }),
		column(states, func(s state) int64 { return s.Changes.Entry.Version }),
		column(states, func(s state) string { return s.Changes.Entry.ID }),
		column(states, func(s state) string { return s.Changes.Entry.Object }),
		column(states, func(s state) string { return s.Changes.Entry.Digest }),
		outcomes, w.now())
	return nil
}

// Log returns the entries after one version and up to another, which must exist. It never skips one: if the first has
// been trimmed, the error is fault.VersionExpired.
func (db *DB) Log(ctx context.Context, tableID string, after, through int64, limit int) ([]table.Entry, error) {
	entries, err := readPage(ctx, "reading the log", db.pool, limit, scanEntry, `
		SELECT version, id, object, digest, committed_at, outcomes FROM log
		WHERE table_id = $1 AND version > $2 AND version <= $3 AND outcomes IS NOT NULL ORDER BY version`,
		tableID, after, min(through, after+int64(limit)))
	if err == nil && after < through && (len(entries.Items) == 0 || entries.Items[0].Version != after+1) {
		return nil, errTrimmed(after + 1)
	}
	return entries.Items, err
}

// LogPart reads one part of a commit. If its entry has been trimmed, the error is fault.VersionExpired.
func (db *DB) LogPart(ctx context.Context, tableID string, version int64, position, number int) (part table.Part, err error) {
	var added []byte
	err = db.pool.QueryRow(ctx, `SELECT removed, added FROM log_parts WHERE table_id = $1 AND version = $2 AND position = $3 AND part = $4`,
		tableID, version, position, number).Scan(&part.Removed, &added)
	if errors.Is(err, pgx.ErrNoRows) {
		return part, errTrimmed(version)
	}
	if err != nil || added == nil {
		return part, explain("reading a part of the log", err)
	}
	err = json.Unmarshal(added, &part.Added)
	return part, err
}

func errTrimmed(version int64) error {
	return fault.Errorf(fault.VersionExpired, "the log entry of version %d has been trimmed: list the files, and follow the log from their version", version)
}

// NetChange tells from the file rows what a version added and removed, outside its parts. It reads all of the table's rows,
// and needs those of the files that were removed since, so it is only for a publisher whose transaction object is lost.
func (db *DB) NetChange(ctx context.Context, tableID string, version int64) (change table.Part, err error) {
	// Only the version of a stage or an undo has parts that add, and then it has nothing else.
	var allInParts bool
	err = db.pool.QueryRow(ctx, `SELECT EXISTS (SELECT FROM log_parts WHERE table_id = $1 AND version = $2 AND added IS NOT NULL)`,
		tableID, version).Scan(&allInParts)
	if allInParts || err != nil {
		return change, explain("looking for a version's parts", err)
	}
	added, err := collect(ctx, "finding a version's added files", db.pool, scanLive, `
		SELECT `+liveColumns+` FROM live_files WHERE key > $1 AND key < $2 AND added_version = $3
		UNION ALL SELECT `+removedColumns+` FROM past_files WHERE key > $1 AND key < $2 AND added_version = $3 AND removed_version > $3
		ORDER BY key`, tableID, prefixEnd(tableID), version)
	if err != nil {
		return change, err
	}
	change.Added = column(added, (*table.Live).File)
	change.Removed, err = collect(ctx, "finding a version's removed files", db.pool, pgx.RowTo[string], `
		SELECT substr(key, 13) FROM past_files WHERE table_id = $1 AND gone_at IS NULL AND removed_version = $2 AND added_version < $2
		EXCEPT SELECT unnest(removed) COLLATE "C" FROM log_parts WHERE table_id = $1 AND version = $2 ORDER BY 1`,
		tableID, version)
	return change, err
}

func scanEntry(row pgx.CollectableRow) (entry table.Entry, err error) {
	var outcomes pgtype.DriverBytes // not copied: it may name a million paths
	if err := row.Scan(&entry.Version, &entry.ID, &entry.Object, &entry.Digest, timeOrZero{&entry.CommittedAt}, &outcomes); err != nil {
		return entry, err
	}
	err = json.Unmarshal(outcomes, &entry.Outcomes)
	return entry, err
}
