package batching

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/internal/support/loop"
	"github.com/weir/weir/internal/support/tracing"
	"github.com/weir/weir/storage/postgres"
	"github.com/weir/weir/storage/redis"
)

const (
	// flushing names this work in a table's last error.
	flushing = "flushing"
	// retryPause follows a failed flush.
	retryPause = 250 * time.Millisecond
	// finishTimeout is how long the flush in hand may go on once the replica is stopping.
	finishTimeout = 3 * time.Second
)

// flushState carries a claim from turn to turn, since one entry may hold several batches.
type flushState struct {
	claim *claim
	// failures counts the flushes that have failed in a row; none is tried before notBefore.
	failures  int
	notBefore time.Time
	// revision is the table's as the last batch began. slowPut is set if that batch took longer to write than to commit.
	revision int64
	slowPut  bool
}

// flushTurn flushes one batch.
func (s *Service) flushTurn(ctx context.Context, l *lane) (again bool) {
	if time.Now().Before(l.flush.notBefore) {
		return false // a timer will kick the table
	}
	work, cancel := outlive(ctx, finishTimeout)
	defer cancel()
	flushed := false
	err := loop.Guard(s.catalog.Log, func() (err error) {
		if l.flush.claim == nil {
			l.flush.claim, err = s.claim(work, l, l.current(), "")
		}
		if flushed = l.flush.claim != nil && err == nil; flushed {
			again, err = s.flushBatch(work, l)
		}
		return err
	})
	if err != nil {
		l.flush = flushState{failures: l.flush.failures + 1, notBefore: time.Now().Add(retryPause)}
		time.AfterFunc(retryPause, func() { s.flushes.Kick(l.id) })
	}
	if err != nil || ctx.Err() != nil {
		// Another replica may do better. If this fails too, the lock runs out.
		_ = s.catalog.Redis.Renew(work, l.id, s.catalog.Replica(), 0)
	}
	if err != nil || flushed {
		s.catalog.Report(ctx, l.id, flushing, err)
	}
	return again && err == nil
}

// outlive returns a context that ends a while after ctx does.
func outlive(ctx context.Context, by time.Duration) (context.Context, context.CancelFunc) {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(by, cancel) })
	return longer, func() { stop(); cancel() }
}

// flushBatch flushes the claim's next batch, and reports whether more is left.
func (s *Service) flushBatch(ctx context.Context, l *lane) (again bool, err error) {
	t, c := l.current(), l.flush.claim
	ahead := s.workAhead(ctx, l, c)
	if batch := c.nextBatch(t.Batching.MaxCommits); len(batch) > 0 {
		err = s.apply(ctx, l, c, batch)
	}
	next := ahead()
	if err != nil {
		return false, err
	}
	l.flush.failures = 0
	switch {
	case c.next < len(c.commits):
		// A batch must never be committed before all that was queued ahead of it.
		return true, s.renew(ctx, l, c)
	case next != nil && !s.flushes.Crowded():
		// Entries count against the throttle until they are removed, so that waits only for a turn that starts at once.
		next.behind, l.flush.claim = slices.Concat(c.behind, c.entries), next
		return true, nil
	}
	l.flush.claim = next
	more, err := s.remove(ctx, l, slices.Concat(c.behind, c.entries))
	return more || next != nil, err
}

// remove takes judged entries out of the stream, and reports whether it holds more.
func (s *Service) remove(ctx context.Context, l *lane, entries []redis.Entry) (more bool, err error) {
	depth, err := s.catalog.Redis.Remove(ctx, l.id, s.catalog.Replica(), entries)
	if err != nil {
		return false, err
	}
	l.measured(depth)
	return depth.Entries > 0, s.options.Checkpoint.Pass(Removed)
}

// apply writes and commits a batch. If its data is at fault, only the first half is tried, until one commit is left to
// be buried. Later turns see to the rest.
func (s *Service) apply(ctx context.Context, l *lane, c *claim, batch []table.Commit) error {
	t := l.current()
	for plain := false; ; plain = true {
		var receipts []table.Receipt
		start, span := time.Now(), s.options.Tracer.Flush(ctx, t.Name, len(batch), c.origins)
		err := loop.Guard(s.catalog.Log, func() (err error) {
			receipts, err = s.writeAndCommit(ctx, l, c, batch, plain)
			return err
		})
		span.End(err)
		s.metrics.Flush.Observe(start, err)
		s.logFlush(ctx, l, c, len(batch), err)
		switch {
		case err == nil:
			c.judged(receipts)
			s.deliver(l, receipts)
			return nil
		case !errors.Is(err, table.ErrPoison) && !errors.Is(err, loop.ErrPanic):
			return err
		case !plain:
			// Neither another replica's word nor a fault in what follows a batch is enough to bury a commit.
		case len(batch) > 1:
			batch = batch[:len(batch)/2]
		default:
			return s.buryCommit(ctx, l, t, c, err)
		}
	}
}

// logFlush names the requests behind a batch: always at debug level, and else for the first failure in a row.
func (s *Service) logFlush(ctx context.Context, l *lane, c *claim, commits int, err error) {
	const shownInWarning = 20
	log := s.catalog.Log
	if log.Enabled(ctx, slog.LevelDebug) {
		log.Debug("flush", "table", l.current().Name, "commits", commits, "requests", tracing.RequestIDs(c.origins), "error", err)
	} else if err != nil && l.flush.failures == 0 && ctx.Err() == nil {
		log.Warn("a flush did not go through", "table", l.current().Name, "commits", commits,
			"requests", tracing.RequestIDs(c.origins[:min(len(c.origins), shownInWarning)]))
	}
}

// writeAndCommit uses neither Remote nor Follow if plain is set.
func (s *Service) writeAndCommit(ctx context.Context, l *lane, c *claim, batch []table.Commit, plain bool) (_ []table.Receipt, err error) {
	t, object := l.current(), c.written
	if c.written = nil; object == nil || len(batch) < len(c.commits) {
		if object, err = s.writeBatch(ctx, t, c.asOf, batch, l.flush.failures); err != nil {
			return nil, err
		}
	}
	if err := s.options.Checkpoint.Pass(Written); err != nil {
		return nil, err
	}
	var result Result
	start := time.Now()
	if remote := s.options.Remote; remote != nil && !plain {
		result, err = remote.commit(ctx, t, object.entry, len(batch))
	} else {
		txn := transaction{entry: object.entry, commits: batch}
		if follow := s.options.Follow; follow != nil && !plain && l.flush.failures == 0 {
			txn.also = func(tx *postgres.Tx, _ []table.Receipt) error { return follow(ctx, tx) }
		}
		result, err = s.commit(ctx, t, txn)
	}
	if err != nil {
		return nil, err
	}
	l.flush.slowPut = object.took > time.Since(start)
	s.metrics.BatchCommits.Observe(float64(len(batch)))
	s.metrics.BatchBytes.Observe(float64(object.bytes))
	return result.Results, s.options.Checkpoint.Pass(Committed)
}
