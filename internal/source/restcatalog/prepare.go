package restcatalog

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"
	"time"

	"github.com/weir/weir/internal/format/iceberg"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/rules/judge"
	"github.com/weir/weir/internal/rules/normalize"
	"github.com/weir/weir/internal/service/tables"
	"github.com/weir/weir/internal/support/auth"
)

// This file turns a request into a change.

const readTimeout = 20 * time.Second

// prepare checks a request, and fills in the attempt. It does all of one that has no snapshots, or that creates its table.
func (s *Service) prepare(ctx context.Context, a *attempt) error {
	commit := a.commit
	if commit.Creates {
		return s.prepareNew(ctx, a)
	}
	t, err := withSchema(s.Read.KnownTable(ctx, a.Name))
	if err == nil && (commit.HasSettings() || commit.Replaces || commit.Check(t) != nil) {
		// Only the commonest request is judged by the table cache, which may be a moment behind.
		t, err = s.Table(ctx, a.Name)
	}
	if err != nil {
		return err
	}
	a.table = t
	if err := commit.Check(t); err != nil {
		return err
	}
	next := t
	if commit.HasSettings() {
		next = t.Clone()
		if next.Settings, err = t.Patched(commit.Apply); err != nil {
			return err
		}
		if err := iceberg.CheckPartitions(next); err != nil {
			return err
		}
	}
	alteration, shape := table.AlterationOf(&t.Settings, &next.Settings), txlog.ShapeChange(&t.Settings, &next.Settings, t.Version)
	if shape.Reshapes() || alteration.NeedsAdmin() {
		if err := a.Access.Check(auth.Admin, t.Name); err != nil {
			return err
		}
	}
	if !commit.HasSnapshots() {
		if shape.Reshapes() || !alteration.IsZero() {
			return s.alter(ctx, a, shape, alteration)
		}
		return nil
	}
	if err := s.prepareChange(ctx, a, next); err != nil {
		return err
	}
	a.change.Base.Alteration = alteration
	if err := s.prepareShape(ctx, a, t, next); err != nil {
		return err
	}
	return s.leaveOutCommitted(ctx, a)
}

// prepareShape gives the attempt's change the table's next shape. The first files with names of Iceberg's making need column mapping.
func (s *Service) prepareShape(ctx context.Context, a *attempt, t, next *table.Table) error {
	if len(a.change.Add) > 0 && iceberg.NeedsMapping(next) {
		next = next.Clone()
		next.SetSchema(next.Schema, 0)
		next.MapByID()
		if err := cmp.Or(next.CheckFeaturesSince(&t.Settings), next.Check()); err != nil {
			return fault.Invalidf("Iceberg's writers store a column of this table under another name, so Delta must go by field ids: %s", fault.From(err).Detail)
		}
	}
	shape := txlog.ShapeChange(&t.Settings, &next.Settings, t.Version)
	a.change.Schema, a.change.Spec = shape.Schema, shape.Spec
	if !shape.Reshapes() {
		return nil
	}
	return s.Tables.PrepareFiles(ctx, t, &next.Settings)
}

// alter changes only what the request was checked for, whatever others have set since.
func (s *Service) alter(ctx context.Context, a *attempt, shape txlog.Change, alteration table.Alteration) (err error) {
	schemaID := a.table.Schemas.CurrentID
	a.table, err = s.Tables.Alter(ctx, a.table.ID, tables.Alteration{By: a.Access.Name, Patch: func(d *table.Definition) error {
		if d.Schemas.CurrentID != schemaID || !shape.FollowsShape(&d.Settings) {
			return fault.Errorf(fault.StaleBase, "the table's schema or partition spec has just changed: load it and try again")
		}
		shape.Reshape(&d.Settings, 0)
		alteration.Apply(&d.Settings)
		return nil
	}})
	return err
}

// prepareChange reads what the request does to the files, which are written for the table as next has it.
func (s *Service) prepareChange(ctx context.Context, a *attempt, next *table.Table) error {
	parent, err := s.parent(ctx, a.table, a.commit.Base)
	if err != nil {
		return err
	}
	a.commit.RetriesAppends = iceberg.RetriesAppends(a.table, a.UserAgent)
	if a.change, err = s.readChange(ctx, next, a.commit, parent); err != nil {
		return err
	}
	if a.commit.Replaces {
		if err := s.removeAll(ctx, a.table, a.change); err != nil {
			return err
		}
	}
	return a.Access.Check(auth.For(a.change), a.table.Name)
}

