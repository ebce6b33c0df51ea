// Package transact is the commit operation: it writes a batch as a transaction object, judges it, and appends it to the
// log. Workers, stages and the transactions route all end here.
package transact

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/weir/weir/batching/verdicts"
	"github.com/weir/weir/internal/format/batch"
	"github.com/weir/weir/internal/model/compaction"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/replica/pgclock"
	"github.com/weir/weir/internal/replica/tablegate"
	"github.com/weir/weir/internal/rules/judge"
	"github.com/weir/weir/internal/rules/retention"
	"github.com/weir/weir/internal/rules/tablestate"
	"github.com/weir/weir/internal/support/metrics"
)

// commitTimeout leaves room for a commit that removes a very large partition.
const commitTimeout = 5 * time.Minute

var errRehearsed = errors.New("the change was only rehearsed")

// DB is what the operation asks of Postgres, outside its change.
type DB interface {
	Transaction(ctx context.Context, tableID, id string) (*txlog.Transaction, error)
	Verdicts(ctx context.Context, tableID string, ids []string) (map[string]txlog.Verdict, error)
}

// FileChecker holds what commits say of their files against the files themselves, and returns each commit's fault or nil. It
// may replace their statistics.
type FileChecker interface {
	Check(ctx context.Context, t *table.Table, commits []*txlog.Commit) []error
}

// Tx is what the operation asks of a transaction.
type Tx interface {
	State() *tablestate.State
	Transaction(ctx context.Context, id string) (*txlog.Transaction, error)
	// FreeFiles is for Operation.Plan.
	FreeFiles(ctx context.Context, partitionCounts []*compaction.PartitionCounts, limit int64) (map[datafile.PartitionKey][]*datafile.Live, error)
	// Rehearse writes the change without committing it. The change must then be undone.
	Rehearse(ctx context.Context) error
}

// Bucket is what the operation asks of the server's bucket.
type Bucket interface {
	Put(ctx context.Context, key string, data []byte) error
	Get(ctx context.Context, key string, maxBytes int64) ([]byte, error)
}

// Operation commits batches.
type Operation struct {
	DB     DB
	Bucket Bucket
	Gate   tablegate.Changer[Tx]
	// Plan adds compaction jobs to the change in which a batch was judged.
	Plan    func(context.Context, Tx) error
	Clock   *pgclock.Clock
	Waiters *verdicts.Waiters
	Checker FileChecker
	Metrics *metrics.Metrics
	// WriteAllRows turns a table's unwritten rows into files, and keeps new ones out for a moment.
	WriteAllRows func(ctx context.Context, tableID string) error
	RecentRows   RecentRows
}

// Written is a batch whose transaction object has been stored.
type Written struct {
	// Entry is what the log would hold for it.
	Entry   txlog.Entry
	Commits []txlog.Commit
	Bytes   int
	Took    time.Duration
}

// Write stores commits as a transaction object, and their packed rows beside it. The mark must have been taken before they were
// read. failures counts the tries that have failed in a row.
func (o *Operation) Write(ctx context.Context, tableID string, read objectkey.ReadMark, commits []txlog.Commit, failures int) (Written, error) {
	start := time.Now()
	object := batch.Encode(commits)
	id, key := objectkey.NewTransaction(tableID, read)
	entry := txlog.Entry{ID: id, Object: key, Digest: ident.Digest(object), Outcomes: txlog.Outcomes{Rows: rowsBeside(key, commits)}}
	rows := batch.EncodeRows(commits)
	if err := o.putWithRows(ctx, key, object, rows, failures); err != nil {
		return Written{}, err
	}
	if rows != nil {
		o.RecentRows.keep(entry.Outcomes.Rows, rows)
	}
	return Written{Entry: entry, Commits: commits, Bytes: len(object), Took: time.Since(start)}, nil
}

// patientTry is which of a few tries in a row gets more time, so that a slow store is not taken for a dead one for ever.
const patientTry = 3

func putTimeout(sizeBytes, failures int) time.Duration {
	timeout := 3*time.Second + time.Duration(sizeBytes>>20)*time.Second
	if failures%(patientTry+1) == patientTry {
		return 10 * timeout
	}
	return timeout
}

// Commit judges a batch and appends it to the log, in one Postgres transaction. With plan, that plans jobs too.
func (o *Operation) Commit(ctx context.Context, tableID string, written Written, plan bool) (receipts []txlog.Receipt, err error) {
	err = o.UntilAdmitted(ctx, tableID, func(ctx context.Context) error {
		return change(ctx, o.Gate, tableID, written, func(tx Tx) error {
			receipts, err = Judge(tx.State(), written)
			if err != nil || !plan {
				return err
			}
			return o.Plan(ctx, tx)
		})
	})
	return receipts, err
}

// Rehearse finds out whether a commit can be judged and saved, and leaves nothing behind.
func (o *Operation) Rehearse(ctx context.Context, t *table.Table, commit txlog.Commit) error {
	id, key := objectkey.NewTransaction(t.ID, t.MarkRead(o.Clock.Now()))
	unwritten := Written{Entry: txlog.Entry{ID: id, Object: key}, Commits: []txlog.Commit{commit}}
	err := change(ctx, o.Gate, t.ID, unwritten, func(tx Tx) error {
		judge.Batch(tx.State(), unwritten.Entry, unwritten.Commits)
		return cmp.Or(tx.Rehearse(ctx), errRehearsed)
	})
	if errors.Is(err, errRehearsed) {
		return nil
	}
	return err
}

func change[T any](ctx context.Context, gate tablegate.Changer[T], tableID string, written Written, decide func(T) error) error {
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	_, err := gate.Change(ctx, tableID, judge.NeedOf(written.Commits), decide)
	return err
}

// Judge decides a batch in a change that has loaded what judge.NeedOf names. It must run within UntilAdmitted.
func Judge(state *tablestate.State, written Written) ([]txlog.Receipt, error) {
	read, _ := objectkey.ReadMarkOf(state.ID, written.Entry.Object) // only objects that Write has named get here
	return judgeRead(state, written, read)
}

func judgeRead(state *tablestate.State, written Written, read objectkey.ReadMark) ([]txlog.Receipt, error) {
	if err := cmp.Or(retention.CheckFence(state, read), judge.AdmitBatch(state, written.Commits)); err != nil {
		return nil, err
	}
	return judge.Batch(state, written.Entry, written.Commits), nil
}
