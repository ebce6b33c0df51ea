package undo

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"time"

	"github.com/weir/weir/batching/transact"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/rules/revert"
	"github.com/weir/weir/internal/service/history"
)

const (
	filesPerPart = 5000
	// The log is read without the head row until it is this close to its end, or for so many rounds.
	closeVersions, maxRounds = 16, 5
)

// reverter follows one table's log.
type reverter struct {
	history  *history.Reader
	tableID  string
	trace    *revert.Trace
	selector txlog.Selector
	counts   *tally
	through  int64
	rewriter *rewriter
}

// prepareRevert also notes in record which versions it is about.
func (s *Service) prepareRevert(ctx context.Context, t *table.Table, request Request, record *txlog.UndoRecord, counts *tally) (transact.Parts[Tx], error) {
	selector, err := s.inVersions(ctx, t, *request.Revert)
	if err != nil {
		return nil, err
	}
	record.Reverted = &selector
	if t, err = s.Read.Written(ctx, t); err != nil {
		return nil, err
	}
	if t.Keyed() {
		return s.prepareKeyedRevert(ctx, t, selector, counts)
	}
	r := &reverter{history: s.History, tableID: t.ID, trace: revert.New(selector, &t.Settings), selector: selector, counts: counts, through: selector.FromVersion - 1}
	r.rewriter = s.newRewriter(t, request.DryRun, func(commit datafile.CommitRef) bool { return !r.trace.Takes(commit) })
	for round := 0; t != nil && (round == 0 || t.Version-r.through > closeVersions) && round < maxRounds; round++ {
		if err := r.follow(ctx, t.Version); err != nil {
			return nil, err
		}
		shared := r.trace.Plan().Shared
		if r.trace.Refusal != nil {
			break
		}
		if _, err := r.rewriter.rewrite(ctx, shared); err != nil {
			return nil, err
		}
		t = s.Cache.Get(t.ID)
	}
	return r.plan, nil
}

// inVersions gives both ends of a selector as versions.
func (s *Service) inVersions(ctx context.Context, t *table.Table, given txlog.Selector) (_ txlog.Selector, err error) {
	selector := txlog.Selector{FromVersion: given.FromVersion, ToVersion: cmp.Or(given.ToVersion, t.Version), IDPrefix: given.IDPrefix, By: given.By}
	if given.FromTime != nil {
		before, err := s.Read.VersionAt(ctx, t, given.FromTime.Add(-time.Microsecond))
		if err != nil {
			return selector, err
		}
		selector.FromVersion = before + 1
	}
	if given.ToTime != nil {
		if selector.ToVersion, err = s.Read.VersionAt(ctx, t, *given.ToTime); err != nil {
			return selector, err
		}
		selector.ToVersion = min(selector.ToVersion, t.Version)
	}
	if selector.FromVersion > selector.ToVersion {
		return selector, fault.Invalidf("no version was committed within those times")
	}
	return selector, nil
}

func (r *reverter) follow(ctx context.Context, through int64) error {
	for version, err := range r.history.Read(ctx, r.tableID, r.through, through) {
		if fault.Is(err, fault.VersionExpired) {
			r.trace.Refusal = fault.Errorf(fault.VersionExpired, "the log no longer has version %d, which is beyond retention.logSeconds", r.through+1)
		}
		if r.trace.Refusal != nil {
			return nil
		}
		if err != nil {
			return err
		}
		r.trace.Begin(version.Version, version.Commits)
		for i := range version.Commits {
			commit := &version.Commits[i]
			if err := r.trace.Follow(version.Version, commit, r.filesOf(ctx, version.Version, commit)); err != nil {
				return err
			}
		}
		r.counts.see(r.selector, version)
		r.through = version.Version
	}
	return nil
}

func (r *reverter) filesOf(ctx context.Context, version int64, commit *txlog.Applied) iter.Seq2[txlog.Part, error] {
	return func(yield func(txlog.Part, error) bool) {
		if yield(commit.Listed(), nil) {
			r.history.Parts(ctx, r.tableID, version, commit)(yield)
		}
	}
}

func (r *reverter) plan(ctx context.Context, tx Tx) iter.Seq2[txlog.Part, error] {
	if err := r.follow(ctx, tx.State().StoredVersion()); err != nil {
		return failing(err)
	}
	plan := r.trace.Plan()
	if r.trace.Refusal != nil {
		return failing(r.trace.Refusal)
	}
	if r.trace.OldestVersion < tx.State().OldestVersion {
		return failing(fault.Errorf(fault.VersionExpired, "the deletes of version %d are beyond retention.removedFileSeconds", r.trace.OldestVersion+1))
	}
	rewritten, err := r.rewriter.rewrite(ctx, plan.Shared)
	if err != nil {
		return failing(err)
	}
	return adding(func(yield func(txlog.Part, error) bool) {
		for paths := range slices.Chunk(plan.Paths, filesPerPart) {
			if !yield(partOf(ctx, tx, plan, paths)) {
				return
			}
		}
	}, rewritten, nil)
}

func partOf(ctx context.Context, tx Tx, plan revert.Plan, paths []string) (part txlog.Part, err error) {
	var back []string
	for _, path := range paths {
		deletion, undeletes := plan.Undeletes(path)
		switch {
		case undeletes:
			part.Deletions = append(part.Deletions, deletion)
		case plan.Removes(path):
			part.Removed = append(part.Removed, path)
		default:
			back = append(back, path)
		}
	}
	files, err := tx.Revivable(ctx, back)
	if err != nil {
		return part, err
	}
	for i, path := range back {
		if i == len(files) || files[i].Path != path {
			return part, fault.Errorf(fault.VersionExpired, "%q would have to come back, but is beyond retention.removedFileSeconds", path)
		}
		wanted, refusal := plan.Wants(files[i])
		if refusal != nil {
			return part, refusal
		}
		if wanted {
			files[i].Vector = plan.VectorOf(files[i])
			part.Added = append(part.Added, files[i].File)
		}
	}
	return part, nil
}
