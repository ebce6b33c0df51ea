package postgres

import (
	"context"
	"fmt"
	"iter"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/page"
	"github.com/weir/weir/internal/model/staging"
	"github.com/weir/weir/storage/postgres/pgpool"
	"github.com/weir/weir/storage/postgres/pgrow"
)

const (
	stagedColumns = `substr(key, 25), kind, partition, size, rows, stats, etag, traits`
	// baseFiles are the files of the table $1 at the version $2 in the partition $3.
	baseFiles = `
		SELECT key FROM live_files WHERE partition = $3 AND added_version <= $2
		UNION ALL SELECT key FROM past_files
		WHERE table_id = $1 AND gone_at IS NULL AND removed_version > $2 AND added_version <= $2 AND partition = $3`
)

func scanStaged(row pgx.CollectableRow) (*staging.Staged, error) {
	var s staging.Staged
	err := row.Scan(&s.Path, &s.Kind, &s.Partition, &s.Size, &s.Rows, (*[]byte)(&s.Stats), &s.ETag, &s.Traits)
	return &s, err
}

func stagedPath(s *staging.Staged) string { return s.Path }

// layerName sorts as the number does.
func layerName(layer int64) string { return fmt.Sprintf("%012x", layer) }

// Diff lists what a stage adds and removes, in order of path.
func (db *DB) Diff(ctx context.Context, s *staging.Stage, r page.Range) (page.Of[*staging.Staged], error) {
	first := s.TableID + s.ID
	return pgrow.ReadPage(ctx, "listing a stage's diff", db.pool, r.Limit, scanStaged, `
		SELECT `+stagedColumns+` FROM stage_changes WHERE key > $1 AND key < $2 AND kind <> 'undone' ORDER BY key LIMIT $3`,
		first+r.After, pgrow.PrefixEnd(first), r.Limit+1)
}

// StagedFiles yields those that a stage adds.
func (db *DB) StagedFiles(ctx context.Context, s *staging.Stage) iter.Seq2[*datafile.Live, error] {
	const filesPerPage = 5000
	read := func(r page.Range) (page.Of[*staging.Staged], error) { return db.Diff(ctx, s, r) }
	return func(yield func(*datafile.Live, error) bool) {
		for change, err := range page.All(page.Range{Limit: filesPerPage}, stagedPath, read) {
			if err != nil {
				yield(nil, err)
				return
			}
			if change.Kind == staging.Added && !yield(&change.Live, nil) {
				return
			}
		}
	}
}

// Layer yields the changes in one layer of a stage whose paths have a prefix, in order, from r on.
func (db *DB) Layer(ctx context.Context, s *staging.Stage, layer int64, prefix string, r page.Range) iter.Seq2[*staging.Staged, error] {
	first := layerName(layer) + s.TableID + s.ID
	return page.All(r, stagedPath, func(r page.Range) (page.Of[*staging.Staged], error) {
		return pgrow.ReadPage(ctx, "reading a stage's layer", db.pool, r.Limit, scanStaged, `
			SELECT `+stagedColumns+` FROM stage_changes
			WHERE layer || key > $1 AND layer || key >= $2 AND layer || key < $3 ORDER BY layer || key LIMIT $4`,
			first+r.After, first+prefix, pgrow.PrefixEnd(first+prefix), r.Limit+1)
	})
}

// Remember records a change's id with its digest, and returns the digest that the id had before, if any.
func (stx *StageTx) Remember(ctx context.Context, id, digest string) (before string, err error) {
	err = stx.tx.QueryRow(ctx, `
		WITH new AS (INSERT INTO stage_requests VALUES ($1, $2) ON CONFLICT DO NOTHING)
		SELECT coalesce((SELECT digest FROM stage_requests WHERE key = $1), '')`, stx.stage.TableID+stx.stage.ID+id, digest).Scan(&before)
	return before, pgpool.Explain("recording a change's id", err)
}

