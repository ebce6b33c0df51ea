package jobs

import (
	"context"
	"iter"
	"log/slog"
	"time"

	"github.com/weir/weir/internal/model/compaction"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/page"
	"github.com/weir/weir/internal/model/staging"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/replica/health"
	"github.com/weir/weir/internal/replica/pgclock"
	"github.com/weir/weir/internal/replica/tablecache"
	"github.com/weir/weir/internal/replica/tablegate"
	"github.com/weir/weir/internal/rules/tablestate"
	"github.com/weir/weir/internal/support/metrics"
	"github.com/weir/weir/storage/redis"
)

// DB is what the service asks of Postgres, outside a change.
type DB interface {
	Job(ctx context.Context, id string) (*compaction.Job, error)
	Jobs(ctx context.Context, tableID string, state compaction.JobState, r page.Range) (page.Of[*compaction.Job], error)
	DueJobs(ctx context.Context, limit int) ([]compaction.JobRef, error)
	Heartbeat(ctx context.Context, ref compaction.JobRef, rowsDone *int64, stall table.Seconds) (time.Time, error)
	TablesToPlan(ctx context.Context) ([]string, error)
	Partitions(ctx context.Context, tableID string, r page.Range) (page.Of[*compaction.PartitionCounts], error)
	Stages(ctx context.Context, tableID string, r page.Range) (page.Of[*staging.Stage], error)
	StagedFiles(ctx context.Context, s *staging.Stage) iter.Seq2[*datafile.Live, error]
	FilesWithout(ctx context.Context, tableID string, traits datafile.Traits, r page.Range) (page.Of[*datafile.Live], error)
	AllFiles(ctx context.Context, tableID string, version int64, prefix, after string, firstPage int) iter.Seq2[*datafile.Live, error]
	Quarantined(ctx context.Context, tableID string, r page.Range) (page.Of[*datafile.Live], error)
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
	State() *tablestate.State
	FreeFiles(ctx context.Context, partitionCounts []*compaction.PartitionCounts, limit int64) (map[datafile.PartitionKey][]*datafile.Live, error)
}

// Tx is what the service asks of a transaction.
type Tx interface {
	PlanTx
	PartitionsToPlan(ctx context.Context, limit int) ([]*compaction.PartitionCounts, error)
	NextJobs(ctx context.Context, group string, limit int) ([]*compaction.Job, error)
}

// Deps are what the service works with.
type Deps struct {
	DB     DB
	Queue  Queue
	Bucket Bucket

	Cache   *tablecache.Cache
	Gate    tablegate.Changer[Tx]
	Clock   *pgclock.Clock
	Health  *health.Reporter
	Metrics *metrics.Metrics
	Log     *slog.Logger
}
