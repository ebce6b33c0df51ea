package cleanup

import (
	"cmp"
	"math/rand/v2"
	"time"

	"github.com/weir/weir/internal/model/table"
)

const (
	// A table is visited ten times within its shortest retention, but within these bounds.
	minInterval, maxInterval = time.Second, 5 * time.Minute
	// Idle tables take turns, one in idleSpacing, as far as their retention allows.
	idleSpacing = 3 * time.Second
)

// timetable says when a table is next visited. Its random times keep a replica that has just started, or many tables that
// wake together, from having all visited at once.
type timetable struct {
	due time.Time
	// These are as the table was at the last visit. revision is 0 before the table has been seen.
	retention table.Retention
	revision  int64
	// changed is set once due allows for a change since then.
	changed bool
}

// begin reports whether one of so many tables is due for a visit. If so, it plans the next.
func (tt *timetable) begin(t *table.Table, tables int, now time.Time) bool {
	busy := interval(t.Retention, maxInterval)
	idle := interval(t.Retention, max(maxInterval, time.Duration(tables)*idleSpacing))
	within := func(span time.Duration) time.Time { return now.Add(rand.N(span)) } //nolint:gosec // only spreads load
	switch {
	case tt.revision == 0:
		*tt = timetable{due: within(idle), retention: t.Retention, revision: t.Revision}
	case tt.revision != t.Revision && !tt.changed:
		tt.changed = true
		if tt.due.Sub(now) > busy {
			tt.due = within(busy)
		}
	}
	if tt.retention == t.Retention && !t.Failing(workCleaning) && tt.due.Sub(now) > minInterval/2 {
		return false
	}
	next := idle
	if tt.changed {
		next = busy
	}
	*tt = timetable{due: now.Add(next), retention: t.Retention, revision: t.Revision}
	return true
}

func interval(r table.Retention, longest time.Duration) time.Duration {
	shortest := min(r.RemovedFileSeconds, r.CommitSeconds, r.LogSeconds, cmp.Or(r.Expire.AfterSeconds, r.LogSeconds))
	return min(longest, max(minInterval, shortest.Duration()/10))
}
