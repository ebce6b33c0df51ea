package postgres

import (
	"cmp"
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/page"
	"github.com/weir/weir/internal/model/staging"
	"github.com/weir/weir/storage/postgres/pgpool"
	"github.com/weir/weir/storage/postgres/pgrow"
)

// Stage returns the stage that has a name, or nil. If it has a receipt, no failover can lose that.
func (db *DB) Stage(ctx context.Context, tableID, name string) (*staging.Stage, error) {
	stage, err := pgpool.ReadOneDurably(ctx, db.pool, pgrow.ScanStage, func(s *staging.Stage) bool { return s.Receipt != nil }, pgrow.StageByName, tableID, name)
	return stage, pgpool.Explain("reading a stage", err)
}

// Stages lists a table's stages that have not ended, in order of name.
func (db *DB) Stages(ctx context.Context, tableID string, r page.Range) (page.Of[*staging.Stage], error) {
	return pgrow.ReadPage(ctx, "listing stages", db.pool, r.Limit, pgrow.ScanStage, `
		SELECT record FROM stages WHERE table_id = $1 AND name > $2 AND state <> 'dropped' AND state <> 'published' ORDER BY name LIMIT $3`,
		tableID, r.After, r.Limit+1)
}

// UnsweptStages returns the stages of all tables that are in use or have left something behind.
func (db *DB) UnsweptStages(ctx context.Context) ([]*staging.Stage, error) {
	return pgpool.Collect(ctx, "finding stages to sweep", db.pool, pgrow.ScanStage, `SELECT record FROM stages WHERE NOT swept AND (SELECT deleted_at IS NULL FROM tables WHERE tables.id = table_id)`)
}

// StageTx is one change to a stage, made while holding the stage's row but not the table's head, so that commits go on.
type StageTx struct {
	stage *staging.Stage
	now   time.Time
	tx    pgx.Tx
}

// Stage is what the caller decides on. It is saved when the change ends.
func (stx *StageTx) Stage() *staging.Stage { return stx.stage }

// Now is Postgres's clock, read while holding the stage's row.
func (stx *StageTx) Now() time.Time { return stx.now }

// ChangeStage locks a stage, lets decide change it, and saves it.
func (db *DB) ChangeStage(ctx context.Context, id string, decide func(*StageTx) error) (*staging.Stage, error) {
	var refusal error
	stx := &StageTx{}
	err := db.pool.Transact(ctx, func(tx pgx.Tx) error {
		if err := stx.lock(ctx, tx, id); err != nil {
			return err
		}
		refusal = decide(stx)
		if refusal != nil {
			return refusal
		}
		var save pgx.Batch
		if err := pgrow.QueueStage(&save, stx.stage); err != nil {
			return err
		}
		return tx.SendBatch(ctx, &save).Close()
	})
	return stx.stage, cmp.Or(refusal, pgpool.Explain("changing a stage", err))
}

func (stx *StageTx) lock(ctx context.Context, tx pgx.Tx, id string) error {
	stage, err := pgrow.OneStage(ctx, tx, pgrow.StageByID+` FOR UPDATE`, id)
	if err != nil {
		return err
	}
	if stage == nil {
		return fault.Errorf(fault.StageNotFound, "the stage has been dropped")
	}
	stx.stage = stage
	stx.tx = tx
	return tx.QueryRow(ctx, `SELECT clock_timestamp()`).Scan(pgrow.TimeOrZero{Into: &stx.now})
}

// SweepStage deletes some of what is stored for a stage that has ended, and reports whether more is left. The files
// that a dropped stage added become orphan files. With the last step, a dropped stage's row goes too.
func (db *DB) SweepStage(ctx context.Context, s *staging.Stage, limit int) (more bool, err error) {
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
		SELECT count(*) FROM gone`, first, pgrow.PrefixEnd(first), limit, s.TableID, s.CreatedAt, s.State == staging.StageDropped).Scan(&changes)
	if err != nil {
		return false, pgpool.Explain("sweeping a stage", err)
	}
	requests, err := db.exec(ctx, "sweeping a stage", `
		DELETE FROM stage_requests WHERE key = ANY(ARRAY(SELECT key FROM stage_requests WHERE key > $1 AND key < $2 LIMIT $3))`, first, pgrow.PrefixEnd(first), limit)
	more = changes == limit || requests == int64(limit)
	if more || err != nil {
		return more, err
	}
	if s.State == staging.StageDropped {
		_, err = db.exec(ctx, "sweeping a stage", `DELETE FROM stages WHERE id = $1`, s.ID)
		return false, err
	}
	_, err = db.ChangeStage(ctx, s.ID, func(stx *StageTx) error {
		stx.stage.Swept = stx.stage.State == staging.StagePublished
		return nil
	})
	return false, err
}
