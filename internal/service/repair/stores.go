// Package repair verifies and rebuilds a table's file rows, rejects a commit that stops flushing, and takes the objects back
// to a restored database.
package repair

import (
	"context"
	"iter"
	"time"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/page"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/rules/tablestate"
	"github.com/weir/weir/internal/service/checkpoint"
	"github.com/weir/weir/internal/service/history"
	"github.com/weir/weir/internal/service/publish/deltalog"
	"github.com/weir/weir/storage/objects"
	"github.com/weir/weir/storage/redis"
)

// DB is what repairs ask of Postgres.
type DB interface {
	TableByName(ctx context.Context, name string) (*table.Table, error)
	Tables(ctx context.Context, r page.Range) (page.Of[*table.Table], error)
	Publication(ctx context.Context, tableID, name string) (table.Publication, error)
	LeasePublication(ctx context.Context, h table.PublicationLease, state []byte) (granted bool, err error)
	Log(ctx context.Context, tableID string, after, through int64, limit int) ([]txlog.Entry, error)
	MoveRows(ctx context.Context, tableID string, entry txlog.Entry) error
	AllFiles(ctx context.Context, tableID string, version int64, prefix, after string, firstPage int) iter.Seq2[*datafile.Live, error]
}

// Tx is what repairs ask of a transaction.
type Tx interface {
	State() *tablestate.State
	CancelJobs(ctx context.Context, partitions []datafile.PartitionKey, reason string) error
	AllowPause(ctx context.Context, pause time.Duration) error
	ReplaceFiles(ctx context.Context, files iter.Seq2[*datafile.Live, error]) error
}

// Queue is what repairs ask of Redis.
type Queue interface {
	Pending(ctx context.Context, tableID string, ids []string) ([]redis.Pending, error)
}

// Objects is what repairs ask of the tables' locations.
type Objects interface {
	Stat(ctx context.Context, at objectkey.Location) (objects.Info, error)
	deltalog.ReadingObjects
}

// Bucket is what repairs ask of the server's bucket.
type Bucket interface {
	Stat(ctx context.Context, key string) (objects.Info, error)
	List(ctx context.Context, prefix, after string) iter.Seq2[objects.Info, error]
	Get(ctx context.Context, key string, maxBytes int64) ([]byte, error)
	Put(ctx context.Context, key string, data []byte) error
}

// Stores are what repairs work on. They need no running server.
type Stores struct {
	DB          DB
	Change      func(ctx context.Context, tableID string, need tablestate.Need, decide func(Tx) error) (*tablestate.State, error)
	Queue       Queue
	Objects     Objects
	Bucket      Bucket
	History     *history.Reader
	Checkpoints *checkpoint.Store
}
