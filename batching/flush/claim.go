package flush

import (
	"time"

	"github.com/weir/weir/batching/transact"
	"github.com/weir/weir/internal/format/batch"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/storage/redis"
)

// A commit's size does not show how much it removes, so these bound one batch.
const maxJobInputs, maxEmptyingCommits = 100_000, 100

// claim is the head of a stream, and how far it has been judged.
type claim struct {
	entries []redis.Entry
	commits []txlog.Commit
	// invalid names, by position, the commits that fail this release's checks.
	invalid map[int]batch.Invalid
	origins []string
	// read was marked before the entries were read.
	read      objectkey.ReadMark
	renewedAt time.Time
	// crashes counts the replicas that have died in a row at the first entry.
	crashes int64

	// next is the first commit that is not yet judged.
	next int
	// afterFailure is set if the commit before next has failed, or has been skipped.
	afterFailure bool
	// written is set if all the commits are in a transaction object already.
	written *transact.Written
	// behind are the entries of the claim before, if they are judged but still in the stream.
	behind []redis.Entry
}

func (c *claim) add(entry redis.Entry, commits []txlog.Commit, invalid map[int]batch.Invalid) {
	for position, commit := range invalid {
		c.invalid[len(c.commits)+position] = commit
	}
	c.entries = append(c.entries, entry)
	c.commits = append(c.commits, commits...)
	c.origins = append(c.origins, entry.Origins...)
}

func (c *claim) finished() bool { return c.next == len(c.commits) }

// nextBatch passes over the commits that follow a failure in the batch before, as judge.Batch does within one. An invalid
// commit is a batch of its own.
func (c *claim) nextBatch(maxCommits int64) []txlog.Commit {
	for c.afterFailure && !c.finished() && c.commits[c.next].Follows {
		c.next++
	}
	end := min(len(c.commits), c.next+int(maxCommits))
	for position := range c.invalid {
		if position >= c.next {
			end = min(end, max(position, c.next+1))
		}
	}
	return c.commits[c.next:end]
}

// affordable cuts a batch before the commit with which it could touch too many files that its commits do not list.
func affordable(commits []txlog.Commit, t *table.Table) []txlog.Commit {
	commits = affordableRows(t, commits)
	var inputs, emptying int64
	for i := range commits {
		if commits[i].Job != nil {
			inputs += t.Compaction.MaxFiles
		}
		if len(commits[i].RemovePartitions) > 0 {
			emptying++
		}
		if i > 0 && (inputs > maxJobInputs || emptying > maxEmptyingCommits) {
			return commits[:i]
		}
	}
	return commits
}

// advance moves past one commit that has been judged.
func (c *claim) advance(failed bool) {
	c.afterFailure = failed || c.afterFailure && c.commits[c.next].Follows
	c.next++
}

// takeWritten returns the object that was written ahead, if it holds exactly a batch of this size. It does so once.
func (c *claim) takeWritten(commits int) (transact.Written, bool) {
	written := c.written
	c.written = nil
	if written == nil || len(written.Commits) != commits {
		return transact.Written{}, false
	}
	return *written, true
}
