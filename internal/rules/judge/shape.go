package judge

import (
	"maps"
	"slices"
	"strconv"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/rules/tablestate"
)

// altered returns the settings as a commit leaves them, or nil if it leaves them alone.
func altered(s *tablestate.State, commit *txlog.Commit) (*table.Settings, *fault.Error) {
	alters := commit.Base != nil && !commit.Base.Alteration.IsZero()
	if !alters && !commit.Reshapes() {
		return nil, nil
	}
	if !commit.FollowsShape(&s.Settings) {
		return nil, fault.Errorf(fault.StaleBase, "the table's schema or partition spec has just changed")
	}
	next := s.Settings
	commit.Reshape(&next, s.Version+1)
	if alters {
		commit.Base.Alteration.Apply(&next)
	}
	if commit.Base != nil {
		// Each of two changes that race may be sound by itself.
		if err := next.Check(); err != nil {
			return nil, fault.Errorf(fault.StaleBase, "the table has just changed: %s", fault.From(err).Detail)
		}
	}
	traits := next.TraitsSince(&s.Settings)
	if traits != 0 && s.Rewriting.AddedWithout(traits, commit.Inspected()) {
		return nil, fault.Errorf(fault.Rewriting, "a file without %v has just been added, and all need them for this change: "+
			"have its writer give them, and ask again", traits)
	}
	return &next, nil
}

func alter(s *tablestate.State, next *table.Settings) {
	if next == nil {
		return
	}
	s.Rewriting.Wanted &^= next.TraitsSince(&s.Settings)
	s.Rewriting.IntoSpec = s.Rewriting.IntoSpec && next.SpecID == s.SpecID
	s.Settings = *next
	s.Changes.Settings = true
}

// partitionsToRemove adds those of other specs that lie within the ones that a commit names.
func partitionsToRemove(s *tablestate.State, commit *txlog.Commit) ([]datafile.Partition, *fault.Error) {
	if len(commit.RemovePartitions) == 0 || !s.Respecified() {
		return commit.RemovePartitions, nil
	}
	live := slices.DeleteFunc(slices.Collect(maps.Keys(s.Counts)), func(key datafile.PartitionKey) bool { return s.Counts[key].Files == 0 })
	within, mixed := s.Within(commit.RemovePartitions, slices.Values(live))
	// Expiry comes back for the others when their own time is up.
	if commit.By == ident.OwnName {
		return within, nil
	}
	return within, mixed
}

// noteSalvage keeps what a commit's events have left besides rows.
func noteSalvage(s *tablestate.State, commit *txlog.Commit) {
	salvage := commit.Salvage()
	if len(salvage.Rescued) > 0 {
		s.Rescued = slices.Clone(s.Rescued)
	}
	for _, count := range salvage.Rescued {
		s.Rescued = table.AddCount(s.Rescued, count)
		s.Changes.RescuedValues += count.Count
	}
	s.Changes.EventLetters += int64(len(salvage.Letters))
	for i, letter := range salvage.Letters {
		// The version tells it from a letter of an earlier commit with the same id.
		id := "event-" + strconv.FormatInt(s.Version+1, 10) + "-" + commit.ID + "-" + strconv.Itoa(i)
		s.Changes.DeadLetters = append(s.Changes.DeadLetters, txlog.DeadLetter{ID: id, Reason: letter.Reason, Body: letter.Body})
	}
}
