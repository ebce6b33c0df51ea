package jobs

import (
	"context"
	"log/slog"
	"time"

	"github.com/weir/weir/internal/core/page"
	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/internal/service/catalog"
	"github.com/weir/weir/internal/service/health"
	"github.com/weir/weir/internal/support/metrics"
	"github.com/weir/weir/storage/redis"
)

// DB is what the service asks of Postgres, outside a change.
type DB interface {
	Job(ctx context.Context, id string) (*table.Job, error)
	Jobs(ctx context.Context, tableID string, state table.JobState, r page.Range) (page.Of[*table.Job], error)
	DueJobs(ctx context.Context, limit int) ([]table.JobRef, error)
	Heartbeat(ctx context.Context, ref table.JobRef, rowsDone *int64, stall table.Seconds) (time.Time, error)
	TablesToPlan(ctx context.Context) ([]string, error)
	Partitions(ctx context.Context, tableID string, r page.Range) (page.Of[*table.Tally], error)
	Quarantined(ctx context.Context, tableID string, r page.Range) (page.Of[*table.Live], error)
}

// Queue is what the service asks of Redis: whether a job's result could have been queued, and whether it has been.
type Queue interface {
	Ping(ctx context.Context) error
	Pending(ctx context.Context, tableID string, ids []string) ([]redis.Pending, error)
}

// Bucket tells whether the object store answers.
type Bucket interface {
	Ping(ctx context.Context) error
}

// PlanTx is what planning asks of a transaction.
type PlanTx interface {
	State() *table.State
	FreeFiles(ctx context.Context, tallies []*table.Tally, limit int64) (map[table.PartitionKey][]*table.Live, error)
}

// Tx is what the service asks of a transaction.
type Tx interface {
	PlanTx
	TalliesToPlan(ctx context.Context, limit int) ([]*table.Tally, error)
	NextJobs(ctx context.Context, group string, limit int) ([]*table.Job, error)
}

// Deps are what the service works with.
type Deps struct {
	DB     DB
	Queue  Queue
	Bucket Bucket

	View    *catalog.View
	Gate    catalog.Changer[Tx]
	Clock   *catalog.Clock
	Health  *health.Reporter
	Metrics *metrics.Metrics
	Log     *slog.Logger
}
