package postgres

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/weir/weir/internal/core/table"
)

// Rehearse writes the change without committing it. The caller must then end the change with an error.
func (tx *Tx) Rehearse(ctx context.Context) error {
	if err := tx.queueChanges(ctx); err != nil {
		return err
	}
	return tx.send(ctx, "saving a change", &tx.writes)
}

// save writes the state's changes and commits. For most changes that is one round trip.
func (tx *Tx) save(ctx context.Context) error {
	if err := tx.queueChanges(ctx); err != nil {
		return err
	}
	return commit(ctx, tx.conn, &tx.writes)
}

func commit(ctx context.Context, conn *pgxpool.Conn, batch *pgx.Batch) error {
	batch.Queue(`COMMIT`)
	return explain("saving a change", commitDurably(conn, func() error { return conn.SendBatch(ctx, batch).Close() }))
}

func (tx *Tx) queueChanges(ctx context.Context) error {
	if err := tx.finishRemovals(ctx); err != nil {
		return err
	}
	return tx.pending().queueAll()
}

func (tx *Tx) pending() writes { return writes{&tx.writes, []*table.State{tx.state}} }

// writes queues what has been done to some states, which have the same Now. What every batch of commits needs takes one
// statement for all of them.
type writes struct {
	*pgx.Batch
	states []*table.State
}

// owned is a value of one of the states.
type owned[T any] struct {
	state *table.State
	value T
}

// gathered puts the values of all states into one list.
func gathered[T any](w writes, values func(*table.State) []T) (all []owned[T]) {
	for _, s := range w.states {
		own := values(s)
		all = slices.Grow(all, len(own))
		for _, value := range own {
			all = append(all, owned[T]{s, value})
		}
	}
	return all
}

func (w writes) now() time.Time { return w.states[0].Now }

func (w writes) queueAll() error {
	if len(w.states) == 0 {
		return nil
	}
	for _, s := range w.states {
		s.Settle()
		s.Revision++
		w.saveDeadLetters(s)
		w.savePublished(s)
		w.saveDeadPrefixes(s)
		w.saveLeftovers(s)
		w.saveUndo(s)
	}
	w.saveFiles()
	w.saveVerdicts()
	w.saveTransactions()
	w.saveOffsets()
	w.saveTallies()
	return errors.Join(w.saveJobs(), w.saveEntries(), w.saveHeads())
}

func (w writes) saveHeads() error {
	heads := make([]string, len(w.states))
	for i, s := range w.states {
		head, err := json.Marshal(s.Head)
		if err != nil {
			return err
		}
		heads[i] = string(head)
		if s.Changes.Settings {
			encoded, err := encodeSettings(s.Settings)
			if err != nil {
				return err
			}
			w.Queue(`UPDATE tables SET settings = $2 WHERE id = $1`, s.ID, encoded)
		}
	}
	// Subscripts leave the planner no join that it could do without the key's index.
	w.Queue(`
		UPDATE tables SET (revision, version, head) = (
			SELECT ($2::bigint[])[i], ($3::bigint[])[i], ($4::text[])[i]::json FROM array_position($1::text[], id) AS i)
		WHERE id = ANY($1)`,
		column(w.states, func(s *table.State) string { return s.ID }), column(w.states, func(s *table.State) int64 { return s.Revision }),
		column(w.states, func(s *table.State) int64 { return s.Version }), heads)
	return nil
}

func (w writes) saveFiles() {
	// The order matters: one batch may add a file and remove it.
	w.insertFiles(gathered(w, func(s *table.State) []*table.Live { return s.Changes.Added }), ``)
	// An upsert finds each row through the key's index, which an UPDATE with a join need not.
	w.insertFiles(gathered(w, func(s *table.State) []*table.Live { return slices.Collect(maps.Values(s.Changes.Relocked)) }),
		`ON CONFLICT (key) DO UPDATE SET job_id = excluded.job_id, quarantine = excluded.quarantine`)
	for _, s := range w.states {
		byReplaced := map[bool][]string{}
		for _, path := range s.Changes.Removed {
			replaced := s.Removed[path] == table.RemovedByJob
			byReplaced[replaced] = append(byReplaced[replaced], path)
		}
		for replaced, removed := range byReplaced {
			w.removeFiles(s, removed, replaced)
		}
	}
}

func (w writes) removeFiles(s *table.State, all []string, replaced bool) {
	for paths := range slices.Chunk(all, largeState) {
		w.Queue(`
			WITH gone AS (DELETE FROM live_files WHERE key = ANY($1) RETURNING *)
			INSERT INTO removed_files (key, table_id, partition, size, rows, added_version, removed_version, stats, etag, replaced)
			SELECT key, $2, partition, size, rows, added_version, $3, stats, etag, $4 FROM gone`,
			keys(s.ID, paths), s.ID, s.Version, replaced)
	}
}

// insertFiles unnests in the select list, which streams its rows; in FROM, each array would first be copied to a table.
func (w writes) insertFiles(all []owned[*table.Live], onConflict string) {
	type live = owned[*table.Live]
	for files := range slices.Chunk(all, largeState) {
		w.Queue(`
			INSERT INTO live_files (key, partition, size, rows, added_version, added_at, job_id, quarantine, stats, etag)
			SELECT unnest($2::text[]), unnest($3::text[]), unnest($4::bigint[]), unnest($5::bigint[]),
				unnest($6::bigint[]), $1, unnest($7::text[]), unnest($8::text[]), unnest($9::bytea[]), unnest($10::text[]) `+onConflict,
			w.now(),
			column(files, func(f live) string { return f.state.ID + f.value.Path }),
			column(files, func(f live) string { return f.state.ID + string(f.value.Partition) }),
			column(files, func(f live) int64 { return f.value.Size }),
			column(files, func(f live) int64 { return f.value.Rows }),
			column(files, func(f live) int64 { return f.value.AddedVersion }),
			column(files, func(f live) string { return f.value.Job }),
			column(files, func(f live) string { return f.value.Quarantine }),
			column(files, func(f live) []byte { return f.value.Stats }),
			column(files, func(f live) string { return f.value.ETag }))
	}
}
