package tablecache

import (
	"maps"
	"sync"

	"github.com/weir/weir/internal/model/table"
)

// PerTable holds one value for each table in a table cache, for as long as the table exists.
type PerTable[T any] struct {
	create func(*table.Table) T

	mu     sync.RWMutex
	values map[string]T
}

// NewPerTable makes an empty PerTable, whose owner must pass it every update of the table cache.
func NewPerTable[T any](create func(*table.Table) T) *PerTable[T] {
	return &PerTable[T]{create: create, values: map[string]T{}}
}

// Follow adds or drops the value of a new or deleted table. In any case it returns the table's value.
func (p *PerTable[T]) Follow(u table.Update) T {
	if u.Old != nil && u.New != nil {
		return p.Get(u.New.ID)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if u.New == nil {
		defer delete(p.values, u.Old.ID)
		return p.values[u.Old.ID]
	}
	p.values[u.New.ID] = p.create(u.New)
	return p.values[u.New.ID]
}

// Get returns the zero value for a table that is not in the table cache.
func (p *PerTable[T]) Get(tableID string) T {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return p.values[tableID]
}

// All returns the values by table id.
func (p *PerTable[T]) All() map[string]T {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return maps.Clone(p.values)
}
