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
func (f *flusher) rowsStillWait() bool {
	t := f.gauge.Table()
	if f.rowsWaitSince.IsZero() || !f.rowsWaitSince.Equal(t.RowsAt) {
		return false
	}
	return f.kickIn(rowsDueIn(t, f.gauge.Depth(), f.Clock.Now()))
}

// withoutEarlyRows cuts entries off at the first that has rows, unless those are due.
func (f *flusher) withoutEarlyRows(ctx context.Context, entries []redis.Entry, depth redis.Depth) ([]redis.Entry, error) {
	f.rowsWaitSince = time.Time{}
	first := 0
	for first < len(entries) && !batch.HoldsRows(entries[first].Data) {
		first++
	}
	if first == len(entries) {
		return entries, nil
	}
	t := f.gauge.Table()
	if t.Ingest.WindowMs > 0 && depth.Bytes < enoughRowBytes && rowsDueIn(t, depth, f.Clock.Now()) == 0 {
		// Another replica may have flushed rows a moment ago.
		if err := f.Cache.Reread(ctx, f.tableID); err != nil {
			return nil, err
		}
		t = f.gauge.Table()
	}
	if !f.kickIn(rowsDueIn(t, depth, f.Clock.Now())) {
		return entries, nil
	}
	if first == 0 {
		f.rowsWaitSince = t.RowsAt
	}
	return entries[:first], nil
}
