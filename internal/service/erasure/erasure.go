// Package erasure takes chosen rows out of a table and out of its past, in three steps:
//
//  1. Hide. It finds the rows in the live files, and has jobs rewrite those. A job is told only positions, so no value leaves the
//     server, and the count of its outputs' rows proves its work. Removed files with such rows are marked, which keeps undo from them.
//  2. Delete, after the grace period: the marked files, and what was never committed.
//  3. Watch retention take the statistics that may quote a value.
//
// A step may be repeated from its start, and on two replicas at once. The lease only saves duplicate work.
package erasure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/weir/weir/internal/format/rowfilter"
	"github.com/weir/weir/internal/model/erasing"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/page"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/support/loop"
)

const (
	defaultGrace, maxGrace table.Seconds = 60 * 60, 30 * 24 * 60 * 60
	// Most of a step is waiting, so there are many more workers than files that are read at once.
	workers, concurrentScans = 1024, 8
	// maxRunning keeps one table from taking all workers.
	maxRunning           = 16
	leaseLife            = 10 * time.Second
	retryPause, maxPause = 5 * time.Second, time.Hour
	// pageFiles is how many files are read, planned or deleted together.
	pageFiles = 500
)

var errLeaseLost = errors.New("another replica has taken over the erasure")

// failure is an error that waiting cannot cure.
type failure struct{ error }

func failf(format string, args ...any) error { return failure{fmt.Errorf(format, args...)} }

// Service runs the erasures that are due.
type Service struct {
	Deps
	steps, wakers *loop.Pool
	scans         *semaphore.Weighted
}

// New makes the service. TableUpdated must be called with every update of the table cache.
func New(deps Deps) *Service {
	s := &Service{Deps: deps, scans: semaphore.NewWeighted(concurrentScans)}
	s.steps = loop.NewGuardedPool(workers, deps.Log, s.turn)
	s.wakers = loop.NewPool(1, func(ctx context.Context, tableID string) bool {
		_ = s.DB.WakeErasures(ctx, tableID) // else they wake when they were due to
		return false
	})
	return s
}

// Run works until ctx ends.
func (s *Service) Run(ctx context.Context) {
	loop.Together(ctx, s.steps.Run, s.wakers.Run, loop.Periodic(s.Log, "finding erasures", time.Second, func(ctx context.Context) error {
		keys, err := s.DB.DueErasures(ctx, workers)
		for _, key := range keys {
			s.steps.Kick(key)
		}
		return err
	}))
}

// TableUpdated has erasures follow a change of retention.
func (s *Service) TableUpdated(u table.Update) {
	if u.Old != nil && u.New != nil && !u.New.ErasedAt.IsZero() && u.Old.Retention != u.New.Retention {
		s.wakers.Kick(u.New.ID)
	}
}

// Start records an erasure, which then runs by itself.
func (s *Service) Start(ctx context.Context, t *table.Table, request Request) (*erasing.Erasure, error) {
	grace := *cmp.Or(request.Grace, new(defaultGrace))
	switch {
	case t.Schema == nil:
		return nil, fault.Invalidf("the table has no schema, so Weir does not know its rows")
	case !t.Retention.DeleteFiles:
		return nil, fault.Invalidf("an erasure deletes files, which the table forbids: turn retention.deleteFiles on, unless others still read files that were adopted or registered")
	case grace < 0 || grace > maxGrace:
		return nil, fault.Invalidf("graceSeconds must be from 0 to %d", maxGrace)
	}
	where, err := rowfilter.Conditions(t, request.Where)
	if err != nil {
		return nil, err
	}
	running, err := s.DB.RunningErasures(ctx, t.ID)
	if err != nil {
		return nil, err
	}
	if running >= maxRunning {
		return nil, &fault.Error{Code: fault.Throttled, RetryAfter: retryPause, Detail: fmt.Sprintf("the table has %d erasures running: wait, or give one more values", running)}
	}
	now := s.Clock.Now()
	e := &erasing.Erasure{
		FormatVersion: erasing.FormatVersion, ID: erasing.NewID(now), TableID: t.ID, By: request.By, Where: where, Grace: grace,
		SchemaID: t.Schemas.CurrentID, State: erasing.Running, CreatedAt: now,
	}
	if err := s.DB.CreateErasure(ctx, e); err != nil {
		return nil, err
	}
	s.Metrics.Erasures.WithLabelValues(string(e.State)).Inc()
	s.steps.Kick(e.Key())
	return e, nil
}

// Get returns an erasure's record.
func (s *Service) Get(ctx context.Context, t *table.Table, id string) (*erasing.Erasure, error) {
	if ident.CheckID("id", id) != nil {
		return nil, erasing.NoErasure(id)
	}
	e, err := s.DB.Erasure(ctx, t.ID+id)
	if e == nil && err == nil {
		return nil, erasing.NoErasure(id)
	}
	return e, err
}

