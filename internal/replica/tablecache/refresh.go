package tablecache

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/support/loop"
	"github.com/weir/weir/storage/postgres"
)

const (
	sweepInterval = time.Second
	// queryTimeout gives up on a connection that has gone silent, so that the next pass gets a new one.
	queryTimeout   = 3 * time.Second
	deletionMemory = 10 * time.Minute
)

// Run refreshes the table cache until ctx ends.
func (v *Cache) Run(ctx context.Context, log *slog.Logger) {
	loop.Every(ctx, log, "reading tables from Postgres", sweepInterval, v.Refresh)
}

// Fresh reads a table from Postgres.
func (v *Cache) Fresh(ctx context.Context, name string) (*table.Table, error) {
	name = ident.ShortName(name)
	if ident.CheckTableName(name) != nil {
		return nil, table.NoTable(name)
	}
	known, began := v.Named(name), time.Now()
	t, err := v.rows.TableByName(ctx, name)
	replaced := known != nil && err == nil && t.ID != known.ID
	if replaced || known != nil && fault.Is(err, fault.TableNotFound) {
		_ = v.Reread(ctx, known.ID) // it is deleted or renamed; if this fails, the next refresh tells
	}
	if err != nil {
		return nil, err
	}
	v.putRead(t, began)
	return t, nil
}

// Find is Get, but asks Postgres for a table that is not in the table cache.
func (v *Cache) Find(ctx context.Context, id string) (*table.Table, error) {
	if v.Get(id) == nil {
		if err := v.Reread(ctx, id); err != nil {
			return nil, err
		}
	}
	return v.Get(id), nil
}

// Reread brings one table up to date.
func (v *Cache) Reread(ctx context.Context, id string) error { return v.reload(ctx, []string{id}) }

// Refresh brings the whole table cache up to date.
func (v *Cache) Refresh(ctx context.Context) error {
	known := v.All()
	limited, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	var fingerprints int64
	for _, t := range known {
		fingerprints += postgres.Fingerprint(t)
	}
	revisions, now, err := v.rows.Revisions(limited, fingerprints)
	if err != nil {
		return err
	}
	v.clock.Set(now)
	for _, t := range known {
		revision, exists := revisions[t.ID]
		switch {
		case revisions == nil:
		case !exists:
			v.Forget(t.ID)
		case revision <= t.Revision:
			delete(revisions, t.ID)
		}
	}
	v.mu.Lock()
	maps.DeleteFunc(v.deleted, func(_ string, at time.Time) bool { return time.Since(at) > deletionMemory })
	v.mu.Unlock()
	return v.reload(ctx, slices.Collect(maps.Keys(revisions)))
}

func (v *Cache) reload(ctx context.Context, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	// Only a table that was known before the query can be taken for deleted by its absence.
	missing := map[string]bool{}
	for _, id := range ids {
		if v.Get(id) != nil {
			missing[id] = true
		}
	}
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	began := time.Now()
	tables, err := v.rows.TablesByID(ctx, ids)
	if err != nil {
		return err
	}
	for _, t := range tables {
		delete(missing, t.ID)
		v.putRead(t, began)
	}
	for id := range missing {
		v.Forget(id)
	}
	return nil
}
