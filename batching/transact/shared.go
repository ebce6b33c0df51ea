package transact

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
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
	// With two rounds at once, one PUT that hangs does not stop all tables.
	sharedRounds, tablesPerRound = 2, 256
	// After planningBudget, the rest of a round is left to the planner.
	planningBudget = 50 * time.Millisecond
	roundTimeout   = 10 * time.Second
	// maxClaimWait keeps a shard of Redis that hangs from holding up the other shards' tables.
	maxClaimWait = 50 * time.Millisecond
)

var errUnshareable = errors.New("the shared object is behind its fence, or the table's retention has changed")

// Sharer commits the small batches of many tables together: with one object for those that keep their logs equally long, and
// one Postgres transaction. A batch that finds it idle gets an object of its own.
type Sharer struct {
	operation *Operation
	// written is called between a round's two steps.
	written func() error
	log     *slog.Logger
	rounds  gather.Rounds[*Share]
	// generation is that of the shared fence, as last seen.
	generation atomic.Int64
}

// Share is one table's batch in a round, and what came of it.
type Share struct {
	// Context is that of the round, if this is its first share.
	Context context.Context
	Table   *table.Table
	Read    objectkey.ReadMark
	Commits []txlog.Commit

	// Without Receipts or Err, the batch must be committed alone. Written is set if it has been stored.
	Receipts []txlog.Receipt
	Err      error
	Written  *Written
}

// NewSharer makes a sharer.
func NewSharer(operation *Operation, written func() error, log *slog.Logger) *Sharer {
	s := &Sharer{operation: operation, written: written, log: log}
	s.rounds = gather.Rounds[*Share]{Runs: sharedRounds, Size: tablesPerRound, MaxWait: maxClaimWait, Work: s.round}
	return s
}

// Shareable reports whether a batch is sure to be little work for Postgres, and needs no files written.
func Shareable(commits []txlog.Commit) bool {
	return !slices.ContainsFunc(commits, func(c txlog.Commit) bool { return c.Removes() || c.Job != nil || len(c.RowParts()) > 0 })
}

// Seat is a table's place in a round.
type Seat = gather.Seat[*Share]

// Join waits for a round. The table should read its queue only then, and bring a Share or leave.
func (s *Sharer) Join() *Seat { return s.rounds.Join() }

func (s *Sharer) round(shares []*Share) {
	ctx, cancel := context.WithTimeout(shares[0].Context, roundTimeout)
	defer cancel()
	generation := s.generation.Load()
	err := s.write(ctx, shares, generation)
	if err == nil {
		err = s.written()
	}
	if err != nil {
		for _, share := range shares {
			share.Err = err
		}
		return
	}
	var admit func(int64)
	var planning time.Duration
	open := true
	receipts := make([][]txlog.Receipt, len(shares))
	members := make([]*tablestate.GroupMember[Tx], len(shares))
	for i, share := range shares {
		shared := share.Written.Entry.Outcomes.Shared != nil
		if shared {
			admit = func(current int64) {
				s.generation.Store(current)
				open = generation <= current && !objectkey.Closed(generation, current)
			}
		}
		members[i] = &tablestate.GroupMember[Tx]{Table: share.Table, Need: judge.NeedOf(share.Commits), Decide: func(tx Tx) (err error) {
			if shared && (!open || tx.State().Retention.LogSeconds != share.Table.Retention.LogSeconds) {
				return errUnshareable
			}
			if receipts[i], err = judgeRead(tx.State(), *share.Written, share.Read); err != nil {
				return err
			}
			if planning > planningBudget {
				return nil
			}
			start := time.Now()
			err = s.operation.Plan(ctx, tx)
			planning += time.Since(start)
			return err
		}}
	}
	// Whatever has failed, each table finds out alone whether it was the cause, and meets its verdicts if it has any.
	if err := s.operation.Gate.ChangeTogether(ctx, members, admit); err != nil {
		s.log.Warn("a shared flush has failed, so its tables go alone", "tables", len(members), "error", err)
	}
	for i, member := range members {
		if member.Saved != nil {
			shares[i].Receipts = receipts[i]
		}
	}
}

func (s *Sharer) write(ctx context.Context, shares []*Share, generation int64) error {
	byRetention := map[table.Seconds][]*Share{}
	for _, share := range shares {
		keep := share.Table.Retention.LogSeconds
		byRetention[keep] = append(byRetention[keep], share)
	}
	var puts errgroup.Group
	puts.SetLimit(concurrentPuts)
	for _, alike := range byRetention {
		puts.Go(func() error {
			if len(alike) > 1 {
				return s.writeShared(ctx, alike, generation)
			}
			written, err := s.operation.writeObject(ctx, alike[0].Table.ID, alike[0].Read, alike[0].Commits, 0)
			alike[0].Written = &written
			return err
		})
	}
	return puts.Wait()
}

func (s *Sharer) writeShared(ctx context.Context, shares []*Share, generation int64) error {
	key := objectkey.NewShared(generation)
	var object []byte
	for _, share := range shares {
		encoded := batch.Encode(share.Commits)
		id, _ := objectkey.NewTransaction(share.Table.ID, share.Read)
		entry := txlog.Entry{ID: id, Object: key, Digest: ident.Digest(encoded)}
		entry.Outcomes.Shared = &txlog.ByteRange{Offset: int64(len(object)), Length: int64(len(encoded))}
		share.Written = &Written{Entry: entry, Commits: share.Commits, Bytes: len(encoded)}
		object = append(append(object, encoded...), '\n')
	}
	ctx, cancel := context.WithTimeout(ctx, putTimeout(len(object), 0))
	defer cancel()
	if err := s.operation.Bucket.Put(ctx, key, object); err != nil {
		return fmt.Errorf("writing a shared transaction object: %w", err)
	}
	s.operation.Metrics.TransactionObjects.WithLabelValues("true").Inc()
	return nil
}
