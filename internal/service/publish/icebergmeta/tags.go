package icebergmeta

import (
	"cmp"
	"context"
	"slices"

	"github.com/weir/weir/internal/format/iceberg"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/table"
)

// This file finds a snapshot's versions, for tags and rollbacks, and keeps tagged snapshots from expiring.

func noSnapshot(id int64) error {
	return fault.Invalidf("the table has no snapshot %d, or it has expired", id)
}

// search looks among all snapshots that are kept. It returns nil if there is none of the id.
func (p *Publisher) search(ctx context.Context, t *table.Table, s *state, id int64) (*snapshot, error) {
	found := cmp.Or(s.find(id), findIn(s.Tagged, id))
	for i := len(s.Archives) - 1; i >= 0 && found == nil; i-- {
		object, err := p.readArchive(ctx, t, s.Archives[i].Name)
		if err != nil && !isLost(err) {
			return nil, err
		}
		found = findIn(object.Snapshots, id)
	}
	return found, nil
}

// lastShown is the last version before one that the snapshot lacks.
func (s *state) lastShown(of *snapshot) int64 {
	if of.Next == 0 {
		return s.Through
	}
	return of.Next - 1
}

// VersionOf returns the newest version that has the same rows as a snapshot, and that its tag keeps if it has one.
func (p *Publisher) VersionOf(ctx context.Context, t *table.Table, published *Published, snapshotID int64) (int64, error) {
	found, err := p.search(ctx, t, published.state, snapshotID)
	switch {
	case found == nil:
		return 0, cmp.Or(err, noSnapshot(snapshotID))
	case !found.Exact:
		return 0, fault.Invalidf("the snapshot %d has only some of the commits that were applied together after version %d: "+
			"choose a neighbour, or use Weir's revert or restore", snapshotID, found.Through)
	}
	tag := t.TagOn(snapshotID)
	if tag.Name != "" {
		return tag.Version, nil
	}
	return max(found.Through, published.state.lastShown(found)), nil
}

// TagFor returns a tag without a name that would keep a snapshot's files.
func (p *Publisher) TagFor(ctx context.Context, t *table.Table, published *Published, snapshotID int64) (table.Tag, error) {
	s := published.state
	found, err := p.search(ctx, t, s, snapshotID)
	if found == nil {
		return table.Tag{}, cmp.Or(err, noSnapshot(snapshotID))
	}
	first := s.lastShown(found)
	return table.Tag{SnapshotID: snapshotID, Version: max(found.Through, first), First: first, Last: max(first, cmp.Or(found.Newest, s.Through))}, nil
}

// CurrentID is that of the newest snapshot, or 0.
func (p *Published) CurrentID() int64 { return p.state.newest().ID }

// IsTagged reports whether the metadata keeps a snapshot for its tag.
func (p *Published) IsTagged(snapshotID int64) bool { return findIn(p.state.Tagged, snapshotID) != nil }

// keepTagged makes the state's copies those of the table's tags.
func (p *pass) keepTagged(ctx context.Context) error {
	if p.Settings == iceberg.SettingsDigest(p.table) {
		return nil
	}
	var tagged []snapshot
	for _, tag := range p.table.Tags {
		found, err := p.search(ctx, p.table, p.state, tag.SnapshotID)
		if err != nil {
			return err
		}
		if found != nil && findIn(tagged, found.ID) == nil {
			tagged = append(tagged, *found)
		}
	}
	slices.SortFunc(tagged, func(a, b snapshot) int { return cmp.Compare(a.Sequence, b.Sequence) })
	p.Tagged = tagged
	return nil
}

// taggedManifests names those of the tagged snapshots.
func (p *pass) taggedManifests(ctx context.Context) (all []string, err error) {
	for _, s := range p.Tagged {
		list, err := p.get(ctx, s.List)
		if err != nil && !isLost(err) {
			return nil, err
		}
		names, damage := iceberg.ManifestsIn(list)
		if damage != nil {
			p.Health.SetAside(ctx, p.table.ID, s.List, cmp.Or(err, damage))
		}
		all = append(all, names...)
	}
	return all, nil
}
