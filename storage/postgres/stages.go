package postgres

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/weir/weir/internal/core/fault"
	"github.com/weir/weir/internal/core/page"
	"github.com/weir/weir/internal/core/table"
)

const (
	stageByName = `SELECT record FROM stages WHERE table_id = $1 AND name = $2 AND state <> 'dropped'`
	stageByID   = `SELECT record FROM stages WHERE id = $1`
	saveStage   = `
		INSERT INTO stages VALUES ($1, $2, $3, $4, $5, $6)
		ON CONFLICT (id) DO UPDATE SET state = excluded.state, swept = excluded.swept, record = excluded.record`
)

func scanStage(row pgx.CollectableRow) (*table.Stage, error) {
	record, err := pgx.RowTo[[]byte](row)
	if err != nil {
		return nil, err
	}
	var stage table.Stage
	return &stage, json.Unmarshal(record, &stage)
}

// oneStage returns nil if there is none.
func oneStage(ctx context.Context, q querier, sql string, args ...any) (*table.Stage, error) {
	stages, err := collect(ctx, "reading a stage", q, scanStage, sql, args...)
	if len(stages) == 0 {
		return nil, err
	}
	return stages[0], nil
}

func queueStage(batch *pgx.Batch, s *table.Stage) error {
	record, err := json.Marshal(s)
	batch.Queue(saveStage, s.ID, s.TableID, s.Name, string(s.State), s.Swept, record)
	return err
}

// Stage returns the stage that has a name, or nil. If it has a receipt, no failover can lose that.
func (db *DB) Stage(ctx context.Context, tableID, name string) (*table.Stage, error) {
	stage, err := readOneDurably(ctx, db, scanStage, func(s *table.Stage) bool { return s.Receipt != nil }, stageByName, tableID, name)
	return stage, explain("reading a stage", err)
}

// Stages lists a table's stages that have not ended, in order of name.
func (db *DB) Stages(ctx context.Context, tableID string, r page.Range) (page.Of[*table.Stage], error) {
	return readPage(ctx, "listing stages", db.pool, r.Limit, scanStage, `
		SELECT record FROM stages WHERE table_id = $1 AND name > $2 AND state <> 'dropped' AND state <> 'published' ORDER BY name LIMIT $3`,
		tableID, r.After, r.Limit+1)
}

// UnsweptStages returns the stages of all tables that are in use or have left something behind.
func (db *DB) UnsweptStages(ctx context.Context) ([]*table.Stage, error) {
	return collect(ctx, "finding stages to sweep", db.pool, scanStage, `SELECT record FROM stages WHERE NOT swept AND (SELECT deleted_at IS NULL FROM tables WHERE tables.id = table_id)`)
}

// StageNamed locks and returns the stage that has a name, or nil.
func (tx *Tx) StageNamed(ctx context.Context, name string) (*table.Stage, error) {
	return tx.lockStage(ctx, stageByName, tx.state.ID, name)
}

// Stage locks and returns a stage, or nil.
func (tx *Tx) Stage(ctx context.Context, id string) (*table.Stage, error) {
	return tx.lockStage(ctx, stageByID, id)
}

// lockStage does not wait out a large change to the stage, because the table's commits would wait with it.
func (tx *Tx) lockStage(ctx context.Context, sql string, args ...any) (*table.Stage, error) {
	if _, err := tx.conn.Exec(ctx, `SET LOCAL lock_timeout = '2s'`); err != nil {
		return nil, explain("locking a stage", err)
	}
	stage, err := oneStage(ctx, tx.conn, sql+` FOR UPDATE`, args...)
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	if ok && refusal.Code == lockNotAvailable {
		return nil, fault.Errorf(fault.Unavailable, "the stage is busy with a large change")
	}
	return stage, err
}

// SaveStage stores a new or locked stage with the change.
func (tx *Tx) SaveStage(stage *table.Stage) error { return queueStage(&tx.writes, stage) }

