// Package uploads lets clients without keys put files into a table's location.
package uploads

import (
	"context"
	"fmt"
	"time"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/storage/objects"
)

// DB is what the service asks of Postgres.
type DB interface {
	RecordUploads(ctx context.Context, tableID string, paths []string, life time.Duration) error
	ReopenPaths(ctx context.Context, t *table.Table, paths []string) error
}

// Objects is what the service asks of the object store.
type Objects interface {
	PresignCreate(ctx context.Context, at objectkey.Location, life time.Duration) (objects.Presigned, error)
}

// Service hands out upload URLs.
type Service struct {
	DB      DB
	Objects Objects
	// Life is how long a URL is valid, at most.
	Life time.Duration
}

// Upload lets its holder create one object.
type Upload struct {
	Path string
	objects.Presigned
}

// Presign makes an upload for each path. It records the paths first, so that clean-up finds those never committed.
func (s *Service) Presign(ctx context.Context, t *table.Table, paths []string) ([]Upload, error) {
	if err := checkPaths(t, paths); err != nil {
		return nil, err
	}
	if err := s.DB.RecordUploads(ctx, t.ID, paths, s.Life); err != nil {
		return nil, err
	}
	if err := s.DB.ReopenPaths(ctx, t, paths); err != nil {
		return nil, err
	}
	uploads := make([]Upload, len(paths))
	for i, path := range paths {
		signed, err := s.Objects.PresignCreate(ctx, t.Location.Join(path), s.Life)
		if err != nil {
			return nil, fmt.Errorf("signing an upload: %w", err)
		}
		uploads[i] = Upload{Path: path, Presigned: signed}
	}
	return uploads, nil
}

func checkPaths(t *table.Table, paths []string) error {
	if len(paths) == 0 {
		return fault.Invalidf("paths must name at least one file")
	}
	if len(paths) > table.MaxItems {
		return fault.Errorf(fault.TooLarge, "paths has %d items; the limit is %d", len(paths), table.MaxItems)
	}
	for i, path := range paths {
		if err := t.CheckUserPath(path); err != nil {
			return fault.Invalidf("paths[%d] %v", i, err)
		}
	}
	return nil
}
