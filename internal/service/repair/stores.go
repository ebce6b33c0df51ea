// Package repair verifies and rebuilds a table's file rows, rejects a commit that stops flushing, and rewinds Delta logs. It
// is not offered to other programs.
package repair

import (
	"context"
	"iter"
	"time"

	"github.com/weir/weir/internal/core/page"
	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/internal/service/history"
	"github.com/weir/weir/internal/service/publish/deltalog"
	"github.com/weir/weir/internal/service/snapshot"
	"github.com/weir/weir/storage/objects"
	"github.com/weir/weir/storage/postgres"
	"github.com/weir/weir/storage/redis"
)

// DB is what repairs ask of Postgres.
type DB interface {
	TableByName(ctx context.Context, name string) (*table.Table, error)
	Tables(ctx context.Context, r page.Range) (page.Of[*table.Table], error)
	Publication(ctx context.Context, tableID, name string) (postgres.Publication, error)
	HoldPublication(ctx context.Context, h postgres.Hold, state []byte) (granted bool, err error)
	AllFiles(ctx context.Context, tableID string, version int64, prefix, after string, firstPage int) iter.Seq2[*table.Live, error]
}

// Tx is what repairs ask of a transaction.
type Tx interface {
	State() *table.State
	CancelJobs(ctx context.Context, partitions []table.PartitionKey, reason string) error
	AllowPause(ctx context.Context, pause time.Duration) error
	ReplaceFiles(ctx context.Context, files iter.Seq2[*table.Live, error]) error
}

// Queue is what repairs ask of Redis.
type Queue interface {
	Pending(ctx context.Context, tableID string, ids []string) ([]redis.Pending, error)
}

// Objects is what repairs ask of the tables' locations.
type Objects interface {
	Stat(ctx context.Context, at table.Location) (objects.Info, error)
	deltalog.ReadingObjects
}

// Stores are what repairs work on. They need no running server.
type Stores struct {
	DB        DB
	Change    func(ctx context.Context, tableID string, need table.Need, decide func(Tx) error) (*table.State, error)
	Queue     Queue
	Objects   Objects
	History   *history.Reader
	Snapshots *snapshot.Store
}
