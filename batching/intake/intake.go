// Package intake gets commits past the throttle and into their table's stream.
//
// A request waits in its table's line. One turn at a time takes the whole line, so that all requests that came during
// one round trip to Redis share the next. Those that the throttle holds go back to the front of the line.
package intake

import (
	"context"
	"log/slog"
	"math"
	"slices"
	"sync/atomic"

	"github.com/weir/weir/batching/pressure"
	"github.com/weir/weir/batching/verdicts"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/replica/tablecache"
	"github.com/weir/weir/internal/support/loop"
	"github.com/weir/weir/internal/support/metrics"
	"github.com/weir/weir/internal/support/tracing"
	"github.com/weir/weir/storage/redis"
)

// Queued is the step, for a loop.Hook, after which an entry is in the stream.
const Queued = "queued"

var errShuttingDown = fault.Errorf(fault.Unavailable, "this replica is shutting down")

// Stream is what intake asks of Redis.
type Stream interface {
	Append(ctx context.Context, tableID string, entry *redis.Entry, commits []txlog.Commit, bound redis.Bound) (redis.Depth, error)
	Take(ctx context.Context, tableID string, filesPerSecond float64, wants []int64) (int, error)
}

// Flusher is told of the entries that intake makes.
type Flusher interface {
	// Remember comes before an entry is appended, and may name its Claimant. Queued comes after.
	Remember(tableID string, entry *redis.Entry, commits []txlog.Commit)
	Queued(tableID string, entry redis.Entry)
}

// Deps are what intake works with.
type Deps struct {
	Stream Stream
	// Bound limits each table's stream. Commits that add no user's files may exceed it by a quarter.
	Bound   redis.Bound
	Flusher Flusher
	Gauges  *pressure.Gauges
	Finder  *verdicts.Finder
	Metrics *metrics.Metrics
	Log     *slog.Logger
	Hook    loop.Hook
}

// Intake is one replica's way into all streams.
type Intake struct {
	Deps
	lines *tablecache.PerTable[*line]
	turns *loop.Pool
	// warnedMinute is when a full Redis was last logged, in minutes since 1970.
	warnedMinute atomic.Int64
}

// New makes the intake. TableUpdated must be called with every update of the table cache, after the gauges have had it.
func New(deps Deps) *Intake {
	in := &Intake{Deps: deps}
	in.lines = tablecache.NewPerTable(func(t *table.Table) *line { return &line{tableID: t.ID, gauge: deps.Gauges.Of(t.ID)} })
	in.turns = loop.NewGuardedPool(math.MaxInt32, deps.Log, in.turn)
	return in
}

// Run works until ctx ends.
func (in *Intake) Run(ctx context.Context) { in.turns.Run(ctx) }

// TableUpdated follows the table cache. Any change may have opened the throttle.
func (in *Intake) TableUpdated(u table.Update) {
	l := in.lines.Follow(u)
	switch {
	case u.New == nil:
		l.close()
	case !l.empty():
		in.turns.Kick(l.tableID)
	}
}

// Queue puts commits into a table's stream, together and in order. While the throttle holds them, it waits until the
// deadline. It returns, for each commit, nil if that is queued or has been before, or else why it is not.
func (in *Intake) Queue(ctx context.Context, tableID string, commits []txlog.Commit, deadline <-chan struct{}) []error {
	l := in.lines.Get(tableID)
	if l == nil {
		return in.outcomes(ctx, tableID, commits, table.ErrDeleted)
	}
	r := in.join(ctx, l, commits, true)
	select {
	case <-r.held:
		return in.queueHeld(ctx, l, r, deadline)
	case <-r.done:
	case <-ctx.Done():
	}
	return in.outcomes(ctx, tableID, commits, r.await(ctx))
}

// join puts a request in line. Without throttled, the throttle does not apply to it.
func (in *Intake) join(ctx context.Context, l *line, commits []txlog.Commit, throttled bool) *request {
	r := &request{commits: commits, origin: tracing.OriginOf(ctx), held: make(chan struct{}), done: make(chan struct{})}
	for i := 0; throttled && i < len(commits); i++ {
		r.files += commits[i].UserFiles()
		r.adds = r.adds || commits[i].Adds()
	}
	l.add(r)
	if !in.turns.Kick(l.tableID) {
		r.fail(errShuttingDown)
	}
	return r
}

// outcomes gives each commit the stream's answer. A full queue is no reason to refuse commits that are all in it.
func (in *Intake) outcomes(ctx context.Context, tableID string, commits []txlog.Commit, err error) []error {
	if fault.Is(err, fault.QueueFull) {
		if in.findResends(ctx, tableID, commits).all() {
			return make([]error, len(commits))
		}
		in.Metrics.Refusals.WithLabelValues(string(fault.QueueFull)).Add(float64(len(commits)))
	}
	return slices.Repeat([]error{err}, len(commits))
}
