package redis

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	goredis "github.com/redis/go-redis/v9"
)

// This file keeps the set of tables whose queues may hold anything, so that an idle table need not be asked about. It has a
// key of its own, which on a cluster no script can change together with a queue.

const (
	// A replica lists a table with its first append in markInterval.
	markInterval = 5 * time.Second
	// activeLife outlasts every append that relies on a listing.
	activeLife = 15 * time.Second
)

// activeScript takes the time before which tables are dropped, or 0, and then the tables to list. It returns the time,
// and writes even to a full Redis, or that could never drain.
var activeScript = goredis.NewScript(`#!lua flags=allow-oom
	local now = redis.call('TIME')[1]
	for i = 2, #ARGV do redis.call('ZADD', KEYS[1], now, ARGV[i]) end
	if ARGV[1] ~= '0' then redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', ARGV[1]) end
	return now`)

// marks remembers which tables this client has listed lately.
type marks struct {
	mu     sync.Mutex
	tables map[string]time.Time
}

func (m *marks) fresh(tableID string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return time.Since(m.tables[tableID]) < markInterval
}

func (m *marks) set(tableID string, at time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.tables[tableID] = at
}

func (m *marks) forgetOld() {
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.tables, func(_ string, at time.Time) bool { return time.Since(at) >= markInterval })
}

func (c *Client) activeKey() []string { return []string{c.prefix + "active"} }

// markActive lists a table while an append is under way, and returns a function that waits for that. If it fails, the
// table is still found in its turn.
func (c *Client) markActive(ctx context.Context, tableID string) (wait func()) {
	if c.marks.fresh(tableID) {
		return func() {}
	}
	// A shard that hangs should cost other shards' tables little, so it is not waited for long, nor tried again at once.
	const maxWait = 250 * time.Millisecond
	c.marks.set(tableID, time.Now())
	done := make(chan struct{})
	go func() {
		defer close(done)
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
		defer cancel()
		one := &call{script: activeScript, keys: c.activeKey(), args: []any{0, tableID}}
		c.send(ctx, one, true)
	}()
	return func() {
		select {
		case <-done:
		case <-time.After(maxWait):
		}
	}
}

// Waiting returns the tables whose queues hold anything, among those that were appended to lately and the given ones. With
// an error it still returns those it could read, so that one shard's outage does not hide the others' queues.
func (c *Client) Waiting(ctx context.Context, tableIDs []string) ([]string, error) {
	c.marks.forgetOld()
	now, active, activeErr := c.readActive(ctx)
	tableIDs = slices.Compact(slices.Sorted(slices.Values(slices.Concat(tableIDs, active))))
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	pipe := c.redis().Pipeline()
	lengths := make([]*goredis.IntCmd, len(tableIDs))
	for i, id := range tableIDs {
		lengths[i] = pipe.XLen(ctx, c.keys(id)[0])
	}
	_, err := pipe.Exec(ctx)
	var waiting []string
	args := []any{now - int64(activeLife.Seconds())}
	for i, length := range lengths {
		if length.Val() > 0 {
			waiting = append(waiting, tableIDs[i])
			args = append(args, tableIDs[i])
		}
	}
	err = cmp.Or(err, activeErr)
	if err == nil && len(active)+len(waiting) > 0 {
		err = activeScript.Run(ctx, c.redis(), c.activeKey(), args...).Err()
	}
	return waiting, explain("finding queues with entries", err)
}

// readActive returns the time on the clock of the set's server, and then the set.
func (c *Client) readActive(ctx context.Context) (now int64, tableIDs []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if now, err = activeScript.Run(ctx, c.redis(), c.activeKey(), 0).Int64(); err != nil {
		return 0, nil, err
	}
	tableIDs, err = c.redis().ZRange(ctx, c.activeKey()[0], 0, -1).Result()
	return now, tableIDs, err
}
