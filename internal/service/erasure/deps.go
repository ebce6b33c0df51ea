package erasure

import (
	"context"
	"iter"
	"log/slog"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/internal/format/vector"
	"github.com/weir/weir/internal/model/compaction"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/erasing"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/page"
	"github.com/weir/weir/internal/model/staging"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/replica/pgclock"
	"github.com/weir/weir/internal/replica/tablecache"
	"github.com/weir/weir/internal/replica/tablegate"
	"github.com/weir/weir/internal/rules/tablestate"
	"github.com/weir/weir/internal/service/checkpoint"
	"github.com/weir/weir/internal/service/publish/icebergmeta"
	"github.com/weir/weir/internal/service/rowwriter"
	"github.com/weir/weir/internal/service/stages"
	"github.com/weir/weir/internal/support/metrics"
	"github.com/weir/weir/storage/objects"
	"github.com/weir/weir/storage/redis"
)

// DB is what the service asks of Postgres, outside a change.
type DB interface {
	records
	AllFiles(ctx context.Context, tableID string, version int64, prefix, after string, firstPage int) iter.Seq2[*datafile.Live, error]
	LiveFiles(ctx context.Context, tableID string, paths []string) ([]*datafile.Live, error)
	RemovedFiles(ctx context.Context, tableID string, r page.Range) (page.Of[*datafile.Live], error)
	StagedFiles(ctx context.Context, s *staging.Stage) iter.Seq2[*datafile.Live, error]
	ErasedBy(ctx context.Context, e *erasing.Erasure, r page.Range) (page.Of[string], error)
	Committed(ctx context.Context, tableID string, paths []string) ([]string, error)
	OwnObjects(ctx context.Context, tableID string, paths []string, modified []time.Time) ([]string, error)
	Job(ctx context.Context, id string) (*compaction.Job, error)
	DeadLetters(ctx context.Context, tableID string, r page.Range) (page.Of[txlog.DeadLetter], error)
	CutDeadLetter(ctx context.Context, tableID, id, body string) error
	NeededRows(ctx context.Context, keys []string) ([]string, error)
	HasVerdictsBefore(ctx context.Context, tableID string, before time.Time) (bool, error)
}

type records interface {
	CreateErasure(ctx context.Context, e *erasing.Erasure) error
	Erasure(ctx context.Context, key string) (*erasing.Erasure, error)
	Erasures(ctx context.Context, tableID string, r page.Range) (page.Of[*erasing.Erasure], error)
	RunningErasures(ctx context.Context, tableID string) (int, error)
	DueErasures(ctx context.Context, limit int) ([]string, error)
	LeaseErasure(ctx context.Context, key, lease string, life time.Duration) (*erasing.Erasure, error)
	SaveErasure(ctx context.Context, key, lease string, e *erasing.Erasure, dueIn *time.Duration) (held bool, err error)
	WakeErasures(ctx context.Context, tableID string) error
}

// Tx is what the service asks of a transaction.
type Tx interface {
	State() *tablestate.State
	Load(ctx context.Context, need tablestate.Need) error
	UndoneSince(ctx context.Context, version int64) (bool, error)
	MarkErased(id string, paths []string)
	Abandon(paths []string)
	TagsOnErased(ctx context.Context) ([]string, error)
}

// Queue is what the service asks of Redis.
type Queue interface {
	Depth(ctx context.Context, tableID string) (redis.Depth, error)
}

// Objects is what the service asks of the object store.
type Objects interface {
	vector.Objects
	Reader(ctx context.Context, at objectkey.Location) *objects.Reader
	Put(ctx context.Context, at objectkey.Location, data []byte) error
	List(ctx context.Context, prefix objectkey.Location, after string) iter.Seq2[objects.Info, error]
	Delete(ctx context.Context, bucket string, keys []string) error
	DeleteUnder(ctx context.Context, prefix objectkey.Location, limit int) (more bool, err error)
}

// Deps are what the service works with.
type Deps struct {
	DB      DB
	Queue   Queue
	Objects Objects
	// Bucket is the server's.
	Bucket      string
	Writer      *rowwriter.Service
	Stages      *stages.Service
	Iceberg     *icebergmeta.Publisher
	Checkpoints *checkpoint.Store

	Cache   *tablecache.Cache
	Gate    tablegate.Changer[Tx]
	Clock   *pgclock.Clock
	Metrics *metrics.Metrics
	Log     *slog.Logger
}

// Request is an erasure as it was asked for.
type Request struct {
	Where map[string][]jsontext.Value
	Grace *table.Seconds
	By    string
}