// List lists a table's erasures, newest first.
func (s *Service) List(ctx context.Context, t *table.Table, r page.Range) (page.Of[*erasing.Erasure], error) {
	return s.DB.Erasures(ctx, t.ID, r)
}

// step is one replica's turn at an erasure.
type step struct {
	*Service
	*erasing.Erasure
	lease string
	// table and filter are as refresh has last found them.
	table  *table.Table
	filter *rowfilter.Filter
}

func (s *Service) turn(ctx context.Context, key string) (again bool) {
	p := &step{Service: s, lease: ident.NewID()}
	var err error
	p.Erasure, err = s.DB.LeaseErasure(ctx, key, p.lease, leaseLife)
	if p.Erasure == nil || err != nil {
		return false
	}
	was := p.State
	pause, err := p.whileLeased(ctx, p.take)
	_, failed := errors.AsType[failure](err)
	switch {
	case failed:
		p.End(erasing.Failed)
		p.Detail = err.Error()
	case err != nil:
		s.Log.Warn("an erasure will be tried again", "id", p.ID, "error", err)
		p.Detail, pause = err.Error(), retryPause
	}
	dueIn := new(min(pause, maxPause))
	if p.State == erasing.Failed || !p.BoundsGoneAt.IsZero() {
		dueIn = nil
	}
	held, _ := s.DB.SaveErasure(ctx, key, p.lease, p.Erasure, dueIn) // else the step is taken again
	if held && p.State != was {
		s.Metrics.Erasures.WithLabelValues(string(p.State)).Inc()
	}
	return held && pause <= 0
}

// take takes the next step, if its time has come. It returns the pause until the one after it.
func (p *step) take(ctx context.Context) (time.Duration, error) {
	if err := p.refresh(ctx); err != nil {
		return 0, err
	}
	p.Detail = ""
	switch p.State {
	case erasing.Running:
		return 0, p.hide(ctx)
	case erasing.Hidden:
		return p.deleteObjects(ctx)
	default:
		return p.watchBounds(ctx)
	}
}

func (p *step) whileLeased(ctx context.Context, work func(context.Context) (time.Duration, error)) (pause time.Duration, err error) {
	ctx, stop := context.WithCancelCause(ctx)
	key := p.Key()
	loop.Together(ctx, func(ctx context.Context) {
		defer stop(nil)
		err = loop.Guard(p.Log, func() (err error) {
			pause, err = work(ctx)
			return err
		})
	}, func(ctx context.Context) {
		for loop.Sleep(ctx, leaseLife/4) {
			held, err := p.DB.SaveErasure(context.WithoutCancel(ctx), key, p.lease, nil, new(leaseLife))
			if !held && err == nil {
				stop(errLeaseLost)
			}
		}
	})
	return pause, err
}

// age starts anew if the clock has stepped back past the erasure's start.
func (p *step) age() time.Duration {
	now := p.Clock.Now()
	if p.CreatedAt.After(now) {
		p.CreatedAt = now
	}
	return now.Sub(p.CreatedAt)
}

// note shows what the step is at, and saves what it has done.
func (p *step) note(ctx context.Context, detail string) error {
	p.Detail = detail
	held, err := p.DB.SaveErasure(ctx, p.Key(), p.lease, p.Erasure, new(leaseLife))
	if !held && err == nil {
		return errLeaseLost
	}
	return err
}

// await asks until nothing is in the way, and shows what is.
func (p *step) await(ctx context.Context, inTheWay func() (string, error)) error {
	for pause := 20 * time.Millisecond; ; pause = min(pause+pause/4, time.Second) {
		what, err := inTheWay()
		if err != nil || what == "" {
			return err
		}
		if what != p.Detail {
			if err := p.note(ctx, what); err != nil {
				return err
			}
		}
		if !loop.Sleep(ctx, pause) {
			return context.Cause(ctx)
		}
	}
}

// refresh reads the table as it is now. A deleted one may come back, so that is no failure.
func (p *step) refresh(ctx context.Context) (err error) {
	if err := p.Cache.Reread(ctx, p.TableID); err != nil {
		return err
	}
	p.table = p.Cache.Get(p.TableID)
	if p.table == nil {
		return table.ErrDeleted
	}
	if p.State == erasing.Erased {
		return nil
	}
	p.filter, err = rowfilter.New(p.table, p.Where)
	switch {
	case err == nil:
		p.SchemaID = p.table.Schemas.CurrentID
	// A column has been dropped. That matters only while compaction could take it out of rows that are still to be found.
	case p.State == erasing.Hidden:
		p.filter, err = rowfilter.New(p.table.Under(p.table.SchemaAt(p.SchemaID), p.table.SpecID), p.Where)
	}
	if err != nil {
		return failure{err}
	}
	return nil
}
