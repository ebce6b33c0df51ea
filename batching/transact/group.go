package transact

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/format/batch"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/rules/judge"
	"github.com/weir/weir/internal/rules/tablestate"
	"github.com/weir/weir/internal/support/gather"
)

const (
	// With two group commits at once, one PUT that hangs does not stop all tables.
	groupsAtOnce, tablesPerGroup = 2, 256
	// After planningBudget, the rest of a group commit is left to the planner.
	planningBudget = 50 * time.Millisecond
	groupTimeout   = 10 * time.Second
	// maxClaimWait keeps a shard of Redis that hangs from holding up the other shards' tables.
	maxClaimWait = 50 * time.Millisecond
)

var errStaleObject = errors.New("the shared object is behind its fence, or the table's retention has changed")

// GroupCommitter commits the small batches of many tables together: with one object for those that keep their logs equally long, and
// one Postgres transaction. A batch that finds it idle gets an object of its own.
type GroupCommitter struct {
	operation *Operation
	// written is called between a group commit's two steps.
	written func() error
	log     *slog.Logger
	slots   gather.Slots[*Member]
	// generation is that of the shared fence, as last seen.
	generation atomic.Int64
}

// Member is one table's batch in a group commit, and what came of it.
type Member struct {
	// Context is that of the group commit, if this is its first member.
	Context context.Context
	Table   *table.Table
	Read    objectkey.ReadMark
	Commits []txlog.Commit

	// Without Receipts or Err, the batch must be committed alone. Written is set if it has been stored.
	Receipts []txlog.Receipt
	Err      error
	Written  *Written
}

// NewGroupCommitter makes a group committer.
func NewGroupCommitter(operation *Operation, written func() error, log *slog.Logger) *GroupCommitter {
	g := &GroupCommitter{operation: operation, written: written, log: log}
	g.slots = gather.Slots[*Member]{Runs: groupsAtOnce, Size: tablesPerGroup, MaxWait: maxClaimWait, Work: g.commit}
	return g
}

// Groupable reports whether a batch is sure to be little work for Postgres.
func Groupable(commits []txlog.Commit) bool {
	return !slices.ContainsFunc(commits, func(c txlog.Commit) bool { return c.Removes() || c.Job != nil })
}

// Slot is a table's place in a group commit.
type Slot = gather.Slot[*Member]

// Join waits for a group commit. The table should read its queue only then, and bring a Member or leave.
func (g *GroupCommitter) Join() *Slot { return g.slots.Join() }

// commit writes the members' objects, and then judges them all in one transaction.
func (g *GroupCommitter) commit(members []*Member) {
	ctx, cancel := context.WithTimeout(members[0].Context, groupTimeout)
	defer cancel()
	generation := g.generation.Load()
	err := g.write(ctx, members, generation)
	if err == nil {
		err = g.written()
	}
	if err != nil {
		for _, member := range members {
			member.Err = err
		}
		return
	}
	var admit func(int64)
	var planning time.Duration
	open := true
	receipts := make([][]txlog.Receipt, len(members))
	changes := make([]*tablestate.GroupMember[Tx], len(members))
	for i, member := range members {
		shared := member.Written.Entry.Outcomes.Shared != nil
		if shared {
			admit = func(current int64) {
				g.generation.Store(current)
				open = generation <= current && !objectkey.Closed(generation, current)
			}
		}
		changes[i] = &tablestate.GroupMember[Tx]{Table: member.Table, Need: judge.NeedOf(member.Commits), Decide: func(tx Tx) (err error) {
			if shared && (!open || tx.State().Retention.LogSeconds != member.Table.Retention.LogSeconds) {
				return errStaleObject
			}
			if receipts[i], err = judgeRead(tx.State(), *member.Written, member.Read); err != nil {
				return err
			}
			if planning > planningBudget {
				return nil
			}
			start := time.Now()
			err = g.operation.Plan(ctx, tx)
			planning += time.Since(start)
			return err
		}}
	}
	// After a failure each table retries alone. That shows whether it was the cause, and finds its verdicts if the commit went through.
	if err := g.operation.Gate.ChangeTogether(ctx, changes, admit); err != nil {
		g.log.Warn("a shared flush has failed, so its tables go alone", "tables", len(changes), "error", err)
	}
	for i, change := range changes {
		if change.Saved != nil {
			members[i].Receipts = receipts[i]
		}
	}
}

func (g *GroupCommitter) write(ctx context.Context, members []*Member, generation int64) error {
	byRetention := map[table.Seconds][]*Member{}
	var objects [][]*Member
	for _, member := range members {
		// A keyed table keeps its rows objects after their write, so it shares none.
		if member.Table.Keyed() {
			objects = append(objects, []*Member{member})
			continue
		}
		keep := member.Table.Retention.LogSeconds
		byRetention[keep] = append(byRetention[keep], member)
	}
	var puts errgroup.Group
	puts.SetLimit(concurrentPuts)
	for _, alike := range slices.AppendSeq(objects, maps.Values(byRetention)) {
		puts.Go(func() error {
			if len(alike) > 1 {
				return g.writeShared(ctx, alike, generation)
			}
			written, err := g.operation.Write(ctx, alike[0].Table.ID, alike[0].Read, alike[0].Commits, 0)
			alike[0].Written = &written
			return err
		})
	}
	return puts.Wait()
}

func (g *GroupCommitter) writeShared(ctx context.Context, members []*Member, generation int64) error {
	key := objectkey.NewShared(generation)
	var object, allRows []byte
	for _, member := range members {
		encoded := batch.Encode(member.Commits)
		id, _ := objectkey.NewTransaction(member.Table.ID, member.Read)
		entry := txlog.Entry{ID: id, Object: key, Digest: ident.Digest(encoded)}
		entry.Outcomes.Shared = &txlog.ByteRange{Offset: int64(len(object)), Length: int64(len(encoded))}
		rows := batch.EncodeRows(member.Commits)
		if rows != nil {
			entry.Outcomes.Rows = rowsBeside(key, member.Commits)
			entry.Outcomes.Rows.Shared = &txlog.ByteRange{Offset: int64(len(allRows)), Length: int64(len(rows))}
			allRows = append(allRows, rows...)
			g.operation.RecentRows.keep(entry.Outcomes.Rows, rows)
		}
		member.Written = &Written{Entry: entry, Commits: member.Commits, Bytes: len(encoded)}
		object = append(append(object, encoded...), '\n')
	}
	return g.operation.putWithRows(ctx, key, object, allRows, 0)
}
