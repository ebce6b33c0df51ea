// Package icebergmeta keeps the Iceberg metadata of the tables that clients load.
//
// Unlike Delta's log, this metadata is found only through Postgres. So it needs neither a lease nor a cursor:
//
//   - A publish step writes objects under names never used before, and then saves the state by compare-and-set. Any replica
//     may take one for its own requests. One that loses the race leaves only unreferenced objects, which a sweep deletes.
//   - Snapshots follow the log. Where that cannot be read, the next one is made from the live files and has no parent, so that
//     an incremental reader fails instead of missing rows.
//   - A snapshot leaves the metadata before clean-up may delete its files, and an object stays for the retention after that.
package icebergmeta

import (
	"cmp"
	"context"
	"iter"
	"log/slog"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/weir/weir/internal/format/iceberg"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/replica/health"
	"github.com/weir/weir/internal/replica/pgclock"
	"github.com/weir/weir/internal/replica/tablecache"
	"github.com/weir/weir/internal/service/history"
	"github.com/weir/weir/internal/support/loop"
	"github.com/weir/weir/internal/support/metrics"
	"github.com/weir/weir/storage/objects"
)

const (
	// publication names the state's row, and work this work in a table's last error.
	publication, work = "iceberg", "publishing as Iceberg"
	workers           = 8
	// These bound what a replica keeps in memory.
	cachedTables, cachedManifests, cachedArchives = 256, 128, 512
	// A table that has ever been loaded is published every followVersions, so that no load has much to catch up on.
	followVersions = 500
)

// DB is what the publisher asks of Postgres.
type DB interface {
	Publication(ctx context.Context, tableID, name string) (table.Publication, error)
	LeasePublication(ctx context.Context, h table.PublicationLease, state []byte) (granted bool, err error)
	DuePublications(ctx context.Context, name string) ([]string, error)
	AllFiles(ctx context.Context, tableID string, version int64, prefix, after string, firstPage int) iter.Seq2[*datafile.Live, error]
	AddedVersions(ctx context.Context, tableID string, paths []string) (map[string]int64, error)
}

// Objects is what the publisher asks of the tables' locations.
type Objects interface {
	Get(ctx context.Context, at objectkey.Location, maxBytes int64) ([]byte, error)
	Put(ctx context.Context, at objectkey.Location, data []byte) error
	List(ctx context.Context, prefix objectkey.Location, after string) iter.Seq2[objects.Info, error]
	Delete(ctx context.Context, bucket string, keys []string) error
}

// Deps are what the publisher works with.
type Deps struct {
	DB      DB
	Objects Objects
	History *history.Reader
	Cache   *tablecache.Cache
	Clock   *pgclock.Clock
	Health  *health.Reporter
	Metrics *metrics.Metrics
	Log     *slog.Logger
}

// Published is a table's metadata at one moment.
type Published struct {
	// Location is that of the file which holds Metadata. That has only the recent snapshots.
	Location string
	Metadata []byte
	state    *state
}

// Parent describes one of the recent snapshots.
func (p *Published) Parent(snapshotID int64) (parent iceberg.Parent, found bool) {
	s := p.state.find(snapshotID)
	if s == nil {
		return parent, false
	}
	return iceberg.Parent{Version: s.Through, Files: s.Files}, true
}

// Publisher writes metadata when it is asked for, and sweeps what has expired.
type Publisher struct {
	Deps
	passes, sweeps, followers, retries *loop.Pool
	archives                           *lru.Cache[string, iceberg.Encoded]
	published                          *lru.Cache[string, *Published]
	// entries has those of small manifests, by name.
	entries *lru.Cache[string, []iceberg.Entry]
	// failedTicks counts how long each failing table has been so. Only the loop that starts sweeps uses it.
	failedTicks map[string]int

	mu sync.Mutex
	// next has the pass that is waited for and has not begun, by table id.
	next map[string]*outcome
}

// outcome is how a pass has ended, once done is closed.
type outcome struct {
	done      chan struct{}
	published *Published
	err       error
}

// New makes the publisher. TableUpdated must be called with every update of the table cache.
func New(deps Deps) *Publisher {
	p := &Publisher{Deps: deps, next: map[string]*outcome{}}
	p.published, _ = lru.New[string, *Published](cachedTables) // only a size below 1 fails
	p.entries, _ = lru.New[string, []iceberg.Entry](cachedManifests)
	p.archives, _ = lru.New[string, iceberg.Encoded](cachedArchives)
	p.followers = loop.NewGuardedPool(2, deps.Log, p.publishIfLoaded)
	p.retries = loop.NewGuardedPool(1, deps.Log, p.retry)
	p.passes = loop.NewPool(workers, p.turn)
	p.sweeps = loop.NewGuardedPool(2, deps.Log, p.maintain)
	return p
}

