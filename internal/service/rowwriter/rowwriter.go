// Package rowwriter turns committed rows into files.
//
// A commit of rows leaves them in a rows object. Once they are due, or a reader waits for them, a write takes those of a range of
// versions, and commits one file for each partition. These rules hold:
//
//   - a write applies only if its range starts at the table's first unwritten version, so no row is written twice. The lock in
//     Redis only saves duplicate work;
//   - a rows object is deleted only once no unwritten version points to it.
package rowwriter

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/weir/weir/batching/pressure"
	"github.com/weir/weir/batching/transact"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/replica/health"
	"github.com/weir/weir/internal/replica/pgclock"
	"github.com/weir/weir/internal/replica/tablecache"
	"github.com/weir/weir/internal/service/deletes"
	"github.com/weir/weir/internal/support/loop"
	"github.com/weir/weir/internal/support/metrics"
	"github.com/weir/weir/internal/support/solo"
)

const (
	// work names the writer in a table's last error.
	work = "writing rows"
	// workers bounds the writes that are due, and again those that readers wait for.
	workers       = 32
	sweepInterval = time.Second
	// headStart goes to the replica that has committed the rows, which has them in memory.
	headStart = 400 * time.Millisecond
	// A table whose lock another replica has is tried again after lockedPause, or for a reader after a tenth of that.
	lockedPause = 250 * time.Millisecond
	// After a failure, the pause doubles from failurePause. A reader waits only for the first.
	failurePause, maxFailurePause = time.Second, 16 * time.Second
	// entriesGrowth is how quickly writes grow again after a failure.
	entriesGrowth = 8
)

// The steps of a write, for a loop.Hook. An error at Started keeps a replica from writing.
const (
	Started   = "rows: started"
	Committed = "rows: committed"
)

// DB is what the writer asks of Postgres, outside a change.
type DB interface {
	Log(ctx context.Context, tableID string, after, through int64, limit int) ([]txlog.Entry, error)
	NeededRows(ctx context.Context, keys []string) ([]string, error)
}

// Locks is what it asks of Redis.
type Locks interface {
	LockWriter(ctx context.Context, tableID, owner string, life time.Duration) (held bool, err error)
}

// Bucket is what it asks of the server's bucket.
type Bucket interface {
	Get(ctx context.Context, key string, maxBytes int64) ([]byte, error)
	GetRange(ctx context.Context, key string, part txlog.ByteRange) ([]byte, error)
	Put(ctx context.Context, key string, data []byte) error
	Delete(ctx context.Context, keys []string) error
}

// Deps are what the service works with.
type Deps struct {
	DB      DB
	Locks   Locks
	Bucket  Bucket
	Files   *transact.FileWriter
	Deletes *deletes.Service
	Recent  *transact.RecentRows
	Gauges  *pressure.Gauges
	// Replica is this process's name in locks.
	Replica string
	Hook    loop.Hook
	Solo    *solo.Lock
	Cache   *tablecache.Cache
	Gate    health.Gate
	Clock   *pgclock.Clock
	Health  *health.Reporter
	Metrics *metrics.Metrics
	Log     *slog.Logger
}

// Service writes the rows of all tables.
type Service struct {
	Deps
	writers      *tablecache.PerTable[*writer]
	due, awaited *loop.Pool
	memory       *semaphore.Weighted
	// waiting counts the tables whose unwritten rows this replica has committed.
	waiting atomic.Int64
}

// writer is what this replica remembers of a table.
type writer struct {
	// turn is held during a write.
	turn  *semaphore.Weighted
	timer *time.Timer
	// These need turn. pause is the last after a failure, which came at failedAt. entries bounds the next write.
	pause    time.Duration
	failedAt time.Time
	entries  int

	mu sync.Mutex
	// foreign is set if another replica has made the table's last change.
	foreign bool
	retryAt time.Time
	// wanted is the last version that readers wait for. failure is how they learn that it cannot be written.
	wanted  int64
	failure *failure
}

// failure has its error once done is closed.
type failure struct {
	done chan struct{}
	err  error
}

// New makes the service. TableUpdated must be called with every update of the table cache, after the gauges have had it.
func New(deps Deps) *Service {
	s := &Service{Deps: deps, memory: semaphore.NewWeighted(memoryBytes)}
	s.due = loop.NewPool(workers, s.writeIfDue)
	s.awaited = loop.NewPool(workers, s.writeIfAwaited)
	s.writers = tablecache.NewPerTable(func(t *table.Table) *writer {
		id := t.ID
		w := &writer{turn: semaphore.NewWeighted(1), failure: &failure{done: make(chan struct{})}, entries: maxEntries}
		w.timer = time.AfterFunc(math.MaxInt64, func() { s.due.Kick(id) })
		w.timer.Stop()
		return w
	})
	return s
}

