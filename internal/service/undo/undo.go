// Package undo restores versions and reverts commits.
//
// Both are commits. They are worked out under the table's head row, and bring back only files that clean-up has not condemned,
// which it too does under that row. Their files are always in parts, so each publisher shows one by itself. They move no data, but
// for the rows that must stay of a file that commits share.
package undo

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/weir/weir/batching/transact"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/replica/tablecache"
	"github.com/weir/weir/internal/replica/tablegate"
	"github.com/weir/weir/internal/rules/tablestate"
	"github.com/weir/weir/internal/service/history"
	"github.com/weir/weir/internal/service/read"
	"github.com/weir/weir/internal/support/metrics"
	"github.com/weir/weir/storage/objects"
)

// DryRun is the status of an undo that was only worked out.
const DryRun txlog.Status = "dry_run"

var errCounted = errors.New("the undo was only counted")

// DB is what the service asks of Postgres, outside a change.
type DB interface {
	Verdicts(ctx context.Context, tableID string, ids []string) (map[string]txlog.Verdict, error)
	Log(ctx context.Context, tableID string, after, through int64, limit int) ([]txlog.Entry, error)
	UndoSummary(ctx context.Context, tableID string, version int64) (*txlog.UndoSummary, error)
	CheckNotErased(ctx context.Context, tableID string, paths []string) error
}

// Tx is what the service asks of a transaction.
type Tx interface {
	transact.DirectTx
	Restoring(ctx context.Context, version int64) iter.Seq2[txlog.Part, error]
	Revivable(ctx context.Context, paths []string) ([]*datafile.Live, error)
	LiveFiles(ctx context.Context, paths []string) ([]*datafile.Live, error)
	CheckNotErased(ctx context.Context, paths []string) error
	RestoreDeletedKeys(version int64)
	Revive(ctx context.Context, files []datafile.File) error
}

// Objects is what the service asks of the tables' locations.
type Objects interface {
	Reader(ctx context.Context, at objectkey.Location) *objects.Reader
}

// Deps are what the service works with.
type Deps struct {
	DB      DB
	History *history.Reader
	Read    *read.Service
	Commits transact.Direct[Tx]
	Files   *transact.FileWriter
	Objects Objects
	Cache   *tablecache.Cache
	Gate    tablegate.Changer[Tx]
	Metrics *metrics.Metrics
}

// Service undoes.
type Service struct {
	Deps
	// turn bounds the memory of all undos to that of one.
	turn *semaphore.Weighted
}

// New makes the service.
func New(deps Deps) *Service { return &Service{Deps: deps, turn: semaphore.NewWeighted(1)} }

// Request is an undo as it was asked for. ID may be empty.
type Request struct {
	txlog.Undo
	ID, By string
	DryRun bool
	// IfVersion, if set, refuses a restore if a user has committed after it.
	IfVersion *int64
}

// Result is a receipt with the counts of files.
type Result struct {
	txlog.Receipt
	// Changed counts the files that stay, with other deleted rows.
	Added, Removed, Changed int64
	// Summary is nil for an undo that has been forgotten.
	Summary *txlog.UndoSummary
}

