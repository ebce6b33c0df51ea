package pgtx

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/staging"
	"github.com/weir/weir/storage/postgres/pgpool"
	"github.com/weir/weir/storage/postgres/pgrow"
)

// StageNamed locks and returns the stage that has a name, or nil.
func (tx *Tx) StageNamed(ctx context.Context, name string) (*staging.Stage, error) {
	return tx.lockStage(ctx, pgrow.StageByName, tx.state.ID, name)
}

// Stage locks and returns a stage, or nil.
func (tx *Tx) Stage(ctx context.Context, id string) (*staging.Stage, error) {
	return tx.lockStage(ctx, pgrow.StageByID, id)
}

// lockStage does not wait out a large change to the stage, because the table's commits would wait with it.
func (tx *Tx) lockStage(ctx context.Context, sql string, args ...any) (*staging.Stage, error) {
	if _, err := tx.conn.Exec(ctx, `SET LOCAL lock_timeout = '2s'`); err != nil {
		return nil, pgpool.Explain("locking a stage", err)
	}
	stage, err := pgrow.OneStage(ctx, tx.conn, sql+` FOR UPDATE`, args...)
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	if ok && refusal.Code == pgpool.LockNotAvailable {
		return nil, fault.Errorf(fault.Unavailable, "the stage is busy with a large change")
	}
	return stage, err
}

// SaveStage stores a new or locked stage with the change.
func (tx *Tx) SaveStage(stage *staging.Stage) error { return pgrow.QueueStage(&tx.writes, stage) }

// Unhold ends a stage's hold on its partitions, leaving those of the table's other stages.
func (tx *Tx) Unhold(ctx context.Context, ended *staging.Stage) error {
	delete(tx.state.Stages, ended.ID)
	others, err := pgpool.Collect(ctx, "ending a stage's hold", tx.conn, pgrow.ScanStage, `SELECT record FROM stages WHERE id = ANY($1)`, slices.Collect(maps.Keys(tx.state.Stages)))
	if err != nil {
		return err
	}
	var batch pgx.Batch
	batch.Queue(`UPDATE partitions SET held_through = 0`+pgrow.SomePartitions, tx.state.ID, pgrow.PrefixEnd(tx.state.ID), pgrow.KeysOrNull(tx.state.ID, ended.Partitions))
	for _, other := range others {
		batch.Queue(`UPDATE partitions SET held_through = $4`+pgrow.SomePartitions+` AND held_through < $4`,
			tx.state.ID, pgrow.PrefixEnd(tx.state.ID), pgrow.KeysOrNull(tx.state.ID, other.Partitions), other.Base)
	}
	if err := tx.send(ctx, "ending a stage's hold", &batch); err != nil {
		return err
	}
	return tx.Recount(ctx, ended.Partitions)
}
