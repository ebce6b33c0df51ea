package pgrow

import (
	"context"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/internal/model/staging"
	"github.com/weir/weir/storage/postgres/pgpool"
)

const (
	StageByName = `SELECT record FROM stages WHERE table_id = $1 AND name = $2 AND state <> 'dropped'`
	StageByID   = `SELECT record FROM stages WHERE id = $1`
	saveStage   = `
		INSERT INTO stages VALUES ($1, $2, $3, $4, $5, $6)
		ON CONFLICT (id) DO UPDATE SET state = excluded.state, swept = excluded.swept, record = excluded.record`
)

func ScanStage(row pgx.CollectableRow) (*staging.Stage, error) {
	record, err := pgx.RowTo[[]byte](row)
	if err != nil {
		return nil, err
	}
	var stage staging.Stage
	return &stage, json.Unmarshal(record, &stage)
}

// OneStage returns nil if there is none.
func OneStage(ctx context.Context, q pgpool.Querier, sql string, args ...any) (*staging.Stage, error) {
	stages, err := pgpool.Collect(ctx, "reading a stage", q, ScanStage, sql, args...)
	if len(stages) == 0 {
		return nil, err
	}
	return stages[0], nil
}

func QueueStage(batch *pgx.Batch, s *staging.Stage) error {
	record, err := json.Marshal(s)
	batch.Queue(saveStage, s.ID, s.TableID, s.Name, string(s.State), s.Swept, record)
	return err
}
