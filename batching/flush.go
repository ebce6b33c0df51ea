package batching

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/weir/weir/internal/loop"
	"github.com/weir/weir/internal/table"
	"github.com/weir/weir/internal/tracing"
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
}

// claim is the head of a stream, read under the table's flush lock.
type claim struct {
	entries []redis.Entry
	commits []table.Commit
	origins []string
	// asOf is Postgres's clock from before the read.
	asOf      time.Time
	renewedAt time.Time
	// next is the first commit that is not yet judged, and broken tells whether the one before it failed.
	next   int
	broken bool
}

// flushTurn flushes one batch.
func (s *Service) flushTurn(ctx context.Context, l *lane) (again bool) {
	if time.Now().Before(l.flush.notBefore) {
		return false // a timer will kick the table
	}
	work, cancel := outlive(ctx, finishTimeout)
	defer cancel()
	err := loop.Guard(s.catalog.Log, func() (err error) {
		again, err = s.flushBatch(work, l)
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
	if err != nil || again {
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

// flushBatch reports whether it did anything.
func (s *Service) flushBatch(ctx context.Context, l *lane) (bool, error) {
	t := l.current()
	if l.flush.claim == nil {
		var err error
		if l.flush.claim, err = s.claim(ctx, l, t); l.flush.claim == nil {
			return false, err
		}
	}
	c := l.flush.claim
	if batch := c.nextBatch(t.Batching.MaxCommits); len(batch) > 0 {
		if err := s.apply(ctx, l, c, batch); err != nil {
			return false, err
		}
	}
	l.flush.failures = 0
	if c.next < len(c.commits) {
		return true, s.renew(ctx, l, c)
	}
	l.flush.claim = nil
	depth, err := s.catalog.Redis.Remove(ctx, l.id, c.entries, c.commits)
	if err != nil {
		return false, err
	}
	l.measured(depth)
	return true, s.options.Checkpoint.Pass(Removed)
}

// claim returns nil if there is nothing to flush yet, or if another replica is at it.
func (s *Service) claim(ctx context.Context, l *lane, t *table.Table) (*claim, error) {
	c := &claim{asOf: s.catalog.Clock(), renewedAt: time.Now()}
	entries, depth, err := s.catalog.Redis.Claim(ctx, l.id, s.catalog.Replica(), redis.Bound{Commits: t.Batching.MaxCommits, Bytes: maxBatchBytes})
	if err != nil {
		return nil, err
	}
	if l.measured(depth); len(entries) == 0 {
		return nil, nil
	}
	full := depth.Commits >= t.Batching.MaxCommits || depth.Bytes >= maxBatchBytes
	if rest := time.Duration(t.Batching.WindowMs)*time.Millisecond - depth.Oldest; rest > 0 && !full && depth.Commits > 0 {
		if !l.windowing.Swap(true) {
			time.AfterFunc(min(rest, sweepInterval), func() { l.windowing.Store(false); s.flushes.Kick(l.id) })
		}
		// Whichever replica fills the batch should be free to flush it.
		return nil, s.catalog.Redis.Renew(ctx, l.id, s.catalog.Replica(), 0)
	}
	for _, entry := range entries {
		commits, err := s.recent.take(entry.Nonce), error(nil)
		if commits == nil {
			commits, err = t.ReadQueued(entry.Data)
		}
		if errors.Is(err, table.ErrNewerFormat) && len(c.entries) > 0 {
			break
		} else if errors.Is(err, table.ErrNewerFormat) {
			return nil, err
		} else if err != nil {
			if err := s.bury(ctx, t, entry.ID, entry.Data, err, nil); err != nil {
				return nil, err
			}
		}
		c.entries, c.commits = append(c.entries, entry), append(c.commits, commits...)
		c.origins = append(c.origins, entry.Origins...)
	}
	if int64(len(c.commits)) > t.Batching.MaxCommits {
		s.skipJudged(ctx, l, c)
	}
	return c, s.options.Checkpoint.Pass(Claimed)
}

// skipJudged resumes an entry of many batches where an earlier claim left off, so that every claim makes progress.
func (s *Service) skipJudged(ctx context.Context, l *lane, c *claim) {
	verdicts := s.verdicts(ctx, l.id, table.IDsOf(c.commits))
	l.waiting.deliver(verdicts)
	for next := c.nextBatch(1); len(next) > 0; next = c.nextBatch(1) {
		verdict, judged := verdicts[next[0].ID]
		if !judged {
			return
		}
		c.judged([]table.Receipt{verdict.Receipt("", next[0].ID, next[0].Digest)})
	}
}

// nextBatch passes over the commits that follow a failure in the batch before, as Judge does within one.
func (c *claim) nextBatch(maxCommits int64) []table.Commit {
	for c.broken && c.next < len(c.commits) && c.commits[c.next].Follows {
		c.next++
	}
	return c.commits[c.next:min(len(c.commits), c.next+int(maxCommits))]
}

// judged moves past a batch, given its receipts.
func (c *claim) judged(receipts []table.Receipt) {
	for i := range receipts {
		c.broken = c.broken && c.commits[c.next].Follows || receipts[i].Failed()
		c.next++
	}
}

func (s *Service) renew(ctx context.Context, l *lane, c *claim) error {
	if time.Since(c.renewedAt) < redis.LockLife/4 {
		return nil
	}
	c.renewedAt = time.Now()
	return s.catalog.Redis.Renew(ctx, l.id, s.catalog.Replica(), redis.LockLife)
}

// apply writes and commits a batch. If its data is at fault, only the first half is tried, until one commit is left to
// be buried. Later turns see to the rest.
func (s *Service) apply(ctx context.Context, l *lane, c *claim, batch []table.Commit) error {
	t := l.current()
	for remote := s.options.Remote; ; remote = nil {
		var receipts []table.Receipt
		start, span := time.Now(), s.options.Tracer.Flush(ctx, t.Name, len(batch), c.origins)
		err := loop.Guard(s.catalog.Log, func() (err error) {
			receipts, err = s.writeAndCommit(ctx, l, c.asOf, batch, remote)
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
		case remote != nil:
			// Only this replica's own word is enough to bury a commit.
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

func (s *Service) writeAndCommit(ctx context.Context, l *lane, asOf time.Time, batch []table.Commit, remote *Remote) ([]table.Receipt, error) {
	t := l.current()
	object, err := table.EncodeBatch(batch)
	if err != nil {
		return nil, errors.Join(table.ErrPoison, err)
	}
	entry, err := s.write(ctx, t, asOf, object, l.flush.failures)
	if err == nil {
		err = s.options.Checkpoint.Pass(Written)
	}
	if err != nil {
		return nil, err
	}
	var result Result
	if remote != nil {
		result, err = remote.commit(ctx, t, entry, len(batch))
	} else {
		result, err = s.commit(ctx, t, transaction{entry: entry, commits: batch})
	}
	if err != nil {
		return nil, err
	}
	s.metrics.BatchCommits.Observe(float64(len(batch)))
	s.metrics.BatchBytes.Observe(float64(len(object)))
	return result.Results, s.options.Checkpoint.Pass(Committed)
}
