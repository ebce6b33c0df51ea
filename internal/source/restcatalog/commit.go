package restcatalog

import (
	"context"
	"errors"
	"io/fs"
	"reflect"
	"time"

	"github.com/weir/weir/internal/format/iceberg"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/rules/judge"
	"github.com/weir/weir/internal/rules/normalize"
	"github.com/weir/weir/internal/rules/plan"
	"github.com/weir/weir/internal/rules/tablestate"
	"github.com/weir/weir/internal/support/auth"
)

// A client deletes its files when it is told that its commit has failed. So one rule stands above the others here: no
// refusal is given unless the request's id is known to have no verdict and no queued copy.

const readTimeout = 20 * time.Second

// Request is a commit as it came.
type Request struct {
	Name      string
	UserAgent string
	Body      []byte
	Access    auth.Access
	Deadline  <-chan struct{}
}

// Commit does what a request asks, and returns the table once every replica would show that.
func (s *Service) Commit(ctx context.Context, request Request) (Loaded, error) {
	commit, err := iceberg.ReadCommit(request.Body)
	if err != nil {
		return Loaded{}, err
	}
	if commit.RollsBackTo != 0 {
		return s.rollBack(ctx, request, commit)
	}
	t, change, err := s.prepare(ctx, request, commit)
	if t == nil || err != nil && !commit.HasSnapshots() {
		return Loaded{}, err
	}
	id, idErr := s.commitID(ctx, t, commit)
	if idErr != nil {
		return Loaded{}, idErr
	}
	receipt := txlog.Receipt{Status: txlog.Committed}
	if err == nil && change != nil {
		receipt = s.Commits.Commit(ctx, t, []txlog.Draft{{ID: id, Author: request.Access.Author(t.Name), Change: *change}}, false, request.Deadline)[0]
		if receipt.Status == txlog.Refused {
			err = receipt.Error
		}
	}
	if err != nil {
		if receipt, err = s.earlierCopy(ctx, t, id, err, request.Deadline); err != nil {
			return Loaded{}, err
		}
	}
	switch {
	case receipt.Status == txlog.Accepted:
		return Loaded{}, fault.Errorf(fault.Unavailable, "the commit %s is queued, and may still apply", receipt.ID)
	case receipt.Status == txlog.Rejected && receipt.Error.Code == fault.Duplicate:
		// For the sink it is a success. The first copy may be newer than the table cache.
		if t, err = s.Table(ctx, request.Name); err != nil {
			return Loaded{}, err
		}
	case receipt.Status == txlog.Rejected:
		return Loaded{}, s.reject(ctx, t, change, receipt.Error)
	}
	loaded, err := s.show(ctx, t, receipt.Version)
	if err != nil {
		return Loaded{}, fault.Errorf(fault.Unavailable, "the commit has applied, but the table cannot be shown yet: %s", fault.From(err).Detail)
	}
	return loaded, nil
}

// earlierCopy returns the refusal, unless the same request has been queued before.
func (s *Service) earlierCopy(ctx context.Context, t *table.Table, id string, refusal error, deadline <-chan struct{}) (txlog.Receipt, error) {
	if fault.Is(refusal, fault.Unavailable) {
		return txlog.Receipt{}, refusal
	}
	receipt, err := s.Commits.Await(ctx, t, id, "", "", deadline)
	if fault.Is(err, fault.CommitNotFound) {
		return receipt, refusal
	}
	return receipt, err
}

// reject keeps compaction away from the files that a writer has lost to it, so that its next try can succeed.
func (s *Service) reject(ctx context.Context, t *table.Table, change *txlog.Change, rejection *fault.Error) error {
	if rejection.Code != fault.FileNotFound || change == nil {
		return rejection
	}
	partitions, err := s.DB.ReplacedPartitions(ctx, t.ID, change.Remove)
	if err != nil || len(partitions) == 0 {
		return fault.Errorf(fault.StaleBase, "another writer has removed a file that this commit removes: load the table and try again")
	}
	// Without the pause, the next try merely has the same odds as this one.
	_, _ = s.Gate.Change(ctx, t.ID, tablestate.Need{}, func(tx Tx) error {
		plan.Pause(tx.State(), partitions)
		return tx.CancelJobs(ctx, partitions, "a writer is about to replace its inputs")
	})
	return fault.Errorf(fault.StaleBase, "compaction has merged a file that this commit removes, and now leaves those partitions "+
		"alone for a while: load the table and try again")
}

