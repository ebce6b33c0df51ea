// Package flush runs the workers that take batches from the tables' streams and commit them.
//
// Tables take turns, one batch each. A turn claims the head of the stream (reader), writes and commits it (committer), and
// removes it. Tables with short queues do that together, in a group commit; the others wait for one of the workers (slot).
// If a batch fails by its own data, it is halved until the commit at fault is found (blamer).
//
// A lock in Redis keeps two replicas from flushing one table, but only to save work: committing a batch twice is harmless,
// since the second try finds the verdicts of the first. A short entry that comes into an empty stream is claimed by its append.
package flush

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/weir/weir/batching/pressure"
	"github.com/weir/weir/batching/transact"
	"github.com/weir/weir/batching/verdicts"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/replica/health"
	"github.com/weir/weir/internal/replica/pgclock"
	"github.com/weir/weir/internal/replica/tablecache"
	"github.com/weir/weir/internal/support/loop"
	"github.com/weir/weir/internal/support/metrics"
	"github.com/weir/weir/internal/support/solo"
	"github.com/weir/weir/internal/support/tracing"
	"github.com/weir/weir/storage/redis"
)

// The steps of a flush, for a loop.Hook.
const (
	Claimed   = "claimed"
	Written   = "written"
	Committed = "committed"
	Removed   = "removed"
)

const (
	// maxTurns bounds the tables that are flushed at once, and so the memory of those in group commits.
	maxTurns = 1024
	// sweepInterval is how soon a queue is found that nobody was told of, as after a restart.
	sweepInterval = time.Second
	// sweepTables is how many tables a sweep asks about in turn, besides those that Redis lists as active.
	sweepTables = 100
)

// Stream is what the workers ask of Redis.
type Stream interface {
	Waiting(ctx context.Context, tableIDs []string) ([]string, error)
	Claim(ctx context.Context, tableID, owner, after string, bound redis.Bound) ([]redis.Entry, redis.Depth, error)
	ReadBodies(ctx context.Context, tableID string, entries []*redis.Entry) error
	Renew(ctx context.Context, tableID, owner string, life time.Duration) error
	ShowLife(ctx context.Context, tableID, owner string) error
	Suspect(ctx context.Context, tableID, owner, commitID string) (crashes int, err error)
	Remove(ctx context.Context, tableID, owner string, entries []redis.Entry) (redis.Depth, error)
}

// Deps are what the workers work with.
type Deps struct {
	Stream Stream
	// Replica is this process's name in flush locks.
	Replica   string
	Operation *transact.Operation
	// Remote, if set, runs the commit operation in place of Operation, for as long as it answers.
	Remote  *transact.Remote
	Gauges  *pressure.Gauges
	Waiters *verdicts.Waiters
	Finder  *verdicts.Finder
	Cache   *tablecache.Cache
	Clock   *pgclock.Clock
	Solo    *solo.Lock
	Health  *health.Reporter
	Metrics *metrics.Metrics
	Tracer  *tracing.Tracer
	Log     *slog.Logger
	Hook    loop.Hook
}

// Workers are one replica's pool.
type Workers struct {
	deps     Deps
	flushers *tablecache.PerTable[*flusher]
	turns    *loop.Pool
	recent   recent
	// unswept are the tables that the sweep has yet to ask about, and sweptAll is set once a sweep has asked about all.
	unswept  []string
	sweptAll bool
}

// New makes a pool of count workers. TableUpdated must be called with every update of the table cache, after the gauges
// have had it.
func New(count int, deps Deps) *Workers {
	w := &Workers{deps: deps}
	workers := &workerPool{free: semaphore.NewWeighted(int64(count)), size: int64(count)}
	groups := transact.NewGroupCommitter(deps.Operation, func() error { return deps.Hook.Pass(Written) }, deps.Log)
	w.turns = loop.NewGuardedPool(maxTurns+count, deps.Log, w.turn)
	w.flushers = tablecache.NewPerTable(func(t *table.Table) *flusher {
		q := &queue{Deps: &w.deps, tableID: t.ID, gauge: deps.Gauges.Of(t.ID), slot: slot{workers: workers}}
		r := &reader{queue: q, turns: w.turns, recent: &w.recent}
		return &flusher{queue: q, reader: r, committer: committer{queue: q}, blamer: blamer{queue: q}, ahead: aheadWriter{reader: r}, groups: groups}
	})
	return w
}

// Run works until ctx ends, and then finishes the flushes in hand.
func (w *Workers) Run(ctx context.Context) {
	loop.Together(ctx, w.turns.Run, loop.Periodic(w.deps.Log, "reading queues from Redis", sweepInterval, w.sweep))
}

// TableUpdated follows the table cache.
func (w *Workers) TableUpdated(u table.Update) { w.flushers.Follow(u) }

// Kick has a table's stream flushed.
func (w *Workers) Kick(tableID string) { w.turns.Kick(tableID) }

// Remember keeps the commits of an entry that is about to be queued, so that flushing it here needs no decoding.
func (w *Workers) Remember(tableID string, entry *redis.Entry, commits []txlog.Commit) {
	f := w.flushers.Get(tableID)
	if f == nil {
		return
	}
	w.recent.keep(entry.Nonce, recentEntry{commits: commits, bytes: len(entry.Data), read: f.reader.markRead()})
	t := f.gauge.Table()
	if t.Batching.WindowMs == 0 && isSmall(t, redis.Depth{Commits: int64(len(commits)), Bytes: int64(len(entry.Data))}) {
		entry.Claimant = w.deps.Replica
	}
	if !transact.Groupable(commits) {
		f.needsWorker.Store(true)
	}
}

// Queued has the stream flushed, to which this replica has just appended an entry.
func (w *Workers) Queued(tableID string, entry redis.Entry) {
	f := w.flushers.Get(tableID)
	if f != nil {
		f.reader.noteQueued(entry)
	}
	w.Kick(tableID)
}

func (w *Workers) turn(ctx context.Context, tableID string) (again bool) {
	f := w.flushers.Get(tableID)
	return f != nil && f.turn(ctx)
}

// sweep starts a flush for every queue that holds anything.
func (w *Workers) sweep(ctx context.Context) error {
	w.recent.forget(time.Now().Add(-sweepInterval))
	idle := w.flushers.All()
	waiting, err := w.deps.Stream.Waiting(ctx, w.nextToSweep(idle))
	// The list of active tables may have been lost in an outage.
	w.sweptAll = err == nil
	for _, id := range waiting {
		delete(idle, id)
		w.Kick(id)
	}
	if err != nil {
		return err
	}
	for id := range idle {
		w.deps.Gauges.Record(id, redis.Depth{})
		w.deps.Health.Report(ctx, id, table.FlushWork, nil)
	}
	return nil
}

func (w *Workers) nextToSweep(all map[string]*flusher) []string {
	if len(w.unswept) == 0 || !w.sweptAll {
		w.unswept = slices.Collect(maps.Keys(all))
	}
	next := w.unswept
	if w.sweptAll {
		next = next[:min(len(next), sweepTables)]
	}
	w.unswept = w.unswept[len(next):]
	return next
}
