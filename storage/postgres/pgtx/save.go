package pgtx

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/rules/tablestate"
	"github.com/weir/weir/storage/postgres/pgpool"
	"github.com/weir/weir/storage/postgres/pgrow"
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
	return pgpool.Explain("saving a change", pgpool.CommitDurably(conn, func() error { return conn.SendBatch(ctx, batch).Close() }))
}

func (tx *Tx) queueChanges(ctx context.Context) error {
	if err := tx.finishRemovals(ctx); err != nil {
		return err
	}
	return tx.pending().queueAll()
}

func (tx *Tx) pending() writes { return writes{&tx.writes, []*tablestate.State{tx.state}} }

// writes queues what has been done to some states, which have the same Now. What every batch of commits needs takes one
// statement for all of them.
type writes struct {
	*pgx.Batch
	states []*tablestate.State
}

// owned is a value of one of the states.
type owned[T any] struct {
	state *tablestate.State
	value T
}

// gathered puts the values of all states into one list.
func gathered[T any](w writes, values func(*tablestate.State) []T) (all []owned[T]) {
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
		w.saveOrphans(s)
		w.saveUndo(s)
		w.saveWrite(s)
		w.saveDeletedKeys(s)
	}
	w.saveFiles()
	w.saveVerdicts()
	w.saveTransactions()
	w.saveOffsets()
	w.savePartitions()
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
			encoded, err := pgrow.EncodeSettings(s.Settings)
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
		pgrow.Column(w.states, func(s *tablestate.State) string { return s.ID }), pgrow.Column(w.states, func(s *tablestate.State) int64 { return s.Revision }),
		pgrow.Column(w.states, func(s *tablestate.State) int64 { return s.Version }), heads)
	return nil
}

func (w writes) saveFiles() {
	// The order matters: one batch may add a file and remove it.
	w.insertFiles(gathered(w, func(s *tablestate.State) []*datafile.Live { return s.Changes.Added }), ``)
	// An upsert finds each row through the key's index, which an UPDATE with a join need not.
	w.insertFiles(gathered(w, func(s *tablestate.State) []*datafile.Live { return slices.Collect(maps.Values(s.Changes.Relocked)) }),
		`ON CONFLICT (key) DO UPDATE SET job_id = excluded.job_id, quarantine = excluded.quarantine`)
	for _, s := range w.states {
		w.saveVectors(s)
		byReplaced := map[bool][]string{}
		for _, path := range s.Changes.Removed {
			replaced := s.Removed[path] == tablestate.RemovedByJob
			byReplaced[replaced] = append(byReplaced[replaced], path)
		}
		for replaced, removed := range byReplaced {
			w.removeFiles(s, removed, replaced)
		}
	}
}

func (w writes) removeFiles(s *tablestate.State, all []string, replaced bool) {
	for paths := range slices.Chunk(all, largeState) {
		w.Queue(`
			WITH gone AS (DELETE FROM live_files WHERE key = ANY($1) RETURNING *)
			INSERT INTO removed_files (key, table_id, partition, size, rows, added_version, removed_version, stats, etag, traits, replaced)
			SELECT key, $2, partition, size, rows, added_version, $3, stats, etag, traits, $4 FROM gone`,
			pgrow.Keys(s.ID, paths), s.ID, s.Version, replaced)
	}
}

// insertFiles unnests in the select list, which streams its rows; in FROM, each array would first be copied to a table.
func (w writes) insertFiles(all []owned[*datafile.Live], onConflict string) {
	type live = owned[*datafile.Live]
	for files := range slices.Chunk(all, largeState) {
		w.Queue(`
			INSERT INTO live_files (key, partition, size, rows, added_version, added_at, job_id, quarantine, stats, etag, traits)
			SELECT unnest($2::text[]), unnest($3::text[]), unnest($4::bigint[]), unnest($5::bigint[]),
				unnest($6::bigint[]), $1, unnest($7::text[]), unnest($8::text[]), unnest($9::bytea[]), unnest($10::text[]), unnest($11::smallint[]) `+onConflict,
			w.now(),
			pgrow.Column(files, func(f live) string { return f.state.ID + f.value.Path }),
			pgrow.Column(files, func(f live) string { return f.state.ID + string(f.value.Partition) }),
			pgrow.Column(files, func(f live) int64 { return f.value.Size }),
			pgrow.Column(files, func(f live) int64 { return f.value.Rows }),
			pgrow.Column(files, func(f live) int64 { return f.value.AddedVersion }),
			pgrow.Column(files, func(f live) string { return f.value.Job }),
			pgrow.Column(files, func(f live) string { return f.value.Quarantine }),
			pgrow.Column(files, func(f live) []byte { return f.value.Stats }),
			pgrow.Column(files, func(f live) string { return f.value.ETag }),
			pgrow.Column(files, func(f live) int16 { return int16(f.value.Traits) }))
	}
}
