package judge

import (
	"slices"
	"time"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/rules/tablestate"
)

// The head row keeps the marks of streaming sinks for logSeconds as far as they fit in maxSummariesBytes, and those of the newest
// minStreamingSinks for ever. Other writers with a summary of their own have few places.
const minStreamingSinks, maxOtherSinks, maxSummariesBytes = 256, 16, 1 << 20

// ErrLate rejects a commit from the catalog whose writer has stopped waiting for it.
var ErrLate = fault.Errorf(fault.StaleBase, "the commit was not applied in time, and now never will be: try again")

func checkDeadline(s *tablestate.State, base *txlog.Base) *fault.Error {
	if base != nil && base.DeadlineMs != 0 && s.Now.UnixMilli() > base.DeadlineMs {
		return ErrLate
	}
	return nil
}

// CheckBase rejects a commit from the catalog whose writer has missed something that matters.
func CheckBase(t *table.Table, base *txlog.Base) *fault.Error {
	switch {
	case base == nil:
		return nil
	// A blind append of any other writer would only come again.
	case markOf(t, base.Sink).Version > base.Version && (!base.Blind || txlog.IsStreaming(base.Summary)):
		return fault.Errorf(fault.StaleBase, "the same writer, going by its summary's properties, has committed since this one read the table")
	case t.Iceberg.Appends == table.Strict && (t.UserVersion > base.Version || t.Unwritten.From > 0):
		return fault.Errorf(fault.StaleBase, "the table has changed since it was read: load it and try again. "+
			"To let appends pass, set the table property weir.appends to auto")
	case t.Iceberg.Appends == table.Auto && !base.Blind && t.CheckedVersion > base.Version:
		return fault.Errorf(fault.StaleBase, "another writer that reads the table has changed it since this one did: load it and try again")
	}
	return nil
}

// markOf returns the zero mark for a sink that has none.
func markOf(t *table.Table, sink string) table.SinkMark {
	at := slices.IndexFunc(t.Sinks, func(m table.SinkMark) bool { return m.Sink == sink })
	if at < 0 {
		return table.SinkMark{}
	}
	return t.Sinks[at]
}

// ErrRepeat is a success for the sink that gets it.
var ErrRepeat = fault.Errorf(fault.Duplicate, "the sink has committed this batch before")

// checkRepeat finds a batch that a streaming sink has committed before. A conflict would not stop it, since Iceberg's Java
// library then tries again without looking at the sink's progress.
func checkRepeat(s *tablestate.State, commit *txlog.Commit) *fault.Error {
	if commit.Base == nil || !txlog.IsStreaming(commit.Base.Summary) {
		return nil
	}
	epoch, hasEpoch := txlog.SparkEpoch(commit.Base.Summary)
	done, hasDone := txlog.SparkEpoch(markOf(s.Table, commit.Base.Sink).Summary)
	isNew := func(f datafile.File) bool {
		return s.Live[f.Path] == nil && (!s.WasRemoved(f.Path) || s.Removed[f.Path] == tablestate.Abandoned)
	}
	if hasEpoch && hasDone && epoch <= done || len(commit.Add) > 0 && !slices.ContainsFunc(commit.Add, isNew) {
		return ErrRepeat
	}
	return nil
}

// noteChange records that a user's commit applies in a version.
func noteChange(s *tablestate.State, commit *txlog.Commit, version int64) {
	if len(commit.Add)+len(commit.Deletions()) > 0 || commit.Removes() {
		s.UserVersion = version
		if !commit.IsBlindAppend() {
			s.CheckedVersion = version
		}
	}
	if commit.Base != nil && commit.Base.Sink != "" {
		mark := table.SinkMark{Sink: commit.Base.Sink, Version: version, At: s.Now, Summary: commit.Base.Summary}
		s.Sinks = withMark(s.Sinks, mark, s.Retention.LogSeconds.Duration())
	}
}

// withMark returns a new list, oldest first. A mark pushes out only those of its own kind.
func withMark(marks []table.SinkMark, newest table.SinkMark, keepFor time.Duration) []table.SinkMark {
	streaming, newer, size := txlog.IsStreaming(newest.Summary), 1, 0
	hasPlace := func(mark table.SinkMark) bool {
		if !streaming {
			return newer < maxOtherSinks
		}
		return newer < minStreamingSinks || size < maxSummariesBytes && newest.At.Sub(mark.At) < keepFor
	}
	kept := []table.SinkMark{newest}
	for _, mark := range slices.Backward(marks) {
		sameKind := txlog.IsStreaming(mark.Summary) == streaming
		if mark.Sink == newest.Sink || sameKind && !hasPlace(mark) {
			continue
		}
		if sameKind {
			newer++
			size += mark.Bytes()
		}
		kept = append(kept, mark)
	}
	slices.Reverse(kept)
	return kept
}
