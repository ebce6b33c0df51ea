package batching

import (
	"context"
	"errors"
	"time"

	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/storage/redis"
)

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
	// written is set if all the commits are in a transaction object already.
	written *written
	// behind are the entries of the claim before, if they are judged but still in the stream.
	behind []redis.Entry
}

// claim returns nil if there is nothing to flush yet, or if another replica is at it.
func (s *Service) claim(ctx context.Context, l *lane, t *table.Table, after string) (*claim, error) {
	c := &claim{asOf: s.catalog.Clock(), renewedAt: time.Now()}
	entries, depth, err := s.catalog.Redis.Claim(ctx, l.id, s.catalog.Replica(), after, redis.Bound{Commits: t.Batching.MaxCommits, Bytes: maxBatchBytes})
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
	c.commits = make([]table.Commit, 0, min(depth.Commits, t.Batching.MaxCommits))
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
