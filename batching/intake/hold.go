package intake

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/weir/weir/batching/answer"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/txlog"
)

// maxHeldBytes bounds the requests that wait on one table's throttle, so that they cannot use up what all tables
// share. Each counts for heldOverhead more than its commits, which bounds their number too.
const maxHeldBytes, heldOverhead = 6 << 20, 2 << 10

// queueHeld goes on with a request that the throttle has held back. The throttle is only for commits that add new files:
// a resend must get its verdict, and a removal may be the very thing that opens the table.
func (in *Intake) queueHeld(ctx context.Context, l *line, r *request, deadline <-chan struct{}) []error {
	resends := in.findResends(ctx, l.tableID, r.commits)
	if resends.allTaken() && r.take() {
		return make([]error, len(r.commits))
	}
	first := resends.firstNewAdd()
	if first < len(r.commits) {
		if first > 0 {
			in.join(ctx, l, r.commits[:first], false) // queued twice, they still apply once
		}
		in.hold(ctx, l, r, deadline)
	}
	withdrawn := r.take()
	if !withdrawn {
		return in.outcomes(ctx, l.tableID, r.commits, r.await(ctx))
	}
	return in.queueAllButNewAdds(ctx, l, r.commits)
}

// hold waits for the throttle to let a request pass, unless too many wait already.
func (in *Intake) hold(ctx context.Context, l *line, r *request, deadline <-chan struct{}) {
	size := int64(heldOverhead + r.bytes())
	heldBefore := l.heldBytes.Add(size) - size
	defer l.heldBytes.Add(-size)
	if heldBefore >= maxHeldBytes {
		return
	}
	start := time.Now()
	select {
	case <-r.done:
	case <-deadline:
	case <-ctx.Done():
	}
	in.Metrics.HeldSeconds.Observe(time.Since(start).Seconds())
}

// queueAllButNewAdds ends a hold: new adds are refused, and the rest of the request passes.
func (in *Intake) queueAllButNewAdds(ctx context.Context, l *line, commits []txlog.Commit) []error {
	throttled := l.gauge.Admission(0).Refusal(l.gauge.Table())
	if txlog.HasPackedRows(commits) {
		throttled = cmp.Or(l.gauge.RowsRefusal(), throttled)
	}
	resends := in.findResends(ctx, l.tableID, commits)
	first := resends.firstNewAdd()
	refusals := make([]error, len(commits))
	var rest []txlog.Commit
	for i := range commits {
		switch {
		case i > first && commits[i].Follows:
			refusals[i] = txlog.ErrSkipped
		case resends.isNewAdd(i):
			refusals[i] = throttled
			in.Metrics.Refusals.WithLabelValues(string(fault.Throttled)).Inc()
		default:
			rest = append(rest, commits[i])
		}
	}
	if len(rest) == 0 {
		return refusals
	}
	err := in.join(ctx, l, rest, false).await(ctx)
	for i := range refusals {
		if refusals[i] == nil && resends.isNew(i) {
			refusals[i] = err
		}
	}
	return refusals
}

// resends tells the commits of a request that the stores know from those that are new. A commit that they could not be
// asked about counts as new.
type resends struct {
	commits []txlog.Commit
	known   []answer.Known
}

func (in *Intake) findResends(ctx context.Context, tableID string, commits []txlog.Commit) resends {
	return resends{commits, in.Finder.Find(ctx, tableID, txlog.IDsOf(commits)).Known}
}

func (r resends) isNew(i int) bool {
	return !r.known[i].Taken() && r.known[i].QueuedDigest != r.commits[i].Digest
}

func (r resends) isNewAdd(i int) bool { return r.isNew(i) && r.commits[i].Adds() }

// firstNewAdd returns the number of commits if there is none.
func (r resends) firstNewAdd() int {
	for i := range r.commits {
		if r.isNewAdd(i) {
			return i
		}
	}
	return len(r.commits)
}

// all reports whether no commit is new.
func (r resends) all() bool {
	for i := range r.commits {
		if r.isNew(i) {
			return false
		}
	}
	return true
}

// allTaken reports whether every commit is sure of a verdict, so that none need be queued again.
func (r resends) allTaken() bool {
	return !slices.ContainsFunc(r.known, func(k answer.Known) bool { return !k.Taken() })
}
