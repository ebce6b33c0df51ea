package judge

import (
	"github.com/weir/weir/internal/model/compaction"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/rules/tablestate"
)

// checkResolution holds the rows that a commit deletes against the table.
func checkResolution(s *tablestate.State, commit *txlog.Commit) *fault.Error {
	r := commit.Resolution
	switch {
	case r == nil && commit.Job == nil && commit.NeedsResolution(s.Table):
		return fault.Invalidf("a keyed table takes files only by POST commits or the catalog, once it exists")
	case r == nil:
		return nil
	case r.Rejection != nil:
		return r.Rejection
	}
	for _, deletion := range r.Deletions {
		file := s.Live[deletion.File.Path]
		if file == nil || file.Vector != deletion.Was {
			return fault.Errorf(fault.StaleBase, "%q has changed since its rows were looked up", deletion.File.Path)
		}
	}
	return nil
}

// checkVectorSeen keeps a commit from replacing a file by one that has its deleted rows again.
func checkVectorSeen(commit *txlog.Commit, file *datafile.Live) *fault.Error {
	switch {
	case commit.Undo != nil:
		return nil
	case commit.Base != nil && file.VectorVersion > commit.Base.Version, commit.Stage != nil && file.VectorVersion > *commit.Stage:
		return fault.Errorf(fault.StaleBase, "rows of %q have been deleted since it was read: start again from the table as it is now", file.Path)
	case commit.Base == nil && commit.Stage == nil && len(commit.Add) > 0 && file.Vector.Rows > 0:
		return fault.Invalidf("%q has deleted rows, which the files that replace it might bring back: compact it first", file.Path)
	}
	return nil
}

// deleteRows replaces the vectors. It removes the free files that are left without rows, and returns their paths.
func deleteRows(s *tablestate.State, commit *txlog.Commit) (empty []string) {
	if commit.Resolution == nil {
		return nil
	}
	// The parts of an undo are applied once their version has been counted.
	version := s.StoredVersion() + 1
	s.Changes.DeletedKeys = append(s.Changes.DeletedKeys, commit.Resolution.DeletedKeys...)
	for _, deletion := range commit.Deletions() {
		file := s.Live[deletion.File.Path]
		if commit.Undo != nil {
			cancelJobOf(s, file, "has had rows brought back")
		}
		if deletion.File.LiveRows() == 0 && file.Job == "" && commit.Undo == nil {
			removeForUser(s, file)
			empty = append(empty, file.Path)
		} else {
			s.SetVector(file, deletion.File.Vector, version)
		}
	}
	return empty
}

// checkCarried wants a job's outputs to lack as many rows as its inputs have lost since it was planned. Only a result that was
// queued before the table's first delete can fail here.
func checkCarried(s *tablestate.State, job *compaction.Job, commit *txlog.Commit) *fault.Error {
	if job.Erasing != nil && commit.Resolution != nil {
		return nil // counts cannot tell which of the lost rows it has left out anyway
	}
	var lost int64
	for _, input := range job.Inputs {
		lost += s.Live[input.Path].Vector.Rows - input.Vector.Rows
	}
	for i := range commit.Add {
		lost -= commit.Add[i].Vector.Rows
	}
	if lost != 0 {
		return fault.Errorf(fault.LeaseLost, "rows of the job's inputs were deleted while its result was queued, so it will run again")
	}
	return nil
}
