package catalog

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/weir/weir/internal/support/loop"
)

const (
	sweepInterval = time.Second
	// queryTimeout gives up on a connection that has gone silent, so that the next pass gets a new one.
	queryTimeout   = 3 * time.Second
	deletionMemory = 10 * time.Minute
)

// clockReading pairs a time on Postgres's clock with a later one on this machine's.
type clockReading struct{ postgres, local time.Time }

// Run keeps the view fresh and sends this replica's hints, until ctx ends.
func (c *Catalog) Run(ctx context.Context) {
	var loops sync.WaitGroup
	loops.Go(func() { c.Redis.Listen(ctx, c.replica, func(ids []string) { c.stale.Add(ids...) }) })
	loops.Go(func() { loop.Every(ctx, c.Log, "reading tables from Postgres", sweepInterval, nil, c.Refresh) })
	// Both sweeps report an outage, so these two may drop what they cannot do.
	loops.Go(func() {
		drain(ctx, c.stale, func(ids []string) { _ = c.reload(ctx, ids) })
	})
	drain(ctx, c.unsent, func(ids []string) { _ = c.Redis.Announce(ctx, c.replica, ids) })
	loops.Wait()
}

func drain(ctx context.Context, set *loop.Set, work func(ids []string)) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-set.Wake():
			if ids := set.Take(); len(ids) > 0 {
				work(ids)
			}
		}
	}
}

// Refresh brings the whole view up to date.
func (c *Catalog) Refresh(ctx context.Context) error {
	known := c.All()
	limited, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	revisions, now, err := c.DB.Revisions(limited)
	if err != nil {
		return err
	}
	c.clock.Store(&clockReading{postgres: now, local: time.Now()})
	for _, t := range known {
		if revision, exists := revisions[t.ID]; !exists {
			c.forget(t.ID)
		} else if revision <= t.Revision {
			delete(revisions, t.ID)
		}
	}
	c.mu.Lock()
	maps.DeleteFunc(c.deleted, func(_ string, at time.Time) bool { return time.Since(at) > deletionMemory })
	c.mu.Unlock()

	var changed []string
	for id := range revisions {
		changed = append(changed, id)
	}
	return c.reload(ctx, changed)
}

func (c *Catalog) reload(ctx context.Context, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	// Only a table that was known before the query can be taken for deleted by its absence.
	missing := map[string]bool{}
	for _, id := range ids {
		if t, _ := c.Watch(id); t != nil {
			missing[id] = true
		}
	}
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	tables, err := c.DB.TablesByID(ctx, ids)
	if err != nil {
		return err
	}
	for _, t := range tables {
		delete(missing, t.ID)
		c.put(t, true)
	}
	for id := range missing {
		c.forget(id)
	}
	return nil
}

// Clock estimates Postgres's clock, and errs early. Refresh must have succeeded once.
func (c *Catalog) Clock() time.Time {
	reading := c.clock.Load()
	return reading.postgres.Add(time.Since(reading.local))
}
