package catalog

import (
	"context"
	"time"

	"github.com/weir/weir/internal/core/table"
)

// Upload lets a client without keys create one object.
type Upload struct {
	Path      string            `json:"path"`
	URL       string            `json:"url"`
	Headers   map[string]string `json:"headers"`
	ExpiresAt time.Time         `json:"expiresAt"`
}

// Uploads presigns a PUT for each path, valid for life.
func (c *Catalog) Uploads(ctx context.Context, t *table.Table, paths []string, life time.Duration) ([]Upload, error) {
	if len(paths) == 0 {
		return nil, table.Invalidf("paths must name at least one file")
	} else if len(paths) > table.MaxItems {
		return nil, table.Errorf(table.TooLarge, "paths has %d items; the limit is %d", len(paths), table.MaxItems)
	}
	for i, path := range paths {
		if err := t.CheckUserPath(path); err != nil {
			return nil, table.Invalidf("paths[%d] %v", i, err)
		}
	}
	if err := c.DB.RecordUploads(ctx, t.ID, paths, life); err != nil {
		return nil, err
	}
	uploads := make([]Upload, len(paths))
	expiresAt := time.Now().UTC().Add(life).Truncate(time.Second)
	for i, path := range paths {
		url, headers, err := c.Objects.PresignCreate(ctx, t.Location.Join(path), life)
		if err != nil {
			return nil, err
		}
		uploads[i] = Upload{Path: path, URL: url, Headers: headers, ExpiresAt: expiresAt}
	}
	return uploads, nil
}
