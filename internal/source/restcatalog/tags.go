package restcatalog

import (
	"cmp"
	"context"
	"slices"

	"github.com/weir/weir/internal/format/iceberg"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/rules/retention"
	"github.com/weir/weir/internal/rules/tablestate"
	"github.com/weir/weir/internal/support/auth"
)

// changeTags needs an admin, since a tag keeps rows that others have removed.
func (s *Service) changeTags(ctx context.Context, request Request, commit *iceberg.Commit) (Loaded, error) {
	if err := request.Access.Check(auth.Admin, request.Name); err != nil {
		return Loaded{}, err
	}
	if len(commit.Tags) > retention.MaxTags {
		return Loaded{}, fault.Invalidf("a commit may change %d tags at most", retention.MaxTags)
	}
	loaded, err := s.Load(ctx, request.Name, false)
	if err != nil {
		return Loaded{}, err
	}
	tags := make([]table.Tag, len(commit.Tags))
	for i, change := range commit.Tags {
		if change.SnapshotID != 0 {
			if tags[i], err = s.Publisher.TagFor(ctx, loaded.Table, loaded.published, change.SnapshotID); err != nil {
				return Loaded{}, err
			}
		}
		tags[i].Name = change.Name
	}
	state, err := s.Gate.Decide(ctx, loaded.Table.ID, tablestate.Need{}, func(state *tablestate.State) error {
		// A resend finds its requirements broken by its first copy.
		if !slices.ContainsFunc(tags, func(tag table.Tag) bool { return state.Tag(tag.Name).SnapshotID != tag.SnapshotID }) {
			return nil
		}
		if err := cmp.Or(commit.Check(state.Table), commit.CheckMain(loaded.published.CurrentID())); err != nil {
			return err
		}
		return retention.SetTags(state, tags)
	})
	if err != nil {
		return Loaded{}, err
	}
	if loaded, err = s.show(ctx, state.Table, 0); err != nil {
		return Loaded{}, err
	}
	return loaded, s.removeLateTags(ctx, loaded, tags)
}

// removeLateTags takes back the tags whose snapshots expired just before they were set.
func (s *Service) removeLateTags(ctx context.Context, loaded Loaded, tags []table.Tag) error {
	late := slices.DeleteFunc(tags, func(tag table.Tag) bool { return tag.SnapshotID == 0 || loaded.published.IsTagged(tag.SnapshotID) })
	if len(late) == 0 {
		return nil
	}
	_, err := s.Gate.Decide(ctx, loaded.Table.ID, tablestate.Need{}, func(state *tablestate.State) error {
		state.Tags = slices.DeleteFunc(slices.Clone(state.Tags), func(tag table.Tag) bool { return slices.Contains(late, tag) })
		return nil
	})
	if err != nil {
		return err
	}
	// The request has done something, so this must not read as a refusal.
	return fault.Errorf(fault.Unavailable, "the tags were changed, but %q is gone, since its snapshot has just expired", late[0].Name)
}