// leaveOutCommitted takes the files that the table has had out of a streaming sink's commit. After an answer was lost, a sink
// may send them again, together with new ones.
func (s *Service) leaveOutCommitted(ctx context.Context, a *attempt) error {
	if !txlog.IsStreaming(a.change.Base.Summary) || len(a.change.Add) == 0 {
		return nil
	}
	committed, err := s.DB.Committed(ctx, a.table.ID, datafile.PathsOf(a.change.Add))
	if err != nil || len(committed) == 0 {
		return err
	}
	slices.Sort(committed)
	a.change.Add = slices.DeleteFunc(a.change.Add, func(f datafile.File) bool {
		_, found := slices.BinarySearch(committed, f.Path)
		return found
	})
	if len(a.change.Add) == 0 && len(a.change.Remove) == 0 && !a.commit.HasSettings() {
		return judge.ErrRepeat
	}
	if len(a.change.DeleteFiles) > 0 {
		return fault.Invalidf("the commit has delete files, and some data files that the table has had: its deletes might take those rows")
	}
	return nil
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

// prepareNew creates the table with its files. Only a resend, which finds the table, is left with a change.
func (s *Service) prepareNew(ctx context.Context, a *attempt) error {
	draft, err := s.draft(ctx, a.Access, a.Name, a.commit)
	if err != nil {
		return err
	}
	if draft.Catalog.UUID == "" || draft.Location.Bucket == "" {
		return fault.Invalidf("a commit that creates a table must assign its uuid and set its location")
	}
	t, err := s.Read.Table(ctx, a.Name)
	switch {
	case fault.Is(err, fault.TableNotFound):
	case err != nil:
		return err
	case t.Catalog.UUID != draft.Catalog.UUID:
		return exists(t.Name)
	default:
		a.table = t
	}
	if !a.commit.HasSnapshots() {
		a.table, _, err = s.Tables.Create(ctx, a.Name, s.definition(a.commit))
		return err
	}
	a.change, err = s.readChange(ctx, draft, a.commit, iceberg.Parent{})
	if err != nil || a.table != nil {
		return err
	}
	return s.createWithFiles(ctx, a, draft)
}

func (s *Service) createWithFiles(ctx context.Context, a *attempt, t *table.Table) error {
	id, err := s.commitID(ctx, t, a.commit)
	if err != nil {
		return err
	}
	if a.change.NeedsResolution(t) {
		return fault.Invalidf("a table cannot be created with delete files, nor a keyed one with rows: create it, and then insert")
	}
	if err := s.prepareShape(ctx, a, t, t); err != nil {
		return err
	}
	commit, err := s.Commits.Check(ctx, a.change.TableAfter(t), a.draft(id))
	if err != nil {
		return err
	}
	var created bool
	a.table, created, err = s.Tables.CreateWith(ctx, t, s.definition(a.commit), commit)
	if created {
		a.change = nil
	}
	return err
}

// withManifests gives read its turn, and a way to get the manifests in a table's location.
func (s *Service) withManifests(ctx context.Context, t *table.Table, timeout time.Duration, read func(*iceberg.Codec, iceberg.Getter) error) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if s.reads.Acquire(ctx, 1) != nil {
		return fault.Errorf(fault.Unavailable, "this replica is busy reading other commits' manifests")
	}
	defer s.reads.Release(1)
	codec, err := iceberg.NewCodec(t)
	if err != nil {
		return err
	}
	return read(codec, func(path string, maxBytes int64) ([]byte, error) {
		data, err := s.Objects.Get(ctx, t.Location.Join(path), maxBytes)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, fault.Invalidf("the manifest %q does not exist", path)
		}
		return data, err
	})
}

func (s *Service) readChange(ctx context.Context, t *table.Table, commit *iceberg.Commit, parent iceberg.Parent) (*txlog.Change, error) {
	var change txlog.Change
	err := s.withManifests(ctx, t, readTimeout, func(codec *iceberg.Codec, get iceberg.Getter) (err error) {
		change, err = codec.ReadChange(commit, parent, get)
		return err
	})
	if err == nil && len(change.Add) > 0 {
		err = iceberg.CheckWritable(t)
	}
	if err != nil {
		return nil, err
	}
	return &change, normalize.For(t).Change(&change)
}
