// Package catalog is a replica's view of all tables, and the door through which every change to one goes. It is not
// offered to other programs.
//
// The view is a cache: it lets intake run without Postgres and lets parked requests wait without queries. A hint from
// another replica refreshes it at once, and a sweep each second covers hints that were lost.
package catalog

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/internal/support/loop"
	"github.com/weir/weir/storage/objects"
	"github.com/weir/weir/storage/postgres"
	"github.com/weir/weir/storage/redis"
)

// Stores are the three stores and the server's bucket.
type Stores struct {
	DB      *postgres.DB
	Redis   *redis.Client
	Objects *objects.Store
	Bucket  string
}

// Close closes those of the stores that are open.
func (s Stores) Close() {
	if s.Redis != nil {
		s.Redis.Close()
	}
	if s.Objects != nil {
		s.Objects.Close()
	}
	if s.DB != nil {
		s.DB.Close()
	}
}

// Own returns the place of a key in the server's bucket.
func (s Stores) Own(key string) table.Location { return table.Location{Bucket: s.Bucket, Key: key} }

// Update tells that the view of a table has changed. Old is nil for a new table, and New for a deleted one.
type Update struct {
	Old, New *table.Table
	// Foreign is set if another replica may have made some of the change.
	Foreign bool
}

// Catalog holds the view. Its listeners must be added before it is used.
type Catalog struct {
	Stores
	Log *slog.Logger

	replica       string
	stale, unsent *loop.Set
	clock         atomic.Pointer[clockReading]
	onUpdate      []func(Update)
	onChange      []func(*table.State)
	troubles      troubles

	mu     sync.RWMutex
	byID   map[string]*entry
	byName map[string]*entry
	// deleted remembers recent deletions, so that a slow read cannot bring a table back.
	deleted map[string]time.Time
}

type entry struct {
	table *table.Table
	// changed is closed, and replaced, with each update.
	changed chan struct{}
	// turn queues this replica's changes here, where they hold no connection while they wait.
	turn chan struct{}
}

// New makes an empty catalog.
func New(stores Stores, log *slog.Logger) *Catalog {
	return &Catalog{
		Stores: stores, Log: log, replica: table.NewID(), stale: loop.NewSet(), unsent: loop.NewSet(),
		byID: map[string]*entry{}, byName: map[string]*entry{}, deleted: map[string]time.Time{},
	}
}

// Replica is a name for this process that no other has.
func (c *Catalog) Replica() string { return c.replica }

// OnUpdate adds a listener to the view. It is called in order, under the catalog's lock, so it must be quick and must
// not call the catalog.
func (c *Catalog) OnUpdate(listener func(Update)) { c.onUpdate = append(c.onUpdate, listener) }

// OnChange adds a listener to the changes that this replica commits.
func (c *Catalog) OnChange(listener func(*table.State)) { c.onChange = append(c.onChange, listener) }

// Cached returns a table from the view, or nil.
func (c *Catalog) Cached(name string) *table.Table {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if e := c.byName[name]; e != nil {
		return e.table
	}
	return nil
}

// Fresh reads a table from Postgres.
func (c *Catalog) Fresh(ctx context.Context, name string) (*table.Table, error) {
	if table.CheckName("table", name) != nil {
		return nil, table.NoTable(name)
	}
	known := c.Cached(name)
	t, err := c.DB.TableByName(ctx, name)
	if known != nil && (table.Is(err, table.TableNotFound) || err == nil && t.ID != known.ID) {
		c.forget(known.ID)
	}
	if err != nil {
		return nil, err
	}
	c.put(t, true)
	return t, nil
}

// ByID asks Postgres only for a table that is not in the view. It returns nil if there is no such table.
func (c *Catalog) ByID(ctx context.Context, id string) (*table.Table, error) {
	if t, _ := c.Watch(id); t != nil {
		return t, nil
	}
	err := c.reload(ctx, []string{id})
	t, _ := c.Watch(id)
	return t, err
}

// Watch returns a table from the view, or nil, and a channel that is closed at its next update.
func (c *Catalog) Watch(id string) (*table.Table, <-chan struct{}) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if e := c.byID[id]; e != nil {
		return e.table, e.changed
	}
	return nil, nil
}

// All returns every table in the view, in no order.
func (c *Catalog) All() []*table.Table {
	c.mu.RLock()
	defer c.mu.RUnlock()
	tables := make([]*table.Table, 0, len(c.byID))
	for _, e := range c.byID {
		tables = append(tables, e.table)
	}
	return tables
}

// Change is postgres.DB.Change, after which the view and the other replicas learn of the result.
func (c *Catalog) Change(ctx context.Context, tableID string, need table.Need, decide func(*postgres.Tx) error) (*table.State, error) {
	c.mu.RLock()
	e := c.byID[tableID]
	c.mu.RUnlock()
	if e != nil {
		select {
		case e.turn <- struct{}{}:
			defer func() { <-e.turn }()
		case <-ctx.Done():
			return nil, table.Outage("Postgres", ctx.Err())
		}
	}
	state, err := c.DB.Change(ctx, tableID, need, decide)
	if err != nil {
		if table.Is(err, table.TableNotFound) {
			c.forget(tableID)
		}
		return nil, err
	}
	c.put(state.Table, false)
	c.unsent.Add(tableID)
	for _, listener := range c.onChange {
		listener(state)
	}
	return state, nil
}

// put takes t into the view, unless that has a newer copy.
func (c *Catalog) put(t *table.Table, read bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.byID[t.ID]
	if _, gone := c.deleted[t.ID]; gone || e != nil && e.table.Revision >= t.Revision {
		return
	}
	if e == nil {
		e = &entry{changed: make(chan struct{}), turn: make(chan struct{}, 1)}
		c.byID[t.ID] = e
	}
	update := Update{Old: e.table, New: t, Foreign: read || e.table == nil || t.Revision > e.table.Revision+1}
	close(e.changed)
	e.table, e.changed, c.byName[t.Name] = t, make(chan struct{}), e
	for _, listener := range c.onUpdate {
		listener(update)
	}
}

func (c *Catalog) forget(id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.byID[id]
	if e == nil {
		return
	}
	c.deleted[id] = time.Now()
	delete(c.byID, id)
	if c.byName[e.table.Name] == e {
		delete(c.byName, e.table.Name)
	}
	close(e.changed)
	c.troubles.forget(id)
	for _, listener := range c.onUpdate {
		listener(Update{Old: e.table, Foreign: true})
	}
}

// AwaitVersion waits until patience is closed for a table to pass a version, and returns the table as it is then.
func (c *Catalog) AwaitVersion(ctx context.Context, t *table.Table, version int64, patience <-chan struct{}) (*table.Table, error) {
	for {
		latest, changed := c.Watch(t.ID)
		if latest == nil {
			return nil, table.NoTable(t.Name)
		} else if latest.Version > version {
			return latest, nil
		}
		select {
		case <-changed:
		case <-patience:
			return latest, nil
		case <-ctx.Done():
			return latest, nil
		}
	}
}
