package fakestore

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/format/batch"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/storage/redis"
)

// Queues is Redis, for one replica: nobody else wants its locks.
type Queues struct {
	// Claims counts the calls of Claim.
	Claims atomic.Int64

	mu      sync.Mutex
	byTable map[string]*queue
	entries int
}

type queue struct {
	entries []entry
	// crashes counts the replicas that have died at the queue, and crashesAt those that were alone with a commit.
	crashes   int64
	crashesAt map[string]int
	suspect   string
}

type entry struct {
	redis.Entry
	commits int64
	at      time.Time
}

// with runs a call on a table's queue, and returns the depth that it leaves.
func (q *Queues) with(tableID string, call func(*queue)) (depth redis.Depth) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.byTable[tableID] == nil {
		q.byTable[tableID] = &queue{}
	}
	call(q.byTable[tableID])
	depth.Crashes = q.byTable[tableID].crashes
	for _, e := range q.byTable[tableID].entries {
		depth.Entries++
		depth.Commits += e.commits
		depth.Bytes += int64(len(e.Data))
		depth.Oldest = max(depth.Oldest, time.Since(e.at))
	}
	return depth
}

// Append queues commits as one entry.
func (q *Queues) Append(tableID string, commits ...txlog.Commit) redis.Entry {
	return q.AppendData(tableID, batch.EncodeEntry(commits), len(commits))
}

// AppendData queues any bytes, which count as so many commits.
func (q *Queues) AppendData(tableID string, data []byte, commits int) (queued redis.Entry) {
	q.with(tableID, func(stream *queue) {
		q.entries++
		id := fmt.Sprintf("%09d", q.entries)
		queued = redis.Entry{ID: id, Nonce: id, Data: data}
		stream.entries = append(stream.entries, entry{queued, int64(commits), time.Now()})
	})
	return queued
}

// SetCrashes pretends that replicas have died at a queue, some of them alone with a commit.
func (q *Queues) SetCrashes(tableID string, crashes int64, at map[string]int) {
	q.with(tableID, func(stream *queue) { stream.crashes, stream.crashesAt = crashes, at })
}

// Suspected returns the commit against which a crash would count now, or "".
func (q *Queues) Suspected(tableID string) (id string) {
	q.with(tableID, func(stream *queue) { id = stream.suspect })
	return id
}

// The rest are the calls of redis.Client.

func (q *Queues) Depth(_ context.Context, tableID string) (redis.Depth, error) {
	return q.with(tableID, func(*queue) {}), nil
}

func (q *Queues) Waiting(ctx context.Context, tableIDs []string) ([]string, error) {
	return slices.DeleteFunc(slices.Clone(tableIDs), func(id string) bool {
		depth, _ := q.Depth(ctx, id)
		return depth.Entries == 0
	}), nil
}

func (q *Queues) Claim(_ context.Context, tableID, _, after string, bound redis.Bound) (claimed []redis.Entry, depth redis.Depth, err error) {
	q.Claims.Add(1)
	depth = q.with(tableID, func(stream *queue) {
		var commits int64
		for _, e := range stream.entries {
			if e.ID <= after {
				continue
			}
			commits += e.commits
			if len(claimed) > 0 && (commits > bound.Commits || stream.crashes >= redis.SuspectCrashes) {
				return
			}
			claimed = append(claimed, e.Entry)
		}
	})
	if bound.WholeQueue && (depth.Commits > bound.Commits || depth.Bytes > bound.Bytes) {
		return nil, depth, nil
	}
	return claimed, depth, nil
}

// ReadBodies has nothing to do, since no entry is detached.
func (*Queues) ReadBodies(context.Context, string, []*redis.Entry) error { return nil }

func (q *Queues) Remove(_ context.Context, tableID, _ string, entries []redis.Entry) (redis.Depth, error) {
	return q.with(tableID, func(stream *queue) {
		stream.crashes = 0
		stream.entries = slices.DeleteFunc(stream.entries, func(e entry) bool {
			return slices.ContainsFunc(entries, func(gone redis.Entry) bool { return gone.ID == e.ID })
		})
	}), nil
}

func (q *Queues) Suspect(_ context.Context, tableID, _, commitID string) (crashes int, err error) {
	q.with(tableID, func(stream *queue) { stream.suspect, crashes = commitID, stream.crashesAt[commitID] })
	return crashes, nil
}

func (q *Queues) Renew(context.Context, string, string, time.Duration) error { return nil }

func (q *Queues) ShowLife(context.Context, string, string) error { return nil }

func (q *Queues) Pending(_ context.Context, _ string, ids []string) ([]redis.Pending, error) {
	return make([]redis.Pending, len(ids)), nil
}

func (q *Queues) LockWriter(context.Context, string, string, time.Duration) (bool, error) {
	return true, nil
}