// prepare checks a request and applies its settings. It returns the table if that exists, and the change to its files if any.
func (s *Service) prepare(ctx context.Context, request Request, commit *iceberg.Commit) (*table.Table, *txlog.Change, error) {
	if commit.Creates {
		return s.prepareNew(ctx, request, commit)
	}
	t, err := withSchema(s.Read.KnownTable(ctx, request.Name))
	if err != nil {
		return nil, nil, err
	}
	if commit.HasSettings() || commit.Replaces || commit.Check(t) != nil {
		// Only the commonest request is judged by the table cache, which may be a moment behind.
		if t, err = s.Table(ctx, request.Name); err != nil {
			return nil, nil, err
		}
	}
	commit.RetriesAppends = iceberg.RetriesAppends(t, request.UserAgent)
	change, next, err := s.check(ctx, t, commit)
	if err == nil && change != nil {
		err = request.Access.Check(auth.For(change), t.Name)
	}
	if err != nil || reflect.DeepEqual(next.Settings, t.Settings) {
		return t, change, err
	}
	if err := request.Access.Check(auth.Admin, t.Name); err != nil {
		return t, nil, err
	}
	// The settings cannot be taken back, so what is sure to fail must fail before them.
	if change != nil {
		rejection := judge.CheckBase(t, change.Base)
		if rejection != nil {
			return t, nil, rejection
		}
	}
	altered, err := s.Tables.Alter(ctx, t.ID, request.Access.Name, func(d *table.Definition) error {
		if d.Schemas.CurrentID != t.Schemas.CurrentID {
			return fault.Errorf(fault.StaleBase, "the table's schema has just changed: load it and try again")
		}
		return commit.Apply(d)
	})
	if err != nil {
		return t, nil, err
	}
	return altered, change, nil
}

// check returns the request's change to the files, and the table with its settings.
func (s *Service) check(ctx context.Context, t *table.Table, commit *iceberg.Commit) (*txlog.Change, *table.Table, error) {
	parent, err := s.parent(ctx, t, commit.Base)
	if err != nil {
		return nil, nil, err
	}
	if err := commit.Check(t); err != nil {
		return nil, nil, err
	}
	next := t
	if commit.HasSettings() {
		next = t.Clone()
		if next.Settings, err = t.Patched(commit.Apply); err != nil {
			return nil, nil, err
		}
	}
	change, err := s.readChange(ctx, next, commit, parent)
	if err == nil && commit.Replaces {
		err = s.removeAll(ctx, t, change)
	}
	return change, next, err
}

// parent finds the snapshot that a writer has read. One that is no longer recent, and has a client's id, counts as older than
// every commit.
func (s *Service) parent(ctx context.Context, t *table.Table, snapshotID int64) (iceberg.Parent, error) {
	ctx, cancel := context.WithTimeout(ctx, showTimeout)
	defer cancel()
	published, err := s.Publisher.LastPublished(ctx, t)
	if err != nil {
		return iceberg.Parent{}, err
	}
	parent, found := published.Parent(snapshotID)
	if found || snapshotID == 0 {
		return parent, nil
	}
	// Another replica may have published it.
	if t, err = s.Table(ctx, t.Name); err != nil {
		return parent, err
	}
	if published, err = s.Publisher.Publish(ctx, t, 0); err != nil {
		return parent, err
	}
	parent, found = published.Parent(snapshotID)
	if !found {
		parent.Files = -1
		if iceberg.VersionOf(snapshotID) <= t.Version {
			parent.Version = iceberg.VersionOf(snapshotID)
		}
	}
	return parent, nil
}

func (s *Service) prepareNew(ctx context.Context, request Request, commit *iceberg.Commit) (*table.Table, *txlog.Change, error) {
	draft, err := s.draft(ctx, request.Access, request.Name, commit)
	if err != nil {
		return nil, nil, err
	}
	if draft.Catalog.UUID == "" || draft.Location.Bucket == "" {
		return nil, nil, fault.Invalidf("a commit that creates a table must assign its uuid and set its location")
	}
	t, err := s.Read.Table(ctx, request.Name)
	switch {
	case fault.Is(err, fault.TableNotFound):
	case err != nil:
		return nil, nil, err
	case t.Catalog.UUID != draft.Catalog.UUID: // else this is a resend
		return nil, nil, fault.Errorf(fault.TableExists, "the table %q exists", t.Name)
	}
	change, err := s.readChange(ctx, draft, commit, iceberg.Parent{})
	if err == nil && t == nil {
		t, _, err = s.Tables.Create(ctx, request.Name, s.definition(commit))
	}
	return t, change, err
}

// readChange returns nil for a request that has no snapshots.
func (s *Service) readChange(ctx context.Context, t *table.Table, commit *iceberg.Commit, parent iceberg.Parent) (*txlog.Change, error) {
	if !commit.HasSnapshots() {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	if s.reads.Acquire(ctx, 1) != nil {
		return nil, fault.Errorf(fault.Unavailable, "this replica is busy reading other commits' manifests")
	}
	defer s.reads.Release(1)
	codec, err := iceberg.NewCodec(t)
	if err != nil {
		return nil, err
	}
	change, err := codec.ReadChange(commit, parent, func(path string, maxBytes int64) ([]byte, error) {
		data, err := s.Objects.Get(ctx, t.Location.Join(path), maxBytes)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, fault.Invalidf("the manifest %q does not exist", path)
		}
		return data, err
	})
	if err == nil && len(change.Add) > 0 {
		err = iceberg.CheckWritable(t)
	}
	if err != nil {
		return nil, err
	}
	return &change, normalize.For(t).Change(&change)
}
