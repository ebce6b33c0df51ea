package deletes

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/semaphore"

	"github.com/weir/weir/internal/format/keyindex"
	"github.com/weir/weir/internal/model/fault"
)

const keepUnused = 10 * time.Minute

// caches holds what this replica has read of each table's files. Nothing in it can be wrong, since files and vectors never change.
type caches struct {
	mu         sync.Mutex
	byTable    map[string]*cache
	indexBytes prometheus.Gauge
}

// cache is that of one table. Whoever has its turn may use all of it, so a replica's commits to the table do not race either.
type cache struct {
	*caches
	turn *semaphore.Weighted
	// users counts those who have the turn or wait for it. It needs caches.mu.
	users   int
	indexes map[indexName]used[*keyindex.Index]
	vectors map[string]used[*roaring64.Bitmap]
}

// indexName tells a file from another that has had its path.
type indexName struct {
	path, etag, columns string
	size, rows          int64
}

type used[T any] struct {
	value T
	at    time.Time
}

func (all *caches) lock(ctx context.Context, tableID string) (*cache, error) {
	all.mu.Lock()
	c := all.byTable[tableID]
	if c == nil {
		c = &cache{caches: all, turn: semaphore.NewWeighted(1), indexes: map[indexName]used[*keyindex.Index]{}, vectors: map[string]used[*roaring64.Bitmap]{}}
		all.byTable[tableID] = c
	}
	c.users++
	all.mu.Unlock()
	if c.turn.Acquire(ctx, 1) != nil {
		c.leave()
		return nil, fault.Errorf(fault.Unavailable, "this replica is busy with the table's other deletes")
	}
	return c, nil
}

func (c *cache) unlock() {
	c.turn.Release(1)
	c.leave()
}

func (c *cache) leave() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.users--
}

func (all *caches) dropUnused(keepFor func(tableID string) time.Duration) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for id, c := range all.byTable {
		if !c.turn.TryAcquire(1) {
			continue
		}
		since := time.Now().Add(-keepFor(id))
		c.keep(func(_ string, at time.Time) bool { return at.After(since) })
		if c.users+len(c.indexes)+len(c.vectors) == 0 {
			delete(all.byTable, id)
		}
		c.turn.Release(1)
	}
}

// keep drops all but the wanted indexes, which go by their files' paths, and vectors, which go by their ids.
func (c *cache) keep(wanted func(name string, usedAt time.Time) bool) {
	for name, index := range c.indexes {
		if !wanted(name.path, index.at) {
			c.indexBytes.Sub(float64(index.value.Bytes()))
			index.value.Close()
			delete(c.indexes, name)
		}
	}
	maps.DeleteFunc(c.vectors, func(id string, v used[*roaring64.Bitmap]) bool { return !wanted(id, v.at) })
}
