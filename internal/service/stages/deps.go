package stages

import (
	"context"
	"iter"
	"log/slog"
	"time"

	"github.com/weir/weir/batching/transact"
	"github.com/weir/weir/internal/core/page"
	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/internal/service/catalog"
	"github.com/weir/weir/internal/service/filecheck"
	"github.com/weir/weir/internal/service/health"
	"github.com/weir/weir/internal/service/snapshot"
	"github.com/weir/weir/internal/support/loop"
	"github.com/weir/weir/internal/support/metrics"
)

// DB is what the service asks of Postgres, outside a change to a table.
type DB interface {
	Stage(ctx context.Context, tableID, name string) (*table.Stage, error)
	Stages(ctx context.Context, tableID string, r page.Range) (page.Of[*table.Stage], error)
	UnsweptStages(ctx context.Context) ([]*table.Stage, error)
	SweepStage(ctx context.Context, s *table.Stage, limit int) (more bool, err error)
	Diff(ctx context.Context, s *table.Stage, r page.Range) (page.Of[*table.Staged], error)
	Layer(ctx context.Context, s *table.Stage, layer int64, prefix string, r page.Range) iter.Seq2[*table.Staged, error]
	AllFiles(ctx context.Context, tableID string, version int64, prefix, after string, firstPage int) iter.Seq2[*table.Live, error]
}

// Tx is what the service asks of a transaction.
type Tx interface {
	transact.DirectTx
	CancelJobs(ctx context.Context, partitions []table.PartitionKey, reason string) error
	CancelSomeJobs(ctx context.Context, partitions []table.PartitionKey, after, reason string) (next string, err error)
	AllTallies(ctx context.Context, partitions []table.PartitionKey) ([]*table.Tally, error)
	Stage(ctx context.Context, id string) (*table.Stage, error)
	StageNamed(ctx context.Context, name string) (*table.Stage, error)
	SaveStage(stage *table.Stage) error
	Unhold(ctx context.Context, ended *table.Stage) error
}

// StageTx is what it asks of one that holds only a stage's row.
type StageTx interface {
	Stage() *table.Stage
	Now() time.Time
	Remember(ctx context.Context, id, digest string) (before string, err error)
	View(ctx context.Context, paths []string) (table.StageView, error)
	Put(ctx context.Context, changes []*table.Staged) error
	Empty(ctx context.Context, key table.PartitionKey) (base, staged int64, err error)
}

// Bucket is what the service asks of the server's bucket.
type Bucket interface {
	DeleteUnder(ctx context.Context, prefix string, limit int) (more bool, err error)
}

// Deps are what the service works with.
type Deps struct {
	DB          DB
	ChangeStage func(ctx context.Context, id string, decide func(StageTx) error) (*table.Stage, error)
	Bucket      Bucket
	Store       *snapshot.Store
	Commits     transact.Direct[Tx]
	Checker     *filecheck.Checker
	Hook        loop.Hook

	View    *catalog.View
	Gate    catalog.Changer[Tx]
	Clock   *catalog.Clock
	Health  *health.Reporter
	Metrics *metrics.Metrics
	Log     *slog.Logger
}
