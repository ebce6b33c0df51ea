// Package deletes commits the changes that delete single rows: a keyed table's, and those with an engine's delete files.
//
// It finds the rows in the live files, stores the files' next deletion vectors, and commits those past the queue. All of that is
// done before the head row is locked, and holds only if the files that it has gone by are then as they were. If they have changed
// twice it is done under the lock, so no commit starves.
package deletes

import (
	"context"
	"crypto/sha256"
	"errors"
	"log/slog"
	"time"

	"github.com/weir/weir/batching/pressure"
	"github.com/weir/weir/batching/transact"
	"github.com/weir/weir/internal/format/vector"
	"github.com/weir/weir/internal/model/compaction"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/page"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/replica/pgclock"
	"github.com/weir/weir/internal/replica/tablecache"
	"github.com/weir/weir/internal/replica/tablegate"
	"github.com/weir/weir/internal/rules/judge"
	"github.com/weir/weir/internal/rules/plan"
	"github.com/weir/weir/internal/rules/tablestate"
	"github.com/weir/weir/internal/rules/throttle"
	"github.com/weir/weir/internal/support/loop"
	"github.com/weir/weir/internal/support/metrics"
	"github.com/weir/weir/storage/objects"
)

var errStale = errors.New("the table's files have changed since its rows were looked up")

// DB is what the service asks of Postgres, outside a change.
type DB interface {
	LiveFiles(ctx context.Context, tableID string, paths []string) ([]*datafile.Live, error)
	Files(ctx context.Context, tableID string, query table.FileQuery) (page.Of[*datafile.Live], error)
	DeletedKeys(ctx context.Context, tableID string, digests [][]byte) (map[[sha256.Size]byte][]byte, error)
	Job(ctx context.Context, id string) (*compaction.Job, error)
	Verdicts(ctx context.Context, tableID string, ids []string) (map[string]txlog.Verdict, error)
}

// Tx is what the service asks of a transaction.
type Tx interface {
	transact.Tx
	Load(ctx context.Context, need tablestate.Need) error
	AllowPause(ctx context.Context, pause time.Duration) error
}

// Objects is what the service asks of the tables' locations.
type Objects interface {
	vector.Objects
	Reader(ctx context.Context, at objectkey.Location) *objects.Reader
	Put(ctx context.Context, at objectkey.Location, data []byte) error
}

// Deps are what the service works with.
type Deps struct {
	DB        DB
	Objects   Objects
	Operation *transact.Operation
	Gate      tablegate.Changer[Tx]
	Cache     *tablecache.Cache
	Gauges    *pressure.Gauges
	Clock     *pgclock.Clock
	Metrics   *metrics.Metrics
	Log       *slog.Logger
}

// Service deletes rows of all tables.
type Service struct {
	Deps
	caches caches
}

// New makes the service.
func New(deps Deps) *Service {
	return &Service{Deps: deps, caches: caches{byTable: map[string]*cache{}, indexBytes: deps.Metrics.KeyIndexBytes}}
}

// Run frees what has not been used for a while, until ctx ends.
func (s *Service) Run(ctx context.Context) {
	loop.Periodic(s.Log, "dropping unused key indexes", time.Second, func(context.Context) error {
		s.caches.dropUnused(s.keepFor)
		return nil
	})(ctx)
	s.caches.dropUnused(func(string) time.Duration { return 0 })
}

// keepFor is how long a table's indexes stay unused. One that has not been used since an erasure may have erased keys.
func (s *Service) keepFor(tableID string) time.Duration {
	t := s.Cache.Get(tableID)
	if t == nil {
		return 0
	}
	return min(keepUnused, s.Clock.Now().Sub(t.ErasedAt))
}

