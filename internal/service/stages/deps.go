package stages

import (
	"context"
	"iter"
	"log/slog"

	"github.com/weir/weir/batching/transact"
	"github.com/weir/weir/internal/core/page"
	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/internal/service/catalog"
	"github.com/weir/weir/internal/service/filecheck"
	"github.com/weir/weir/internal/service/health"
	"github.com/weir/weir/internal/service/snapshot"
	"github.com/weir/weir/internal/support/loop"
	"github.com/weir/weir/internal/support/metrics"
	"github.com/weir/weir/storage/postgres"
)

// DB is what the service asks of Postgres, outside a change to a table.
type DB interface {
	Stage(ctx context.Context, tableID, name string) (*table.Stage, error)
	Stages(ctx context.Context, tableID string, r page.Range) (page.Of[*table.Stage], error)
	UnsweptStages(ctx context.Context) ([]*table.Stage, error)
	ChangeStage(ctx context.Context, id string, decide func(*postgres.StageTx) error) (*table.Stage, error)
	SweepStage(ctx context.Context, s *table.Stage, limit int) (more bool, err error)
	Diff(ctx context.Context, s *table.Stage, r page.Range) (page.Of[*table.Staged], error)
	Layer(ctx context.Context, s *table.Stage, layer int64, prefix string, r page.Range) iter.Seq2[*table.Staged, error]
	AllFiles(ctx context.Context, tableID string, version int64, prefix, after string, firstPage int) iter.Seq2[*table.Live, error]
}

// Bucket is what the service asks of the server's bucket.
type Bucket interface {
	DeleteUnder(ctx context.Context, prefix string, limit int) (more bool, err error)
}

// Deps are what the service works with.
type Deps struct {
	DB      DB
	Bucket  Bucket
	Store   *snapshot.Store
	Commits *transact.Operation
	Checker *filecheck.Checker
	Hook    loop.Hook

	View    *catalog.View
	Gate    *catalog.Gate
	Clock   *catalog.Clock
	Health  *health.Reporter
	Metrics *metrics.Metrics
	Log     *slog.Logger
}