// Undo commits an undo, or only counts its files. A resend gets the first answer.
func (s *Service) Undo(ctx context.Context, t *table.Table, request Request) (Result, error) {
	commit := txlog.NewCommit(cmp.Or(request.ID, "undo-"+ident.FreshID()), txlog.Change{Undo: &request.Undo})
	commit.By = request.By
	if err := cmp.Or(ident.CheckID("id", commit.ID), request.Check(t)); err != nil {
		return Result{}, err
	}
	if s.turn.Acquire(ctx, 1) != nil {
		return Result{}, fault.Errorf(fault.Unavailable, "this replica is busy with another undo")
	}
	defer s.turn.Release(1)
	verdicts, err := s.DB.Verdicts(ctx, t.ID, []string{commit.ID})
	if err != nil {
		return Result{}, err
	}
	verdict, judged := verdicts[commit.ID]
	if judged {
		return s.result(ctx, t, verdict.Receipt(t.Name, commit.ID, commit.Digest))
	}
	// A long undo goes on after its caller has given up, so that the caller's next try finds it done.
	ctx = context.WithoutCancel(ctx)
	record := &txlog.UndoRecord{ID: commit.ID, By: commit.By}
	prepare := s.prepareCountedRestore
	if request.Revert != nil {
		prepare = s.prepareRevert
	}
	var counts tally
	plan, err := prepare(ctx, t, request, record, &counts)
	if err != nil {
		return Result{}, err
	}
	plan = counts.countingRows(checking(plan, refuseErased), func() { record.Summary = counts.summary(t.Keyed()) })
	if request.DryRun {
		result, err := s.count(ctx, t, commit, plan)
		result.Summary = record.Summary
		return result, err
	}
	var receipt txlog.Receipt
	err = s.Commits.CommitInParts(ctx, t, commit, checking(plan, revive), func(tx Tx, r txlog.Receipt) error {
		receipt = r
		if tx.State().Changes.Entry != nil {
			record.Version = tx.State().Version
			tx.State().Changes.Undo = record
		}
		return nil
	})
	if err != nil {
		return Result{}, err
	}
	s.Metrics.Undos.WithLabelValues(string(receipt.Status)).Inc()
	return s.result(ctx, t, receipt)
}

func failing(err error) iter.Seq2[txlog.Part, error] {
	return func(yield func(txlog.Part, error) bool) { yield(txlog.Part{}, err) }
}

// checking runs a step on each part before it is yielded.
func checking(plan transact.Parts[Tx], step func(context.Context, Tx, txlog.Part) error) transact.Parts[Tx] {
	return func(ctx context.Context, tx Tx) iter.Seq2[txlog.Part, error] {
		return func(yield func(txlog.Part, error) bool) {
			for part, err := range plan(ctx, tx) {
				if err == nil {
					err = step(ctx, tx, part)
				}
				if !yield(part, err) {
					return
				}
			}
		}
	}
}

func refuseErased(ctx context.Context, tx Tx, part txlog.Part) error {
	return tx.CheckNotErased(ctx, datafile.PathsOf(part.Added))
}

// revive makes a part's files fit to be added.
func revive(ctx context.Context, tx Tx, part txlog.Part) error { return tx.Revive(ctx, part.Added) }

func (s *Service) count(ctx context.Context, t *table.Table, commit txlog.Commit, plan transact.Parts[Tx]) (Result, error) {
	result := Result{Receipt: txlog.Receipt{Table: t.Name, ID: commit.ID, Digest: commit.Digest, Status: DryRun, Version: t.Version}}
	_, err := s.Gate.Change(ctx, t.ID, tablestate.Need{}, func(tx Tx) error {
		if err := tx.AllowPause(ctx, time.Minute); err != nil {
			return err
		}
		for part, err := range plan(ctx, tx) {
			if err != nil {
				return err
			}
			result.Added += int64(len(part.Added))
			result.Removed += int64(len(part.Removed))
			result.Changed += int64(len(part.Deletions))
		}
		return errCounted
	})
	if errors.Is(err, errCounted) {
		return result, nil
	}
	return Result{}, err
}

// result takes the counts from the log, for as long as that has them.
func (s *Service) result(ctx context.Context, t *table.Table, receipt txlog.Receipt) (Result, error) {
	result := Result{Receipt: receipt}
	if receipt.Failed() {
		return result, receipt.Error
	}
	entries, err := s.DB.Log(ctx, t.ID, receipt.Version-1, receipt.Version, 1)
	if fault.Is(err, fault.VersionExpired) {
		return result, nil
	}
	if err != nil {
		return Result{}, err
	}
	files := entries[0].Outcomes.Effect(0).Overflow
	result.Added = files.Added
	result.Removed, result.Changed = files.Removed, files.Deletions
	result.Summary, err = s.DB.UndoSummary(ctx, t.ID, receipt.Version)
	return result, err
}
