package flush

import (
	"context"
	"time"

	"github.com/weir/weir/internal/format/batch"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/storage/redis"
)

// This file decides when rows have waited long enough to share their files.

// enoughRowBytes in the stream end the wait.
const enoughRowBytes = 4 << 20

func rowsDueIn(t *table.Table, depth redis.Depth, now time.Time) time.Duration {
	if depth.Bytes >= enoughRowBytes || depth.Commits >= t.Batching.MaxCommits {
		return 0
	}
	return t.RowsDueIn(now)
}

// rowsStillWait saves reading the stream again for every request that joins rows which were found waiting.
func (r *reader) rowsStillWait() bool {
	t := r.gauge.Table()
	if r.rowsWaitSince.IsZero() || !r.rowsWaitSince.Equal(t.RowsAt) {
		return false
	}
	return r.kickIn(rowsDueIn(t, r.gauge.Depth(), r.Clock.Now()))
}

// withoutEarlyRows cuts entries off at the first that has rows, unless those are due.
func (r *reader) withoutEarlyRows(ctx context.Context, entries []redis.Entry, depth redis.Depth) ([]redis.Entry, error) {
	r.rowsWaitSince = time.Time{}
	first := 0
	for first < len(entries) && !batch.HoldsRows(entries[first].Data) {
		first++
	}
	if first == len(entries) {
		return entries, nil
	}
	t := r.gauge.Table()
	if t.Ingest.WindowMs > 0 && depth.Bytes < enoughRowBytes && rowsDueIn(t, depth, r.Clock.Now()) == 0 {
		// Another replica may have flushed rows a moment ago.
		if err := r.Cache.Reread(ctx, r.tableID); err != nil {
			return nil, err
		}
		t = r.gauge.Table()
	}
	if !r.kickIn(rowsDueIn(t, depth, r.Clock.Now())) {
		return entries, nil
	}
	if first == 0 {
		r.rowsWaitSince = t.RowsAt
	}
	return entries[:first], nil
}