// View loads what the stage and its table know of some paths.
func (stx *StageTx) View(ctx context.Context, paths []string) (staging.StageView, error) {
	view := staging.StageView{Staged: map[string]*staging.Staged{}, Base: map[string]datafile.PartitionKey{}, Taken: map[string]bool{}}
	var batch pgx.Batch
	pgrow.QueueByKeys(&batch, `SELECT `+stagedColumns+` FROM stage_changes WHERE key = ANY($1)`, pgrow.Keys(stx.stage.TableID+stx.stage.ID, paths), func(row pgx.CollectableRow) error {
		staged, err := scanStaged(row)
		view.Staged[staged.Path] = staged
		return err
	})
	// One statement, so that a file which is being removed is seen exactly once.
	pgrow.QueueByKeys(&batch, `
		SELECT key, partition, added_version, NULL FROM live_files WHERE key = ANY($1)
		UNION ALL SELECT key, partition, added_version, removed_version FROM past_files WHERE key = ANY($1)`,
		pgrow.Keys(stx.stage.TableID, paths), func(row pgx.CollectableRow) error {
			var key, partition string
			var added int64
			var removed *int64
			if err := row.Scan(&key, &partition, &added, &removed); err != nil {
				return err
			}
			view.Taken[pgrow.TrimTableID(key)] = true
			if added <= stx.stage.Base && (removed == nil || *removed > stx.stage.Base) {
				view.Base[pgrow.TrimTableID(key)] = datafile.PartitionKey(pgrow.TrimTableID(partition))
			}
			return nil
		})
	return view, pgpool.Explain("loading staged paths", stx.tx.SendBatch(ctx, &batch).Close())
}

// Put writes changes into the open layer.
func (stx *StageTx) Put(ctx context.Context, changes []*staging.Staged) error {
	if len(changes) == 0 {
		return nil
	}
	type staged = *staging.Staged
	_, err := stx.tx.Exec(ctx, `
		INSERT INTO stage_changes
		SELECT $1 || path, $2, kind, partition, size, rows, stats, etag, traits
		FROM unnest($3::text[], $4::text[], $5::text[], $6::bigint[], $7::bigint[], $8::bytea[], $9::text[], $10::smallint[])
			AS c(path, kind, partition, size, rows, stats, etag, traits)
		ON CONFLICT (key) DO UPDATE SET layer = excluded.layer, kind = excluded.kind, partition = excluded.partition,
			size = excluded.size, rows = excluded.rows, stats = excluded.stats, etag = excluded.etag, traits = excluded.traits`,
		stx.stage.TableID+stx.stage.ID, layerName(stx.stage.Layer),
		pgrow.Column(changes, stagedPath),
		pgrow.Column(changes, func(c staged) string { return string(c.Kind) }),
		pgrow.Column(changes, func(c staged) string { return string(c.Partition) }),
		pgrow.Column(changes, func(c staged) int64 { return c.Size }),
		pgrow.Column(changes, func(c staged) int64 { return c.Rows }),
		pgrow.Column(changes, func(c staged) []byte { return c.Stats }),
		pgrow.Column(changes, func(c staged) string { return c.ETag }),
		pgrow.Column(changes, func(c staged) int16 { return int16(c.Traits) }))
	return pgpool.Explain("staging changes", err)
}

// Empty removes a partition's files from the stage, and returns how many of them were base files and how many staged.
func (stx *StageTx) Empty(ctx context.Context, key datafile.PartitionKey) (base, staged int64, err error) {
	first := stx.stage.TableID + stx.stage.ID
	err = stx.tx.QueryRow(ctx, `
		WITH base AS (
			INSERT INTO stage_changes (key, layer, kind) SELECT $4::text || substr(key, 13), $5, 'removed' FROM (`+baseFiles+`) f
			ON CONFLICT DO NOTHING RETURNING 1
		), staged AS (
			UPDATE stage_changes SET kind = 'undone', layer = $5 WHERE key > $4 AND key < $6 AND kind = 'added' AND partition = $7 RETURNING 1
		)
		SELECT (SELECT count(*) FROM base), (SELECT count(*) FROM staged)`,
		stx.stage.TableID, stx.stage.Base, stx.stage.TableID+string(key), first, layerName(stx.stage.Layer), pgrow.PrefixEnd(first), string(key)).Scan(&base, &staged)
	return base, staged, pgpool.Explain("emptying a staged partition", err)
}
