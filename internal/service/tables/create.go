package tables

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/batching/transact"
	"github.com/weir/weir/internal/format/delta"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/service/publish/deltalog"
)

const listTimeout = 3 * time.Second

// Create makes a table. If the same definition made it before, created is false.
func (s *Service) Create(ctx context.Context, name string, patch table.Patch) (t *table.Table, created bool, err error) {
	return s.create(ctx, name, ident.NewID(), patch, nil)
}

// CreateWith is Create for a table that nobody may see without its first commit. The patch must give the draft's settings and
// location. If created is false, the commit has not been judged.
func (s *Service) CreateWith(ctx context.Context, draft *table.Table, patch table.Patch, commit txlog.Commit) (t *table.Table, created bool, err error) {
	first, err := s.Commits.WriteFirst(ctx, draft, commit)
	if err != nil {
		return nil, false, err
	}
	return s.create(ctx, draft.Name, draft.ID, patch, first)
}

func (s *Service) create(ctx context.Context, name, id string, patch table.Patch, first transact.First) (t *table.Table, created bool, err error) {
	name = ident.ShortName(name)
	if err := ident.CheckTableName(name); err != nil {
		return nil, false, err
	}
	definition, err := table.Define(patch)
	if err != nil {
		return nil, false, err
	}
	digests, err := table.Digests(patch)
	if err != nil {
		return nil, false, err
	}
	wanted := objectkey.DefaultLocation(s.Bucket, name)
	if definition.Location != "" {
		wanted, _ = objectkey.ParseLocation(definition.Location) // Define has parsed it
	}
	// Asked before the lock is taken, but it only counts if the table is new.
	occupied := s.checkVacant(ctx, wanted)

	nameUsed := false
	t, existing, err := s.CreateTable(ctx, name, digests[0], func(others Creation) (*table.Table, error) {
		t := table.New(name, wanted, definition.Settings)
		t.ID = id
		unusable := cmp.Or(checkApart(ctx, others, wanted), occupied)
		var err error
		nameUsed, err = others.NameUsed(ctx, name)
		switch {
		case err != nil:
			return nil, err
		case definition.Location != "" && unusable != nil:
			return nil, unusable
		case definition.Location == "" && (nameUsed || unusable != nil):
			t.Location = objectkey.DefaultLocation(s.Bucket, name+"-"+t.ID)
		}
		return t, others.Supersede(ctx, t.Location)
	}, first)
	if err != nil {
		return nil, false, err
	}
	if existing != "" && !slices.Contains(digests, existing) {
		return nil, false, fault.About(name, fault.TableExists, "the table %q exists, and was created with other settings; PATCH changes them")
	}
	s.Cache.Put(t)
	s.Notifier.SendNow(ctx, t.ID)
	// A repeat does this too, in case the first request could not.
	if nameUsed || existing != "" && fault.Is(occupied, fault.LocationInUse) {
		err = s.closeFormer(ctx, t)
	}
	return t, existing == "", err
}

// closeFormer makes readers fail at the default location of a table's name, if the log of a deleted table lies there.
func (s *Service) closeFormer(ctx context.Context, t *table.Table) error {
	at := objectkey.DefaultLocation(s.Bucket, t.Name)
	if at == t.Location {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, releaseTimeout)
	defer cancel()
	deleted, inUse, err := s.DB.DeletedAt(ctx, at)
	if inUse || err != nil {
		return err
	}
	for _, former := range deleted {
		if former.Purging {
			return nil
		}
		err = cmp.Or(err, s.Finisher.Finish(ctx, former.ID))
	}
	if err == nil {
		err = deltalog.Close(ctx, s.Objects, at, s.Clock.Now())
	}
	if err != nil {
		return fault.Errorf(fault.Unavailable, "the table has the name now, but %s may still show a deleted table's rows: %s", at, fault.From(err).Detail)
	}
	return nil
}

// checkVacant refuses a location that Weir manages or that holds a Delta table.
func (s *Service) checkVacant(ctx context.Context, at objectkey.Location) error {
	if err := objectkey.CheckLocation(at, s.Bucket); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	for _, err := range s.Objects.List(ctx, at.Join(delta.Folder), "") {
		switch {
		case err == nil:
			return fault.Errorf(fault.LocationInUse, "location %q holds a _delta_log, so it belongs to another table; give an empty location", at)
		case fault.Is(err, fault.Unavailable):
			return err
		}
		return fault.Invalidf("location cannot be used: %v", err)
	}
	return nil
}

func checkApart(ctx context.Context, others Creation, at objectkey.Location) error {
	names, err := others.Overlapping(ctx, at)
	if len(names) > 0 {
		return overlaps(at, names[0])
	}
	return err
}

// CheckEmpty refuses a location that holds any object, or is another table's.
func (s *Service) CheckEmpty(ctx context.Context, at objectkey.Location) error {
	taken := fault.Errorf(fault.LocationInUse, "location %q is not empty, or overlaps another table's", at)
	if s.cachedAround(at) != nil {
		return taken
	}
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	for _, err := range s.Objects.List(ctx, at, "") {
		return cmp.Or(err, error(taken))
	}
	return objectkey.CheckLocation(at, s.Bucket)
}

// CheckFree refuses a location at which Create would fail, for a caller that writes there first.
func (s *Service) CheckFree(ctx context.Context, at objectkey.Location) error {
	other := s.cachedAround(at)
	if other != nil {
		return overlaps(at, other.Name)
	}
	return s.checkVacant(ctx, at)
}

// cachedAround finds a table whose location lies in or around another, or returns nil.
func (s *Service) cachedAround(at objectkey.Location) *table.Table {
	for _, t := range s.Cache.All() {
		if t.Location.Bucket == at.Bucket && (strings.HasPrefix(t.Location.Key, at.Key) || strings.HasPrefix(at.Key, t.Location.Key)) {
			return t
		}
	}
	return nil
}

func overlaps(at objectkey.Location, name string) error {
	return fault.Errorf(fault.LocationInUse, "location %q overlaps that of the table %q", at, name)
}
