// Package tables creates, alters and deletes tables.
package tables

import (
	"context"
	"log/slog"
	"time"

	"github.com/weir/weir/batching/transact"
	"github.com/weir/weir/internal/model/compaction"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/replica/pgclock"
	"github.com/weir/weir/internal/replica/tablecache"
	"github.com/weir/weir/internal/replica/tablegate"
	"github.com/weir/weir/internal/service/publish"
	"github.com/weir/weir/internal/service/publish/deltalog"
	"github.com/weir/weir/internal/service/publish/icebergmeta"
	"github.com/weir/weir/internal/service/rowwriter"
	"github.com/weir/weir/storage/postgres"
	"github.com/weir/weir/storage/redis"
)

// DB is what the service asks of Postgres.
type DB interface {
	RenameTable(ctx context.Context, id, name string) (*table.Table, error)
	DeleteTable(ctx context.Context, id string, how postgres.Deletion) (done bool, err error)
	LastDeleted(ctx context.Context, name string, released bool) (postgres.DeletedTable, error)
	DeletedAt(ctx context.Context, at objectkey.Location) (deleted []postgres.DeletedTable, inUse bool, err error)
	Purging(ctx context.Context, tableID string) (bool, error)
	UndeleteTable(ctx context.Context, id, name string, prepare func() error) (*table.Table, error)
}

// Tx is what the service asks of a transaction.
type Tx interface {
	transact.DirectTx
	Recount(ctx context.Context, partitions []datafile.PartitionKey) error
	EachOpenJob(ctx context.Context, partitions []datafile.PartitionKey, decide func(*compaction.Job)) error
}

// Creation is what it asks of the transaction in which a table is created.
type Creation interface {
	NameUsed(ctx context.Context, name string) (bool, error)
	Overlapping(ctx context.Context, at objectkey.Location) ([]string, error)
	Supersede(ctx context.Context, at objectkey.Location) error
}

// Chooser makes the table that is to be stored.
type Chooser = func(Creation) (*table.Table, error)

// Queue is what the service asks of Redis.
type Queue interface {
	Depth(ctx context.Context, tableID string) (redis.Depth, error)
	CloseQueue(ctx context.Context, tableID string, span time.Duration) error
	Drop(ctx context.Context, tableID string) error
}

// Service administers tables.
type Service struct {
	DB          DB
	CreateTable func(ctx context.Context, name, definition string, choose Chooser, first transact.First) (*table.Table, string, error)
	Queue       Queue
	Objects     deltalog.ReadingObjects
	// Bucket is the server's own, which holds the default locations.
	Bucket   string
	Cache    *tablecache.Cache
	Gate     tablegate.Changer[Tx]
	Commits  transact.Direct[Tx]
	Notifier *tablecache.Notifier
	Clock    *pgclock.Clock
	Writer   *rowwriter.Service
	// PrepareFiles fails with fault.Rewriting until all files can be read with the next settings.
	PrepareFiles func(ctx context.Context, t *table.Table, next *table.Settings) error
	Finisher     *publish.Finisher
	Iceberg      *icebergmeta.Publisher
	Log          *slog.Logger
}

// Rename gives a table another name. Its location stays.
func (s *Service) Rename(ctx context.Context, tableID, name string) error {
	name = ident.ShortName(name)
	if err := ident.CheckTableName(name); err != nil {
		return err
	}
	t, err := s.DB.RenameTable(ctx, tableID, name)
	if err != nil {
		return err
	}
	s.Cache.Put(t)
	s.Notifier.SendNow(ctx, t.ID)
	return s.closeFormer(ctx, t)
}