// Unhold ends a stage's hold on its partitions, leaving those of the table's other stages.
func (tx *Tx) Unhold(ctx context.Context, ended *table.Stage) error {
	delete(tx.state.Stages, ended.ID)
	others, err := collect(ctx, "ending a stage's hold", tx.conn, scanStage, `SELECT record FROM stages WHERE id = ANY($1)`, slices.Collect(maps.Keys(tx.state.Stages)))
	if err != nil {
		return err
	}
	var batch pgx.Batch
	batch.Queue(`UPDATE partitions SET held_through = 0`+somePartitions, tx.state.ID, prefixEnd(tx.state.ID), keysOrNull(tx.state.ID, ended.Partitions))
	for _, other := range others {
		batch.Queue(`UPDATE partitions SET held_through = $4`+somePartitions+` AND held_through < $4`,
			tx.state.ID, prefixEnd(tx.state.ID), keysOrNull(tx.state.ID, other.Partitions), other.Base)
	}
	if err := tx.send(ctx, "ending a stage's hold", &batch); err != nil {
		return err
	}
	return tx.Recount(ctx, ended.Partitions)
}

// StageTx is one change to a stage, made while holding the stage's row but not the table's head, so that commits go on.
type StageTx struct {
	stage *table.Stage
	now   time.Time
	tx    pgx.Tx
}

// Stage is what the caller decides on. It is saved when the change ends.
func (stx *StageTx) Stage() *table.Stage { return stx.stage }

// Now is Postgres's clock, read while holding the stage's row.
func (stx *StageTx) Now() time.Time { return stx.now }

// ChangeStage locks a stage, lets decide change it, and saves it.
func (db *DB) ChangeStage(ctx context.Context, id string, decide func(*StageTx) error) (*table.Stage, error) {
	var refusal error
	stx := &StageTx{}
	err := db.transact(ctx, func(tx pgx.Tx) error {
		if err := stx.lock(ctx, tx, id); err != nil {
			return err
		}
		refusal = decide(stx)
		if refusal != nil {
			return refusal
		}
		var save pgx.Batch
		if err := queueStage(&save, stx.stage); err != nil {
			return err
		}
		return tx.SendBatch(ctx, &save).Close()
	})
	return stx.stage, cmp.Or(refusal, explain("changing a stage", err))
}

func (stx *StageTx) lock(ctx context.Context, tx pgx.Tx, id string) error {
	stage, err := oneStage(ctx, tx, stageByID+` FOR UPDATE`, id)
	if err != nil {
		return err
	}
	if stage == nil {
		return fault.Errorf(fault.StageNotFound, "the stage has been dropped")
	}
	stx.stage = stage
	stx.tx = tx
	return tx.QueryRow(ctx, `SELECT clock_timestamp()`).Scan(timeOrZero{&stx.now})
}

// SweepStage deletes some of what is stored for a stage that has ended, and reports whether more is left. The files
// that a dropped stage added become leftovers. With the last step, a dropped stage's row goes too.
func (db *DB) SweepStage(ctx context.Context, s *table.Stage, limit int) (more bool, err error) {
	first := s.TableID + s.ID
	var changes int
	err = db.pool.QueryRow(ctx, `
		WITH gone AS (
			DELETE FROM stage_changes WHERE key = ANY(ARRAY(SELECT key FROM stage_changes WHERE key > $1 AND key < $2 LIMIT $3))
			RETURNING key, kind
		), noted AS (
			INSERT INTO leftovers SELECT $4::text || substr(key, 25), $4, false, $5, now() FROM gone WHERE $6 AND kind <> 'removed' ORDER BY key
			ON CONFLICT (key) DO UPDATE SET closed_at = greatest(leftovers.closed_at, excluded.closed_at)
		)
		SELECT count(*) FROM gone`, first, prefixEnd(first), limit, s.TableID, s.CreatedAt, s.State == table.StageDropped).Scan(&changes)
	if err != nil {
		return false, explain("sweeping a stage", err)
	}
	requests, err := db.exec(ctx, "sweeping a stage", `
		DELETE FROM stage_requests WHERE key = ANY(ARRAY(SELECT key FROM stage_requests WHERE key > $1 AND key < $2 LIMIT $3))`, first, prefixEnd(first), limit)
	more = changes == limit || requests == int64(limit)
	if more || err != nil {
		return more, err
	}
	if s.State == table.StageDropped {
		_, err = db.exec(ctx, "sweeping a stage", `DELETE FROM stages WHERE id = $1`, s.ID)
		return false, err
	}
	_, err = db.ChangeStage(ctx, s.ID, func(stx *StageTx) error {
		stx.stage.Swept = stx.stage.State == table.StagePublished
		return nil
	})
	return false, err
}
