// Package tablecache keeps a replica's copy of every table's settings and head.
//
// It lets intake run without Postgres, and lets requests wait without queries. A notification from another replica
// refreshes it at once, and a sweep each second makes up for notifications that were lost.
package tablecache

import (
	"context"
	"sync"
	"time"

	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/replica/pgclock"
)

// TableRows is what the table cache reads from Postgres.
type TableRows interface {
	TableByName(ctx context.Context, name string) (*table.Table, error)
	TablesByID(ctx context.Context, ids []string) ([]*table.Table, error)
	Revisions(ctx context.Context, fingerprints int64) (map[string]int64, time.Time, error)
}

// Cache is the newest copy of each table that this replica has seen.
type Cache struct {
	rows      TableRows
	clock     *pgclock.Clock
	listeners []func(table.Update)

	mu     sync.RWMutex
	byID   map[string]*entry
	byName map[string]*entry
	// deleted remembers recent deletions, so that a read which began before cannot bring a table back.
	deleted map[string]time.Time
}

type entry struct {
	table *table.Table
	// changed is closed, and replaced, with each update.
	changed chan struct{}
}

// New makes an empty table cache. Each refresh also sets the clock.
func New(rows TableRows, clock *pgclock.Clock) *Cache {
	return &Cache{rows: rows, clock: clock, byID: map[string]*entry{}, byName: map[string]*entry{}, deleted: map[string]time.Time{}}
}

// OnUpdate adds a listener, which first hears of the tables that the table cache has already. Listeners are called in order,
// under the table cache's lock, so they must be quick and must not call the table cache.
func (v *Cache) OnUpdate(listener func(table.Update)) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.listeners = append(v.listeners, listener)
	for _, e := range v.byID {
		listener(table.Update{New: e.table, Foreign: true})
	}
}

// Get returns a table from the table cache, or nil.
func (v *Cache) Get(id string) *table.Table {
	t, _ := v.Watch(id)
	return t
}

// Named returns a table from the table cache, or nil.
func (v *Cache) Named(name string) *table.Table {
	v.mu.RLock()
	defer v.mu.RUnlock()
	e := v.byName[ident.ShortName(name)]
	if e == nil {
		return nil
	}
	return e.table
}

// Watch is Get, with a channel that is closed at the table's next update.
func (v *Cache) Watch(id string) (*table.Table, <-chan struct{}) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	e := v.byID[id]
	if e == nil {
		return nil, nil
	}
	return e.table, e.changed
}

// All returns every table in the table cache, in no order.
func (v *Cache) All() []*table.Table {
	v.mu.RLock()
	defer v.mu.RUnlock()
	tables := make([]*table.Table, 0, len(v.byID))
	for _, e := range v.byID {
		tables = append(tables, e.table)
	}
	return tables
}

// Put takes a table that was read from Postgres into the table cache, unless that has a newer copy.
func (v *Cache) Put(t *table.Table) { v.PutChanged(t, false) }

// PutChanged is told whether this replica made the table's last change.
func (v *Cache) PutChanged(t *table.Table, changedHere bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	e := v.byID[t.ID]
	_, deleted := v.deleted[t.ID]
	if deleted || e != nil && e.table.Revision >= t.Revision {
		return
	}
	update := table.Update{New: t, Foreign: true}
	if e != nil {
		update.Old = e.table
		update.Foreign = !changedHere || t.Revision > e.table.Revision+1
		close(e.changed)
		if v.byName[e.table.Name] == e {
			delete(v.byName, e.table.Name) // it may have been renamed
		}
	}
	e = &entry{table: t, changed: make(chan struct{})}
	v.byID[t.ID] = e
	v.byName[t.Name] = e
	v.notify(update)
}

// Forget takes a deleted table out of the table cache.
func (v *Cache) Forget(id string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	e := v.byID[id]
	if e == nil {
		return
	}
	v.deleted[id] = time.Now()
	delete(v.byID, id)
	if v.byName[e.table.Name] == e {
		delete(v.byName, e.table.Name)
	}
	close(e.changed)
	v.notify(table.Update{Old: e.table, Foreign: true})
}

// putRead is Put for a table that a read found which began at a time. If it was deleted before that, it has been undeleted.
func (v *Cache) putRead(t *table.Table, began time.Time) {
	v.mu.Lock()
	if v.deleted[t.ID].Before(began) {
		delete(v.deleted, t.ID)
	}
	v.mu.Unlock()
	v.Put(t)
}

func (v *Cache) notify(update table.Update) {
	for _, listener := range v.listeners {
		listener(update)
	}
}
