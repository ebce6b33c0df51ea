package table

import (
	"maps"
	"slices"
	"time"

	"github.com/weir/weir/internal/core/fault"
)

// How a catalog's commit fares if a user has changed the table since its writer read it.
const (
	Strict = "strict"
	Merge  = "merge"
)

const (
	// maxSinks and maxPauses bound what the head row keeps.
	maxSinks, maxPauses = 16, 100
	// pauseLength gives a writer that lost its files to compaction time for another try.
	pauseLength = 30 * time.Second
	// allPartitions stands for more partitions than maxPauses.
	allPartitions PartitionKey = "*"
)

// Iceberg rules the commits that come through the catalog.
type Iceberg struct {
	Appends string `json:"appends"`
}

// Catalog is what only Iceberg's clients know of a table.
type Catalog struct {
	// UUID is empty for a table that was not created through the catalog.
	UUID       string            `json:"uuid"`
	Properties map[string]string `json:"properties"`
	// Docs describes fields, by id.
	Docs          map[int]string `json:"docs"`
	IdentifierIDs []int          `json:"identifierIds"`
	// PartitionNames are the client's for the entries of PartitionBy, if it has given any.
	PartitionNames []string `json:"partitionNames"`
}

// Premise is what a commit from the catalog rests on.
type Premise struct {
	// Base is the version that its writer has read.
	Base int64 `json:"base"`
	// Sink names a writer that keeps its progress in Summary.
	Sink    string            `json:"sink,omitzero"`
	Summary map[string]string `json:"summary,omitempty"`
	// Manifests are the paths of the writer's own, which nothing needs after the verdict.
	Manifests []string `json:"manifests,omitempty"`
}

// SinkMark is a sink's newest commit.
type SinkMark struct {
	Sink    string            `json:"sink"`
	Version int64             `json:"version"`
	Summary map[string]string `json:"summary"`
}

// Pause keeps the planner away from a partition.
type Pause struct {
	Partition PartitionKey `json:"partition"`
	Until     time.Time    `json:"until"`
}

// CheckPremise rejects a commit whose writer has missed something that matters.
func (t *Table) CheckPremise(p *Premise) *fault.Error {
	switch {
	case p == nil:
		return nil
	case slices.ContainsFunc(t.Sinks, func(m SinkMark) bool { return m.Sink == p.Sink && m.Version > p.Base }):
		return fault.Errorf(fault.StaleBase, "the same writer, going by its summary's properties, has committed since this one read the table")
	case t.Iceberg.Appends == Strict && t.UserVersion > p.Base:
		return fault.Errorf(fault.StaleBase, "the table has changed since it was read: load it and try again. "+
			"If no writer's rows depend on what it has read, set the table property weir.appends to merge")
	}
	return nil
}

// noteChange records that a user's commit applies in a version.
func (s *State) noteChange(commit *Commit, version int64) {
	if len(commit.Add) > 0 || commit.Removes() || commit.Rows != nil {
		s.UserVersion = version
	}
	p := commit.Premise
	if p == nil || p.Sink == "" {
		return
	}
	others := slices.DeleteFunc(slices.Clone(s.Sinks), func(m SinkMark) bool { return m.Sink == p.Sink })
	s.Sinks = others[max(0, len(others)-maxSinks+1):]
	s.Sinks = append(s.Sinks, SinkMark{Sink: p.Sink, Version: version, Summary: p.Summary})
}

// PausePlanning keeps new jobs out of some partitions for a while.
func (s *State) PausePlanning(partitions []PartitionKey) {
	until := map[PartitionKey]time.Time{}
	for _, pause := range s.Pauses {
		if pause.Until.After(s.Now) {
			until[pause.Partition] = pause.Until
		}
	}
	for _, key := range partitions {
		until[key] = s.Now.Add(pauseLength)
	}
	if len(until) > maxPauses {
		until = map[PartitionKey]time.Time{allPartitions: s.Now.Add(pauseLength)}
	}
	s.Pauses = nil
	for _, key := range slices.Sorted(maps.Keys(until)) {
		s.Pauses = append(s.Pauses, Pause{key, until[key]})
	}
}

// PausedUntil tells whether the planner must leave a partition alone, and for how long.
func (s *State) PausedUntil(key PartitionKey) (time.Time, bool) {
	for _, pause := range s.Pauses {
		left := pause.Until.Sub(s.Now)
		// More than the whole length is left only after a step of the clock.
		if (pause.Partition == key || pause.Partition == allPartitions) && left > 0 && left <= pauseLength {
			return pause.Until, true
		}
	}
	return time.Time{}, false
}
