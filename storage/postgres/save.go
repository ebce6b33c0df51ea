package postgres

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/weir/weir/internal/core/table"
)

// ErrRehearsed ends a change that Rehearse has found no fault with.
var ErrRehearsed = errors.New("the change was only rehearsed")

// Rehearse writes the change without committing it. It always returns an error, which must end the change.
func (tx *Tx) Rehearse(ctx context.Context) error {
	if err := tx.queueChanges(ctx); err != nil {
		return err
	}
	return cmp.Or(tx.send(ctx, "saving a change", &tx.writes), ErrRehearsed)
}

// save writes the state's changes and commits. For most changes that is one round trip.
func (tx *Tx) save(ctx context.Context) error {
	if err := tx.queueChanges(ctx); err != nil {
		return err
	}
	tx.writes.Queue(`COMMIT`)
	return explain("saving a change", commitDurably(tx.conn, func() error { return tx.conn.SendBatch(ctx, &tx.writes).Close() }))
}

func (tx *Tx) queueChanges(ctx context.Context) error {
	if err := tx.finishRemovals(ctx); err != nil {
		return err
	}
	tx.State.Settle()
	tx.State.Revision++
	tx.saveFiles()
	tx.saveVerdicts()
	tx.saveTransaction()
	tx.saveDeadLetters()
	tx.savePublished()
	tx.saveOffsets()
	tx.saveTallies()
	tx.saveDeadPrefixes()
	tx.saveLeftovers()
	for _, save := range []func() error{tx.saveJobs, tx.saveEntry, tx.saveHead} {
		if err := save(); err != nil {
			return err
		}
	}
	return nil
}

// saveHead writes the members that this release knows. A trigger keeps any others.
func (tx *Tx) saveHead() error {
	head, err := json.Marshal(tx.State.Head)
	if err != nil {
		return err
	}
	var settings []byte
	if tx.State.Changes.Settings {
		if settings, err = encodeSettings(tx.State.Settings); err != nil {
			return err
		}
	}
	tx.writes.Queue(`UPDATE tables SET revision = $2, version = $3, head = $4, settings = coalesce($5, settings) WHERE id = $1`,
		tx.State.ID, tx.State.Revision, tx.State.Version, head, settings)
	return nil
}

func (tx *Tx) saveFiles() {
	// The order matters: one batch may add a file and remove it.
	tx.insertFiles(tx.State.Changes.Added, ``)
	// An upsert finds each row through the key's index, which an UPDATE with a join need not.
	tx.insertFiles(slices.Collect(maps.Values(tx.State.Changes.Relocked)),
		`ON CONFLICT (key) DO UPDATE SET job_id = excluded.job_id, quarantine = excluded.quarantine`)
	byReplaced := map[bool][]string{}
	for _, path := range tx.State.Changes.Removed {
		replaced := tx.State.Replaced[path]
		byReplaced[replaced] = append(byReplaced[replaced], path)
	}
	for replaced, removed := range byReplaced {
		tx.removeFiles(removed, replaced)
	}
}

func (tx *Tx) removeFiles(all []string, replaced bool) {
	for paths := range slices.Chunk(all, largeState) {
		tx.writes.Queue(`
			WITH gone AS (DELETE FROM live_files WHERE key = ANY($1) RETURNING *)
			INSERT INTO removed_files (key, table_id, partition, size, rows, added_version, removed_version, stats, replaced)
			SELECT key, $2, partition, size, rows, added_version, $3, stats, $4 FROM gone`,
			keys(tx.State.ID, paths), tx.State.ID, tx.State.Version, replaced)
	}
}

// insertFiles unnests in the select list, which streams its rows; in FROM, each array would first be copied to a table.
func (tx *Tx) insertFiles(all []*table.Live, onConflict string) {
	type live = *table.Live
	for files := range slices.Chunk(all, largeState) {
		tx.writes.Queue(`
			INSERT INTO live_files (key, partition, size, rows, added_version, added_at, job_id, quarantine, stats)
			SELECT $1 || unnest($3::text[]), $1 || unnest($4::text[]), unnest($5::bigint[]), unnest($6::bigint[]),
				unnest($7::bigint[]), $2, unnest($8::text[]), unnest($9::text[]), unnest($10::bytea[]) `+onConflict,
			tx.State.ID, tx.State.Now,
			column(files, func(f live) string { return f.Path }),
			column(files, func(f live) string { return string(f.Partition) }),
			column(files, func(f live) int64 { return f.Size }),
			column(files, func(f live) int64 { return f.Rows }),
			column(files, func(f live) int64 { return f.AddedVersion }),
			column(files, func(f live) string { return f.Job }),
			column(files, func(f live) string { return f.Quarantine }),
			column(files, func(f live) []byte { return f.Stats }))
	}
}

func (tx *Tx) saveOffsets() {
	if len(tx.State.Changes.Offsets) == 0 {
		return
	}
	sources := slices.Collect(maps.Keys(tx.State.Changes.Offsets))
	tx.writes.Queue(`
		INSERT INTO offsets SELECT * FROM unnest($1::text[], $2::bigint[]) ON CONFLICT (key) DO UPDATE SET value = excluded.value`,
		keys(tx.State.ID, sources), column(sources, func(source string) int64 { return tx.State.Changes.Offsets[source] }))
}
