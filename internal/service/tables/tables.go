// Package tables creates, alters and deletes tables. It is not offered to other programs.
package tables

import (
	"context"
	"time"

	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/internal/service/catalog"
	"github.com/weir/weir/internal/service/publish"
	"github.com/weir/weir/internal/service/publish/deltalog"
	"github.com/weir/weir/internal/service/publish/icebergmeta"
	"github.com/weir/weir/storage/postgres"
	"github.com/weir/weir/storage/redis"
)

// DB is what the service asks of Postgres.
type DB interface {
	CreateTable(ctx context.Context, name, definition string, choose func(postgres.Creation) (*table.Table, error)) (*table.Table, string, error)
	RenameTable(ctx context.Context, id, name string) (*table.Table, error)
	DeleteTable(ctx context.Context, id string, how postgres.Deletion) error
	LastDeleted(ctx context.Context, name string, released bool) (postgres.DeletedTable, error)
	DeletedAt(ctx context.Context, at table.Location) (deleted []postgres.DeletedTable, inUse bool, err error)
	Purging(ctx context.Context, tableID string) (bool, error)
	UndeleteTable(ctx context.Context, id, name string, prepare func() error) (*table.Table, error)
}

// Queue is what the service asks of Redis.
type Queue interface {
	Depth(ctx context.Context, tableID string) (redis.Depth, error)
	CloseQueue(ctx context.Context, tableID string, span time.Duration) error
	Drop(ctx context.Context, tableID string) error
}

// Service administers tables.
type Service struct {
	DB      DB
	Queue   Queue
	Objects deltalog.ReadingObjects
	// Bucket is the server's own, which holds the default locations.
	Bucket   string
	View     *catalog.View
	Gate     *catalog.Gate
	Hints    *catalog.Hints
	Clock    *catalog.Clock
	Finisher *publish.Finisher
	Iceberg  *icebergmeta.Publisher
}

// Alter changes a table's settings.
func (s *Service) Alter(ctx context.Context, tableID string, patch table.Patch) (*table.Table, error) {
	state, err := s.Gate.Change(ctx, tableID, table.Need{}, func(tx *postgres.Tx) error {
		next, err := tx.State.Patched(patch)
		if err != nil {
			return err
		}
		recount, regroup := tx.State.Configure(next)
		if recount {
			if err := tx.Recount(ctx, nil); err != nil {
				return err
			}
		}
		if regroup {
			return tx.EachOpenJob(ctx, nil, tx.State.Regroup) // or else they would wait in a group that no longer exists
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	s.Hints.SendNow(ctx, tableID)
	return state.Table, nil
}

// Rename gives a table another name. Its location stays.
func (s *Service) Rename(ctx context.Context, tableID, name string) error {
	name = table.ShortName(name)
	if err := table.CheckTableName(name); err != nil {
		return err
	}
	t, err := s.DB.RenameTable(ctx, tableID, name)
	if err != nil {
		return err
	}
	s.View.Put(t)
	s.Hints.SendNow(ctx, t.ID)
	return s.closeFormer(ctx, t)
}
