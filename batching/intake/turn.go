package intake

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/weir/weir/internal/format/batch"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/rules/throttle"
	"github.com/weir/weir/storage/redis"
)

const (
	// retryInterval is how often held requests are tried again when nothing else has changed.
	retryInterval = 50 * time.Millisecond
	// maxWants bounds the requests that one draw on a slowed table's budget asks for.
	maxWants = 1000
	// maxEntryBytes keeps entries well below a batch, so that batches fill evenly.
	maxEntryBytes = 1 << 20
)

// turn queues the requests in a table's line that the throttle lets pass.
func (in *Intake) turn(ctx context.Context, tableID string) (again bool) {
	l := in.lines.Get(tableID)
	if l == nil {
		return false
	}
	passed, held, err := in.admit(ctx, l, l.drain())
	if err != nil {
		for _, r := range held {
			r.fail(err)
		}
	} else {
		in.holdBack(l, held)
	}
	in.appendAll(ctx, l, slices.DeleteFunc(passed, func(r *request) bool { return !r.take() }))
	return false
}

// admit asks the throttle about each request, oldest first. Requests that add nothing always pass, even after an error.
func (in *Intake) admit(ctx context.Context, l *line, requests []*request) (passed, held []*request, err error) {
	if len(requests) > 0 && l.gauge.Admission(0).Gate != throttle.GateOpen && l.gauge.Age() > retryInterval/2 {
		err = in.Gauges.Measure(ctx, l.tableID) // another replica may have flushed the queue since
	}
	var files int64
	var heldRows []*request
	takesRows := l.gauge.RowsRefusal() == nil
	for _, r := range requests {
		switch {
		case r.files > 0 && (len(held) > 0 || l.gauge.Admission(files).Gate != throttle.GateOpen):
			held = append(held, r)
		case r.files == 0 && r.adds && !takesRows:
			heldRows = append(heldRows, r)
		default:
			passed = append(passed, r)
			files += r.files
		}
	}
	granted := 0
	if len(held) > 0 && err == nil {
		granted, err = in.drawOnBudget(ctx, l, held, files)
	}
	return append(passed, held[:granted]...), append(held[granted:], heldRows...), err
}

// drawOnBudget counts the first of the held requests that a slowed table has room for, after the files that have passed.
func (in *Intake) drawOnBudget(ctx context.Context, l *line, held []*request, files int64) (granted int, err error) {
	admission := l.gauge.Admission(files)
	if admission.Gate != throttle.GateSlow {
		return 0, nil
	}
	var wants []int64
	for _, r := range held[:min(len(held), maxWants)] {
		if l.gauge.Admission(files).Gate == throttle.GateStopped {
			break
		}
		wants = append(wants, r.files)
		files += r.files
	}
	return in.Stream.Take(ctx, l.tableID, admission.FilesPerSecond, wants)
}

func (in *Intake) holdBack(l *line, held []*request) {
	if len(held) == 0 {
		return
	}
	for _, r := range held {
		r.markHeld()
	}
	l.putBack(held)
	l.retry.KickIn(retryInterval, in.turns, l.tableID)
}

// appendAll finishes requests that the turn has taken.
func (in *Intake) appendAll(ctx context.Context, l *line, requests []*request) {
	maxCommits := l.gauge.Table().Batching.MaxCommits
	for len(requests) > 0 {
		count := shareOneEntry(requests, maxCommits)
		err := in.appendEntry(ctx, l.tableID, requests[:count])
		if fault.Is(err, fault.Unavailable) {
			count = len(requests) // the others would only wait for the same outage
		}
		for _, r := range requests[:count] {
			r.finish(err)
		}
		requests = requests[count:]
	}
}

// shareOneEntry counts the first requests that go into one stream entry. Those that add nothing go apart from the others,
// because they may use the queue's reserve.
func shareOneEntry(requests []*request, maxCommits int64) int {
	var commits, bytes int
	for n, r := range requests {
		commits += len(r.commits)
		bytes += r.bytes()
		sameKind := r.adds == requests[0].adds
		if n > 0 && (int64(commits) > maxCommits || bytes > maxEntryBytes || !sameKind) {
			return n
		}
	}
	return len(requests)
}

func (in *Intake) appendEntry(ctx context.Context, tableID string, requests []*request) error {
	lists := make([][]txlog.Commit, len(requests))
	origins := make([]string, len(requests))
	for i, r := range requests {
		lists[i] = r.commits
		origins[i] = r.origin
	}
	commits := slices.Concat(lists...)
	entry := redis.Entry{Nonce: ident.RandomHex(16), Origins: origins, Data: batch.EncodeEntry(commits)}
	bound := in.Bound
	if !requests[0].adds {
		bound = redis.Bound{Commits: bound.Commits + bound.Commits/4 + 1, Bytes: bound.Bytes + bound.Bytes/4 + 1}
	}
	in.Flusher.Remember(tableID, &entry, commits)
	depth, err := in.Stream.Append(ctx, tableID, &entry, commits, bound)
	if errors.Is(err, redis.ErrOutOfMemory) {
		in.warnOfFullRedis()
	}
	if err != nil {
		return err
	}
	in.Gauges.Record(tableID, depth)
	if err := in.Hook.Pass(Queued); err != nil {
		return err
	}
	in.Flusher.Queued(tableID, entry)
	return nil
}

func (in *Intake) warnOfFullRedis() {
	minute := time.Now().Unix() / 60
	if in.warnedMinute.Swap(minute) != minute {
		in.Log.Warn("Redis has reached its maxmemory, so commits are refused: raise it, or mend what keeps the queues from draining")
	}
}
