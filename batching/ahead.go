package batching

import (
	"context"
	"time"

	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/internal/support/loop"
)

// Writing ahead hides the object store's latency, but makes more batches, each with its fixed cost.
const smallBatch, largeBatch = 50, 500

// paysToWriteAhead goes by the batch's size. For one of middling size it does not pay if the PUT is quick and other
// changes, such as leases, use the head row meanwhile.
func (f *flushState) paysToWriteAhead(t *table.Table, commits int64) bool {
	shared := t.Revision-f.revision > 1
	f.revision = t.Revision
	return commits >= largeBatch || commits >= smallBatch && (!shared || f.slowPut)
}

// workAhead does, while c is being committed, what would otherwise come between two commits: it removes the entries
// behind c, and claims and writes the batch after c once enough has queued for one. The returned function ends the wait
// for that, and returns the claim or nil.
func (s *Service) workAhead(ctx context.Context, l *lane, c *claim) func() *claim {
	t, commits := l.current(), int64(len(c.commits))
	worthwhile := l.flush.paysToWriteAhead(t, commits) && commits <= t.Batching.MaxCommits && t.Batching.WindowMs == 0
	if !worthwhile && c.behind == nil {
		return func() *claim { return nil }
	}
	waiting, stopWaiting := context.WithCancel(ctx)
	ahead := make(chan *claim, 1)
	go func() {
		var next *claim
		// Whatever fails here is tried again, and reported, by the flush itself.
		_ = loop.Guard(s.catalog.Log, func() (err error) {
			if c.behind != nil {
				if _, err := s.remove(ctx, l, c.behind); err != nil {
					return err
				}
				c.behind = nil
			}
			for worthwhile && l.status(t).Queued < commits*3/2 {
				worthwhile = loop.Sleep(waiting, time.Millisecond)
			}
			if worthwhile {
				next, err = s.writeAfter(ctx, l, c)
			}
			return err
		})
		ahead <- next
	}()
	return func() *claim {
		stopWaiting()
		return <-ahead
	}
}

// writeAfter returns nil unless it has claimed the batch after c and written it whole.
func (s *Service) writeAfter(ctx context.Context, l *lane, c *claim) (*claim, error) {
	t := l.current()
	next, err := s.claim(ctx, l, t, c.entries[len(c.entries)-1].ID)
	if next == nil || err != nil || int64(len(next.commits)) > t.Batching.MaxCommits {
		return nil, err
	}
	if next.written, err = s.writeBatch(ctx, t, next.asOf, next.commits, 0); err != nil {
		return nil, err
	}
	return next, nil
}
