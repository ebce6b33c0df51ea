package stages

import (
	"context"
	"iter"
	"log/slog"
	"time"

	"github.com/weir/weir/batching/transact"
	"github.com/weir/weir/internal/model/compaction"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/page"
	"github.com/weir/weir/internal/model/staging"
	"github.com/weir/weir/internal/replica/health"
	"github.com/weir/weir/internal/replica/pgclock"
	"github.com/weir/weir/internal/replica/tablecache"
	"github.com/weir/weir/internal/replica/tablegate"
	"github.com/weir/weir/internal/service/checkpoint"
	"github.com/weir/weir/internal/service/filecheck"
	"github.com/weir/weir/internal/support/loop"
	"github.com/weir/weir/internal/support/metrics"
)

// DB is what the service asks of Postgres, outside a change to a table.
type DB interface {
	Stage(ctx context.Context, tableID, name string) (*staging.Stage, error)
	Stages(ctx context.Context, tableID string, r page.Range) (page.Of[*staging.Stage], error)
	UnsweptStages(ctx context.Context) ([]*staging.Stage, error)
	SweepStage(ctx context.Context, s *staging.Stage, limit int) (more bool, err error)
	Diff(ctx context.Context, s *staging.Stage, r page.Range) (page.Of[*staging.Staged], error)
	StagedFiles(ctx context.Context, s *staging.Stage) iter.Seq2[*datafile.Live, error]
	Layer(ctx context.Context, s *staging.Stage, layer int64, prefix string, r page.Range) iter.Seq2[*staging.Staged, error]
	Partitions(ctx context.Context, tableID string, r page.Range) (page.Of[*compaction.PartitionCounts], error)
	AllFiles(ctx context.Context, tableID string, version int64, prefix, after string, firstPage int) iter.Seq2[*datafile.Live, error]
}

// Tx is what the service asks of a transaction.
type Tx interface {
	transact.DirectTx
	CancelJobs(ctx context.Context, partitions []datafile.PartitionKey, reason string) error
	CancelSomeJobs(ctx context.Context, partitions []datafile.PartitionKey, after, reason string) (next string, err error)
	AllPartitions(ctx context.Context, partitions []datafile.PartitionKey) ([]*compaction.PartitionCounts, error)
	Stage(ctx context.Context, id string) (*staging.Stage, error)
	StageNamed(ctx context.Context, name string) (*staging.Stage, error)
	SaveStage(stage *staging.Stage) error
	Unhold(ctx context.Context, ended *staging.Stage) error
}

// StageTx is what it asks of one that holds only a stage's row.
type StageTx interface {
	Stage() *staging.Stage
	Now() time.Time
	Remember(ctx context.Context, id, digest string) (before string, err error)
	View(ctx context.Context, paths []string) (staging.StageView, error)
	Put(ctx context.Context, changes []*staging.Staged) error
	Empty(ctx context.Context, key datafile.PartitionKey) (base, staged int64, err error)
}

// Bucket is what the service asks of the server's bucket.
type Bucket interface {
	DeleteUnder(ctx context.Context, prefix string, limit int) (more bool, err error)
}

// Deps are what the service works with.
type Deps struct {
	DB          DB
	ChangeStage func(ctx context.Context, id string, decide func(StageTx) error) (*staging.Stage, error)
	Bucket      Bucket
	Store       *checkpoint.Store
	Commits     transact.Direct[Tx]
	Checker     *filecheck.Checker
	// WriteAllRows returns once a table has no unwritten rows.
	WriteAllRows func(ctx context.Context, tableID string) error
	Hook         loop.Hook

	Cache   *tablecache.Cache
	Gate    tablegate.Changer[Tx]
	Clock   *pgclock.Clock
	Health  *health.Reporter
	Metrics *metrics.Metrics
	Log     *slog.Logger
}
