package cleanup

import (
	"context"
	"iter"
	"log/slog"
	"time"

	"github.com/weir/weir/batching/transact"
	"github.com/weir/weir/internal/model/compaction"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/page"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/replica/health"
	"github.com/weir/weir/internal/replica/pgclock"
	"github.com/weir/weir/internal/replica/tablecache"
	"github.com/weir/weir/internal/replica/tablegate"
	"github.com/weir/weir/internal/service/checkpoint"
	"github.com/weir/weir/internal/service/publish"
	"github.com/weir/weir/internal/service/rowwriter"
	"github.com/weir/weir/internal/support/loop"
	"github.com/weir/weir/internal/support/metrics"
	"github.com/weir/weir/storage/objects"
	"github.com/weir/weir/storage/postgres"
	"github.com/weir/weir/storage/redis"
)

// DB is what clean-up asks of Postgres, outside a change.
type DB interface {
	fileRecords
	logRecords
	ClaimCleaning(ctx context.Context, replica string, life time.Duration) (bool, error)
	DeletedTables(ctx context.Context, atLeast time.Duration, now time.Time) ([]postgres.DeletedTable, error)
	Purging(ctx context.Context, tableID string) (bool, error)
	OwnObjects(ctx context.Context, tableID string, paths []string, modified []time.Time) ([]string, error)
	MarkPurged(ctx context.Context, tableID, defaultOf string) error
	Purge(ctx context.Context, tableID string, limit int) (more bool, err error)
	VacuumFiles(ctx context.Context) error
}

type fileRecords interface {
	Condemned(ctx context.Context, t *table.Table, limit int) ([]string, error)
	MarkRefused(ctx context.Context, tableID string, paths []string) error
	MarkGone(ctx context.Context, tableID string, paths []string) error
	ForgetGone(ctx context.Context, tableID string, before time.Time, limit int) (int64, error)
	ForgetKept(ctx context.Context, t *table.Table, before time.Time, limit int) (int64, error)
	Orphans(ctx context.Context, tableID string, before time.Time, paths bool, limit int) ([]postgres.Orphan, error)
	ForgetVectors(ctx context.Context, t *table.Table, limit int) (int64, error)
	ForgetDeletedKeys(ctx context.Context, tableID string, before time.Time, limit int) (int64, error)
	KeptVectors(ctx context.Context, ids []string) ([]string, error)
	ForgetRevived(ctx context.Context, t *table.Table, limit int) (int64, error)
	Partitions(ctx context.Context, tableID string, r page.Range) (page.Of[*compaction.PartitionCounts], error)
	RecordRowFiles(ctx context.Context, tableID string, paths []string) error
	RecordClientFiles(ctx context.Context, tableID string, paths []string) (int64, error)
	PostponeOrphans(ctx context.Context, tableID string, paths []string) error
	ForgetOrphans(ctx context.Context, tableID string, paths []string, before time.Time) error
	Recorded(ctx context.Context, tableID string, paths []string) ([]string, error)
}

type logRecords interface {
	AgedThrough(ctx context.Context, tableID string, after, through int64, before time.Time, published bool) (int64, error)
	DropLogRows(ctx context.Context, tableID string, through int64, limit int) (int64, error)
	Logged(ctx context.Context, keys []string) ([]string, error)
	NeededRows(ctx context.Context, keys []string) ([]string, error)
	SharedGeneration(ctx context.Context) (int64, error)
	RaiseSharedFence(ctx context.Context) error
	HasVerdictsBefore(ctx context.Context, tableID string, before time.Time) (bool, error)
	ForgetVerdicts(ctx context.Context, tableID string, before time.Time, limit int) (int64, error)
	ForgetHistory(ctx context.Context, tableID string, before time.Time, limit int) (int64, error)
}

// Tx is what the service asks of a transaction.
type Tx interface {
	transact.DirectTx
	CondemnOrphans(paths []string, before time.Time)
	TrimLog(ctx context.Context, through int64) ([]string, error)
}

// Queue is what clean-up asks of Redis.
type Queue interface {
	Depth(ctx context.Context, tableID string) (redis.Depth, error)
	Drop(ctx context.Context, tableID string) error
}

// Objects is what clean-up asks of the tables' locations.
type Objects interface {
	Ping(ctx context.Context, bucket string) error
	Stat(ctx context.Context, at objectkey.Location) (objects.Info, error)
	List(ctx context.Context, prefix objectkey.Location, after string) iter.Seq2[objects.Info, error]
	Delete(ctx context.Context, bucket string, keys []string) error
	AbortUploads(ctx context.Context, prefix objectkey.Location) error
}

// Bucket is what clean-up asks of the server's bucket.
type Bucket interface {
	Get(ctx context.Context, key string, maxBytes int64) ([]byte, error)
	List(ctx context.Context, prefix, after string) iter.Seq2[objects.Info, error]
	Delete(ctx context.Context, keys []string) error
	DeleteUnder(ctx context.Context, prefix string, limit int) (more bool, err error)
}

// Deps are what the service works with.
type Deps struct {
	DB          DB
	Queue       Queue
	Objects     Objects
	Bucket      Bucket
	BucketName  string
	Store       *checkpoint.Store
	Checkpoints *checkpoint.Service
	Finisher    *publish.Finisher
	Writer      *rowwriter.Service
	Commits     transact.Direct[Tx]
	// InCatalogSince tells when a client of the catalog first loaded a table. It gives the zero time if none has.
	InCatalogSince func(ctx context.Context, tableID string) (time.Time, error)
	// Replica is this process's name in the lease on clean-up.
	Replica string
	Hook    loop.Hook

	Cache   *tablecache.Cache
	Gate    tablegate.Changer[Tx]
	Clock   *pgclock.Clock
	Health  *health.Reporter
	Metrics *metrics.Metrics
	Log     *slog.Logger
}
