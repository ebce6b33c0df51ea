package publish

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/replica/health"
	"github.com/weir/weir/internal/replica/pgclock"
	"github.com/weir/weir/internal/replica/tablecache"
	"github.com/weir/weir/internal/replica/tablegate"
	"github.com/weir/weir/internal/rules/tablestate"
	"github.com/weir/weir/internal/support/loop"
	"github.com/weir/weir/internal/support/metrics"
	"github.com/weir/weir/internal/support/spool"
)

const (
	passInterval = time.Second
	workers      = 8
	// A pass may take passTimeout, and timeoutPerFile more since it may have to list the table.
	passTimeout    = 2 * time.Minute
	timeoutPerFile = time.Millisecond
)

// DB is what a publisher asks of Postgres, outside a change.
type DB interface {
	Publication(ctx context.Context, tableID, name string) (table.Publication, error)
	LeasePublication(ctx context.Context, h table.PublicationLease, state []byte) (granted bool, err error)
}

// Tx is what the service asks of a transaction.
type Tx interface {
	State() *tablestate.State
	SavePublication(ctx context.Context, h table.PublicationLease, state []byte) (granted bool, err error)
}

// Objects is what a publisher asks of the tables' locations.
type Objects interface {
	Upload(ctx context.Context, at objectkey.Location, body io.ReadSeeker, size int64) error
}

// Deps are what every publisher works with.
type Deps struct {
	DB      DB
	Objects Objects
	// Replica is this process's name in leases.
	Replica string
	Hook    loop.Hook

	Cache   *tablecache.Cache
	Gate    tablegate.Changer[Tx]
	Clock   *pgclock.Clock
	Health  *health.Reporter
	Metrics *metrics.Metrics
	Log     *slog.Logger
}

// Publisher keeps all tables published in one format.
type Publisher struct {
	Deps
	format Format
	passes *loop.Pool
	spools *spool.Space

	mu   sync.Mutex
	last map[string]lastPass
}

// lastPass is what this replica remembers of a table, so that an idle one costs no queries.
type lastPass struct {
	seen outline
	// wakeAt, on Postgres's clock, is when work is due even if the table does not change.
	wakeAt time.Time
	// unconfirmed is set while a PUT of this replica may have landed late.
	unconfirmed bool
}

// outline is all of a table that can give a publisher work.
type outline struct {
	version   int64
	retention table.Retention
}

func outlineOf(t *table.Table) outline {
	return outline{t.FilesVersion(), t.Retention}
}

// New makes a publisher.
func New(format Format, deps Deps) *Publisher {
	p := &Publisher{Deps: deps, format: format, spools: &spool.Space{FreeBytes: 1 << 20}, last: map[string]lastPass{}}
	p.passes = loop.NewPool(workers, p.turn)
	return p
}

// work names the publisher in a table's last error. Stored errors have these names.
func (p *Publisher) work() string {
	if p.format.Name() == table.DeltaCursor {
		return "publishing"
	}
	return "publishing as " + p.format.Name()
}

// Run publishes until ctx ends.
func (p *Publisher) Run(ctx context.Context) {
	loop.Together(ctx, p.passes.Run, loop.Periodic(p.Log, p.work(), passInterval, p.startDuePasses))
}

func (p *Publisher) startDuePasses(context.Context) error {
	tables := p.Cache.All()
	now := p.Clock.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	kept := make(map[string]lastPass, len(p.last))
	for _, t := range tables {
		if !p.format.Covers(t) {
			continue
		}
		last := p.last[t.ID]
		kept[t.ID] = last
		if last.seen != outlineOf(t) || !now.Before(last.wakeAt) || t.Failing(p.work()) {
			p.passes.Kick(t.ID)
		}
	}
	p.last = kept
	return nil
}

func (p *Publisher) turn(ctx context.Context, tableID string) (again bool) {
	t := p.Cache.Get(tableID)
	if t == nil {
		return false
	}
	limited, cancel := context.WithTimeout(ctx, passTimeout+time.Duration(t.Files)*timeoutPerFile)
	defer cancel()
	err := loop.Guard(p.Log, func() (err error) {
		again, err = p.publish(limited, tableID)
		return err
	})
	// Leaving a table to another replica is neither a success nor a failure.
	if !errors.Is(err, errTaken) {
		p.Health.Report(ctx, tableID, p.work(), err)
	}
	return again
}

// Publish makes one pass over a table: a step and the format's maintenance, each if it is due. It does nothing while
// another replica has the lease. again reports that a bound cut the pass short.
func (p *Publisher) Publish(ctx context.Context, tableID string) (again bool, err error) {
	again, err = p.publish(ctx, tableID)
	if errors.Is(err, errTaken) {
		return false, nil
	}
	return again, err
}

func (p *Publisher) publish(ctx context.Context, tableID string) (again bool, err error) {
	if err := p.Hook.Pass(Started); err != nil {
		return false, err
	}
	p.mu.Lock()
	pass := &Pass{publisher: p, unconfirmed: p.last[tableID].unconfirmed}
	p.mu.Unlock()

	start := time.Now()
	dueAt, err := pass.run(ctx, tableID)
	if !errors.Is(err, errTaken) && (err != nil || pass.worked) {
		p.Metrics.Publish.Observe(start, err)
	}

	last := lastPass{unconfirmed: pass.unconfirmed}
	if err == nil && !pass.unconfirmed {
		last = lastPass{seen: outlineOf(pass.Table), wakeAt: dueAt}
	}
	p.mu.Lock()
	p.last[tableID] = last
	p.mu.Unlock()
	return err == nil && pass.Due(dueAt), err
}