// Run works until ctx ends.
func (s *Service) Run(ctx context.Context) {
	loop.Together(ctx, s.due.Run, s.awaited.Run, loop.Periodic(s.Log, "finding unwritten rows", sweepInterval, s.sweep))
}

// TableUpdated follows the table cache.
func (s *Service) TableUpdated(u table.Update) {
	w := s.writers.Follow(u)
	if u.New == nil || u.New.Unwritten.From == 0 {
		return
	}
	w.mu.Lock()
	w.foreign = u.Foreign
	w.mu.Unlock()
	w.timer.Reset(s.dueIn(w, u.New))
}

// sweep covers steps of the clock, and errors that a dead replica has left behind.
func (s *Service) sweep(ctx context.Context) error {
	var waiting int64
	for _, t := range s.Cache.All() {
		w := s.writers.Get(t.ID)
		switch {
		case w != nil && t.Unwritten.From > 0:
			w.timer.Reset(s.dueIn(w, t))
			w.mu.Lock()
			if !w.foreign {
				waiting++
			}
			w.mu.Unlock()
		case t.Failing(work):
			s.Health.Report(ctx, t.ID, work, nil)
		}
	}
	s.waiting.Store(waiting)
	return nil
}

func (s *Service) dueIn(w *writer, t *table.Table) time.Duration {
	now := s.Clock.Now()
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.foreign {
		now = now.Add(-headStart)
	}
	return max(time.Until(w.retryAt), s.Gauges.Status(t).WriteDueIn(t, now))
}

func (s *Service) writeIfDue(ctx context.Context, tableID string) (again bool) {
	w := s.writers.Get(tableID)
	if w == nil || !w.turn.TryAcquire(1) {
		return false // the write under way sets the timer
	}
	defer w.turn.Release(1)
	_ = s.write(ctx, w, tableID, func(t *table.Table) bool { return s.dueIn(w, t) <= 0 }) // it has reported its error
	return false
}

func (s *Service) writeIfAwaited(ctx context.Context, tableID string) (again bool) {
	w := s.writers.Get(tableID)
	if w == nil || w.turn.Acquire(ctx, 1) != nil {
		return false
	}
	defer w.turn.Release(1)
	loop.Sleep(ctx, failurePause-time.Since(w.failedAt))
	isAwaited := func(t *table.Table) bool {
		w.mu.Lock()
		defer w.mu.Unlock()
		return t != nil && t.Unwritten.From > 0 && t.Unwritten.From <= w.wanted
	}
	if errors.Is(s.write(ctx, w, tableID, isAwaited), errLocked) {
		loop.Sleep(ctx, lockedPause/10)
	}
	return isAwaited(s.Cache.Get(tableID))
}

// write makes one write if the table wants it, and plans the next.
func (s *Service) write(ctx context.Context, w *writer, tableID string, wants func(*table.Table) bool) (err error) {
	t := s.Cache.Get(tableID)
	if t != nil && t.Unwritten.From > 0 && wants(t) {
		err = loop.Guard(s.Log, func() error { return s.writeLocked(ctx, tableID, w.entries, wants) })
		w.end(err)
		if !errors.Is(err, errLocked) {
			s.Health.Report(ctx, tableID, work, err)
		}
		t = s.Cache.Get(tableID)
	}
	if t != nil && t.Unwritten.From > 0 {
		w.timer.Reset(s.dueIn(w, t))
	}
	return err
}

// end puts the next try off, and passes a failure on to the readers.
func (w *writer) end(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case errors.Is(err, errLocked):
		w.retryAt = time.Now().Add(lockedPause)
	case err != nil:
		// The next try is cheap, and leaves little behind if it fails too.
		w.failedAt, w.pause, w.entries = time.Now(), min(max(failurePause, 2*w.pause), maxFailurePause), 1
		w.retryAt, w.wanted = w.failedAt.Add(w.pause), 0
		w.failure.err = err
		close(w.failure.done)
		w.failure = &failure{done: make(chan struct{})}
	default:
		w.retryAt, w.pause, w.entries = time.Time{}, 0, min(maxEntries, entriesGrowth*w.entries)
	}
}