// Run works until ctx ends.
func (p *Publisher) Run(ctx context.Context) {
	loop.Together(ctx, p.passes.Run, p.sweeps.Run, p.followers.Run, p.retries.Run,
		loop.Periodic(p.Log, "finding Iceberg metadata to clean up", sweepInterval, p.startDueSweeps))
}

// TableUpdated follows the table cache.
func (p *Publisher) TableUpdated(u table.Update) {
	if u.Old == nil || u.New == nil || u.New.Schema == nil {
		return
	}
	if u.Old.Retention.RemovedFileSeconds != u.New.Retention.RemovedFileSeconds {
		p.sweeps.Kick(u.New.ID)
	}
	if u.Old.Version/followVersions != u.New.Version/followVersions {
		p.followers.Kick(u.New.ID)
	}
}

func (p *Publisher) publishIfLoaded(ctx context.Context, tableID string) (again bool) {
	pass, err := p.open(ctx, tableID)
	if err == nil && pass.stored != nil && pass.table.Version-pass.Through >= followVersions/2 {
		_, _ = p.Publish(ctx, pass.table, 0) // its turn reports a failure
	}
	return false
}

// FirstPublished tells when a table's first metadata was written, or a later time. It gives the zero time if there is none.
func (p *Publisher) FirstPublished(ctx context.Context, tableID string) (time.Time, error) {
	pass, err := p.open(ctx, tableID)
	if err != nil {
		return time.Time{}, err
	}
	return cmp.Or(pass.Since, pass.Mark.At), nil
}

// LastPublished returns the metadata that this replica has cached, however old, and else calls Publish.
func (p *Publisher) LastPublished(ctx context.Context, t *table.Table) (*Published, error) {
	published, ok := p.published.Get(t.ID)
	if ok {
		return published, nil
	}
	return p.Publish(ctx, t, 0)
}

// Publish returns metadata that is at least as new as the table, and as the version. Those who wait share one step.
func (p *Publisher) Publish(ctx context.Context, t *table.Table, version int64) (*Published, error) {
	if err := iceberg.CheckPartitions(t); err != nil {
		return nil, err
	}
	published, ok := p.published.Get(t.ID)
	if ok && published.state.Through >= version && !published.state.behind(t, p.Clock.Earliest()) {
		return published, nil
	}
	next := p.startPass(t.ID)
	select {
	case <-next.done:
		return next.published, next.err
	case <-ctx.Done():
		return nil, fault.Errorf(fault.Unavailable, "the table's Iceberg metadata is still being written")
	}
}

// startPass asks for one that has not begun yet.
func (p *Publisher) startPass(tableID string) *outcome {
	p.mu.Lock()
	next := p.next[tableID]
	if next == nil {
		next = &outcome{done: make(chan struct{})}
		p.next[tableID] = next
	}
	p.mu.Unlock()
	p.passes.Kick(tableID)
	return next
}

func (p *Publisher) turn(ctx context.Context, tableID string) (again bool) {
	p.mu.Lock()
	next := p.next[tableID]
	delete(p.next, tableID)
	p.mu.Unlock()
	if next == nil {
		return false
	}
	next.err = loop.Guard(p.Log, func() (err error) {
		next.published, err = p.catchUp(ctx, tableID)
		return err
	})
	if next.err == nil {
		p.published.Add(tableID, next.published)
	}
	close(next.done)
	p.Health.Report(ctx, tableID, work, next.err)
	return false
}

// catchUp publishes until the metadata is as new as the table was at the start.
func (p *Publisher) catchUp(ctx context.Context, tableID string) (*Published, error) {
	var wanted *table.Table
	var since time.Time
	for {
		pass, err := p.open(ctx, tableID)
		if err != nil {
			return nil, err
		}
		if wanted == nil {
			wanted, since = pass.table.Clone(), pass.earliest()
		}
		wanted.Retention = pass.table.Retention // steps expire snapshots by the present one
		if !pass.behind(wanted, since) {
			return p.read(ctx, pass)
		}
		start := time.Now()
		published, err := pass.step(ctx)
		p.Metrics.Iceberg.Observe(start, err)
		if err != nil || published != nil && !published.state.behind(wanted, since) {
			return published, err
		}
	}
}

// read fetches the metadata that an earlier step has written.
func (p *Publisher) read(ctx context.Context, pass *pass) (*Published, error) {
	at := pass.folder().Join(pass.Metadata)
	published, ok := p.published.Peek(pass.table.ID)
	if ok && published.Location == at.String() {
		return &Published{Location: published.Location, Metadata: published.Metadata, state: pass.state}, nil
	}
	data, err := pass.get(ctx, pass.Metadata)
	if isLost(err) {
		pass.lost = true
		return pass.publishUntilSaved(ctx)
	}
	return &Published{Location: at.String(), Metadata: data, state: pass.state}, err
}
