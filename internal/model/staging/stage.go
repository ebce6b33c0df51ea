// Package staging describes stages, which collect changes to a table out of readers' sight.
package staging

import (
	"slices"
	"time"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
)

// StageState is a stage's status.
type StageState string

// Only an open stage takes changes. A rejected one can still be read, until it is dropped or opened again.
const (
	StageOpen       StageState = "open"
	StagePublishing StageState = "publishing"
	StageRejected   StageState = "rejected"
	StagePublished  StageState = "published"
	StageDropped    StageState = "dropped"
)

// Stage collects changes to a table out of readers' sight.
type Stage struct {
	ID      string     `json:"id"`
	TableID string     `json:"tableId"`
	Name    string     `json:"name"`
	State   StageState `json:"state"`
	Base    int64      `json:"base"`
	// Partitions are those whose base files are held, in order. Nil stands for all.
	Partitions []datafile.PartitionKey `json:"partitions,omitzero"`
	TTL        table.Seconds           `json:"ttl"`
	CreatedAt  time.Time               `json:"createdAt"`
	ExpiresAt  time.Time               `json:"expiresAt"`
	// Layer is the open one. Those between it and Checkpoints.Through are sealed.
	Layer int64 `json:"layer"`
	// Removals counts the files removed in the stage, for FoldDue. SealedRemovals is its value when a layer was last
	// sealed.
	Removals       int64             `json:"removals"`
	SealedRemovals int64             `json:"sealedRemovals"`
	Checkpoints    table.Checkpoints `json:"snapshots"`
	Folds          int64             `json:"folds"`
	// Receipt is the answer to publishing.
	Receipt *txlog.Receipt `json:"receipt,omitzero"`
	// Swept is set once nothing but this record is left of the stage.
	Swept bool `json:"swept"`
}

// StagedKind is what a stage has last done to a path.
type StagedKind string

// An Undone path was added in the stage and removed again, so it is no part of the diff.
const (
	Added   StagedKind = "added"
	Removed StagedKind = "removed"
	Undone  StagedKind = "undone"
)

// Staged is a stage's last change to a path. Only an added one has more than its Path.
type Staged struct {
	Kind StagedKind
	datafile.Live
}

// StageView is what is stored of the paths that a change names.
type StageView struct {
	Staged map[string]*Staged
	// Base gives the partition of each path that the base version holds.
	Base map[string]datafile.PartitionKey
	// Taken are the paths that are live in the table, or remembered as removed.
	Taken map[string]bool
}

// NoStage says that no stage has this name.
func NoStage(name string) *fault.Error {
	return fault.Errorf(fault.StageNotFound, "there is no stage %.80q", name)
}

// PublishID is the id of the commit that publishes the stage.
func (s *Stage) PublishID() string { return "publish-" + s.ID }

// Ended reports whether the stage has been published or dropped.
func (s *Stage) Ended() bool { return s.State == StagePublished || s.State == StageDropped }

// Holds reports whether a partition's base files are held, and so may be removed in the stage.
func (s *Stage) Holds(key datafile.PartitionKey) bool {
	_, named := slices.BinarySearch(s.Partitions, key)
	return named || s.Partitions == nil
}

// SealedLayers counts the layers that wait for a fold to end.
func (s *Stage) SealedLayers() int64 { return s.Layer - 1 - s.Checkpoints.Through }

// FoldDue reports whether a fold should start: enough files have been removed since the last one, or that one was
// interrupted.
func (s *Stage) FoldDue(settings table.Folding, now time.Time) bool {
	wanted := s.SealedLayers() > 0 || s.Removals-s.Checkpoints.Removals >= settings.FoldRemovals
	return wanted && s.State == StageOpen && !s.Checkpoints.Busy(now)
}

// Seal closes the open layer for a fold, unless an interrupted fold has left one, so that layers never pile up.
func (s *Stage) Seal() {
	if s.SealedLayers() == 0 {
		s.Layer++
		s.SealedRemovals = s.Removals
	}
}

// Judge checks a change, and returns what it does to the paths that it removes and to those that it adds. lenient is
// for a change without an id, whose repeat cannot be recognised: adds and removals that the stage already has are then
// skipped instead of refused.
func (s *Stage) Judge(change *txlog.Change, view StageView, lenient bool) (removals, adds []*Staged, err error) {
	removed := map[string]bool{}
	for _, path := range change.Remove {
		staged := view.Staged[path]
		partition, inBase := view.Base[path]
		kind := Removed
		switch {
		case staged != nil && staged.Kind == Added:
			kind = Undone
			removed[path] = true
		case staged != nil && lenient:
			continue
		case staged != nil || !inBase:
			return nil, nil, fault.Errorf(fault.FileNotFound, "%q is not in the stage", path)
		case !s.Holds(partition):
			return nil, nil, NotHeld(partition)
		}
		removals = append(removals, &Staged{Kind: kind, Live: datafile.Live{File: datafile.File{Path: path}}})
	}
	emptied := map[datafile.PartitionKey]bool{}
	for _, partition := range change.RemovePartitions {
		emptied[partition.Key()] = true
	}
	for i := range change.Add {
		file := change.Add[i]
		was := view.Staged[file.Path]
		present := was != nil && was.Kind == Added && !removed[file.Path] && !emptied[was.Partition]
		switch {
		case present && lenient && was.Equal(file):
			continue
		case present:
			return nil, nil, fault.Errorf(fault.FileExists, "%q is already in the stage", file.Path)
		case view.Taken[file.Path]:
			return nil, nil, fault.Errorf(fault.FileExists, "%q is in the table, or was until lately; a stage needs new paths", file.Path)
		}
		adds = append(adds, &Staged{Kind: Added, Live: datafile.Live{File: file}})
	}
	return removals, adds, nil
}

// NotHeld refuses to remove base files that compaction may replace before the stage is published.
func NotHeld(key datafile.PartitionKey) *fault.Error {
	return fault.Errorf(fault.FileNotFound, "the stage does not hold the partition %s, so it cannot remove its files; open one that names it", key)
}
