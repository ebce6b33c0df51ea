// Package cleanup deletes the objects and rows that are past their table's retention.
//
// It works in bounded steps, on one replica at a time. An object is deleted only after it has been condemned: a change
// made while holding the table's head row has ensured that nothing can refer to it again. Raising the oldest version
// condemns removed files, trimming the log condemns its transaction objects, raising the fence condemns orphans
// (transaction objects that no log entry points to), and ending an attempt condemns its output prefix. Any error ends
// the step before it deletes. An object that the store refuses is set aside, and the step goes on.
//
// An object that tables share is condemned instead by raising the shared fence past its generation.
package cleanup

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/support/loop"
	"github.com/weir/weir/storage/objects"
)

const (
	// workCleaning names this work in a table's WorkErrors.
	workCleaning = "cleaning up"
	leaseTTL     = 4 * time.Second
	workers      = 2
	// A step deletes at most this many objects, or rows.
	stepObjects, stepRows = 1000, 10_000
	// reportedPerTurn keeps a store that refuses every object from flooding the dead letters.
	reportedPerTurn = 10
	// stepTimeout also keeps a replica that was frozen from acting on what it read long ago.
	stepTimeout = 30 * time.Second
)

// The steps of clean-up, for a loop.Hook.
const (
	FoundOrphans = "cleanup: found orphans"
	Condemned    = "cleanup: condemned"
)

// Service cleans up whenever this replica holds the lease.
type Service struct {
	Deps
	cleaners *loop.Pool
	leading  atomic.Bool

	mu     sync.Mutex
	visits map[string]*visit
}

// visit is what this replica remembers of a table between turns. Losing it only repeats work.
type visit struct {
	// timetable is guarded by Service.mu; the rest belongs to the table's turn.
	timetable

	// queue is the last measurement of the table's queue, or zero if forgetVerdicts needs a new one.
	queue queueAge
	// orphansAfter is the key after which deleteOrphans lists next, and orphansAt is when it last listed.
	orphansAfter string
	orphansAt    time.Time
	// vectorsAfter and vectorsAt are the same for its deletion vectors.
	vectorsAfter string
	vectorsAt    time.Time
	clients      clientListing
	// swept is the checkpoint record for which no unneeded objects are left.
	swept table.Checkpoints
}

// New makes the service.
func New(deps Deps) *Service {
	s := &Service{Deps: deps, visits: map[string]*visit{}}
	s.cleaners = loop.NewPool(workers, s.turn)
	return s
}

// Run works until ctx ends.
func (s *Service) Run(ctx context.Context) {
	loop.Together(ctx, s.cleaners.Run,
		loop.Periodic(s.Log, "purging deleted tables", minInterval, s.purge),
		loop.Periodic(s.Log, "vacuuming", minInterval, s.vacuumer()),
		loop.Periodic(s.Log, "deleting shared objects", sharedInterval, s.sharedSweeper(objectkey.Shared, s.DB.Logged)),
		loop.Periodic(s.Log, "deleting shared rows objects", sharedInterval, s.sharedSweeper(objectkey.SharedRows, s.DB.NeededRows)),
		loop.Periodic(s.Log, "scheduling clean-up", minInterval, s.schedule))
	if s.leading.Load() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_, _ = s.DB.ClaimCleaning(ctx, s.Replica, 0) // gives up the lease; if this fails, the lease expires
	}
}

// schedule takes or renews the lease on clean-up and, if this replica holds it, starts a turn on each table that is
// due.
func (s *Service) schedule(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, leaseTTL)
	defer cancel()
	leading, err := s.DB.ClaimCleaning(ctx, s.Replica, leaseTTL)
	s.leading.Store(leading)
	if !leading {
		return err
	}
	tables := s.Cache.All()
	s.mu.Lock()
	defer s.mu.Unlock()
	visits := make(map[string]*visit, len(tables))
	for _, t := range tables {
		v := s.visits[t.ID]
		if v == nil {
			v = &visit{}
		}
		visits[t.ID] = v
		if v.begin(t, len(tables), time.Now()) {
			s.cleaners.Kick(t.ID)
		}
	}
	s.visits = visits
	return nil
}

// pass is one turn on one table.
type pass struct {
	*Service
	*visit
	t *table.Table
	// now is Postgres's clock, which fences go by. Retention goes by earliest, on which this machine's clock agrees.
	now, earliest time.Time
	// revisitSoon is set by a step that is waiting for something. The table is then visited at the next chance.
	revisitSoon bool
	// reported counts the objects that have been reported as set aside.
	reported int
}

// turn takes one step of each kind on a table.
func (s *Service) turn(ctx context.Context, tableID string) (again bool) {
	s.mu.Lock()
	p := &pass{Service: s, visit: s.visits[tableID]}
	s.mu.Unlock()
	if p.visit == nil || !s.leading.Load() {
		return false
	}
	start := time.Now()
	var errs []error
	for _, step := range []func(context.Context) (more bool, err error){
		p.expirePartitions, p.condemnFiles, p.cleanOrphans, p.deleteFiles, p.forgetPaths,
		p.trimLog, p.sweepCheckpoints, p.forgetVerdicts, p.deleteOrphans, p.deleteRowsObjects, p.findClientFiles, p.forgetHistory,
		p.forgetDeletes, p.deleteVectors,
	} {
		p.t = s.Cache.Get(tableID)
		if p.t == nil || ctx.Err() != nil {
			return false
		}
		p.now, p.earliest = s.Clock.Now(), s.Clock.Earliest()
		errs = append(errs, loop.Guard(s.Log, func() error {
			ctx, cancel := context.WithTimeout(ctx, stepTimeout)
			defer cancel()
			more, err := step(ctx)
			again = again || more && err == nil
			return err
		}))
	}
	err := errors.Join(errs...)
	s.Metrics.Cleanup.Observe(start, err)
	s.Health.Report(ctx, tableID, workCleaning, err)
	if p.revisitSoon || err != nil {
		s.mu.Lock()
		p.due = time.Time{}
		s.mu.Unlock()
	}
	return again
}

// setAside reports the objects that the store has refused to delete, and returns any other error.
func (p *pass) setAside(ctx context.Context, err error) error {
	refusals, refused := errors.AsType[objects.Refusals](err)
	if !refused {
		return err
	}
	for _, refusal := range refusals[:min(len(refusals), reportedPerTurn-p.reported)] {
		p.reported++
		p.Health.SetAside(ctx, p.t.ID, refusal.At.Key, refusal)
	}
	return nil
}

// ago returns the time that lies span in the past by both clocks.
func (p *pass) ago(span table.Seconds) time.Time { return p.earliest.Add(-span.Duration()) }