// Commit judges any one commit. After an error it may have applied all the same.
func (s *Service) Commit(ctx context.Context, t *table.Table, commit txlog.Commit) (txlog.Verdict, error) {
	verdicts, err := s.DB.Verdicts(ctx, t.ID, []string{commit.ID})
	verdict, judged := verdicts[commit.ID]
	if err != nil || judged {
		return verdict, err
	}
	// A 429 would say that no copy of it can apply, and another replica may be at work on one.
	admission := s.Gauges.Status(t).Admission
	if commit.Adds() && admission.Gate == throttle.GateStopped {
		return verdict, fault.Errorf(fault.Unavailable, "%s", fault.From(admission.Refusal(t)).Detail)
	}
	engine := &engineDeletes{commit: &commit}
	return s.commit(ctx, t.ID, commit, func(ctx context.Context, r *resolver) error {
		if commit.Job != nil {
			return r.carryOver(ctx, commit.Job)
		}
		if r.table.SequenceBy != "" && commit.Removes() && len(commit.Add) > 0 {
			if err := r.checkSequences(ctx); err != nil {
				return err
			}
		}
		err := engine.apply(ctx, r)
		if err != nil || !r.table.Keyed() || len(commit.Add) == 0 {
			return err
		}
		return r.upsertFiles(ctx)
	}, func(*tablestate.State) {})
}

// finder marks the rows that a commit deletes.
type finder = func(context.Context, *resolver) error

// commit lets then add to the change, if the commit has applied.
func (s *Service) commit(ctx context.Context, tableID string, commit txlog.Commit, find finder, then func(*tablestate.State)) (verdict txlog.Verdict, err error) {
	defer func(start time.Time) { s.Metrics.Resolve.Observe(start, err) }(time.Now())
	err = s.Operation.UntilAdmitted(ctx, tableID, func(ctx context.Context) error {
		c, err := s.caches.lock(ctx, tableID)
		if err != nil {
			return err
		}
		defer c.unlock()
		a := attempt{Service: s, cache: c, commit: commit, find: find, then: then}
		verdict, err = a.run(ctx, tableID)
		if errors.Is(err, errStale) {
			if err := s.Cache.Reread(ctx, tableID); err != nil {
				return err
			}
			a.insists = true
			verdict, err = a.run(ctx, tableID)
		}
		return err
	})
	return verdict, err
}

// attempt is one try at a commit.
type attempt struct {
	*Service
	cache  *cache
	commit txlog.Commit
	find   finder
	then   func(*tablestate.State)
	// insists has it look the rows up again under the head row, if it must.
	insists bool
}

func (a attempt) run(ctx context.Context, tableID string) (verdict txlog.Verdict, err error) {
	t := a.Cache.Get(tableID)
	if t == nil {
		return verdict, table.ErrDeleted
	}
	r, err := a.resolve(ctx, t)
	if err != nil {
		return verdict, err
	}
	_, err = a.Gate.Change(ctx, tableID, r.need(), func(tx Tx) (err error) {
		state := tx.State()
		if r.isStale(state) {
			if r, err = a.resolveAgain(ctx, tx); err != nil {
				return err
			}
		}
		if _, err := transact.Judge(state, r.written); err != nil {
			return err
		}
		verdict = state.Verdicts[a.commit.ID]
		if state.Changes.Entry == nil {
			return nil
		}
		a.then(state)
		err = a.Operation.Plan(ctx, tx)
		plan.Reclaim(state)
		return err
	})
	if err == nil && verdict.Rejection == nil && a.commit.Job == nil {
		a.Metrics.DeletedRows.Add(float64(r.deletedRows))
	}
	return verdict, err
}

func (a attempt) resolveAgain(ctx context.Context, tx Tx) (*resolver, error) {
	if !a.insists {
		return nil, errStale
	}
	if err := tx.AllowPause(ctx, time.Minute); err != nil {
		return nil, err
	}
	r, err := a.resolve(ctx, tx.State().Clone())
	if err != nil {
		return nil, err
	}
	return r, tx.Load(ctx, r.need())
}

// resolve stores the commit's vectors and its transaction object.
func (a attempt) resolve(ctx context.Context, t *table.Table) (*resolver, error) {
	if t.Unwritten.From > 0 && a.commit.NeedsRowsWritten(t) {
		return nil, judge.ErrUnwritten
	}
	read := t.MarkRead(a.Clock.Now())
	r := newResolver(a.Service, a.cache, t, &a.commit)
	commit, err := r.run(ctx, a.find, read.At)
	if err != nil {
		return nil, err
	}
	r.written, err = a.Operation.Write(ctx, t.ID, read, []txlog.Commit{commit}, 0)
	return r, err
}
