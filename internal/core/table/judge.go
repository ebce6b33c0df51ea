package table

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/weir/weir/internal/core/fault"
)

// NeedOf names all that Judge reads for these commits.
func NeedOf(commits []Commit) Need {
	need := Need{CommitIDs: IDsOf(commits), Paths: make([]string, 0, len(commits))}
	tallies := map[PartitionKey]bool{}
	for i := range commits {
		commit := &commits[i]
		need.Paths = append(need.Paths, commit.Remove...)
		for _, file := range commit.Add {
			need.Paths = append(need.Paths, file.Path)
			key := file.PartitionKey()
			if !tallies[key] {
				tallies[key] = true
				need.Tallies = append(need.Tallies, key)
			}
		}
		for _, partition := range commit.RemovePartitions {
			need.Tallies = append(need.Tallies, partition.Key())
		}
		for _, move := range commit.Offsets {
			need.Sources = append(need.Sources, move.Source)
		}
		if commit.Job != nil {
			need.JobIDs = append(need.JobIDs, commit.Job.ID)
		}
	}
	return need
}

// Judge decides each commit against the state that the earlier ones left, and returns their receipts. If any applies,
// the batch becomes the next version, recorded as entry with its outcomes.
func (s *State) Judge(entry Entry, commits []Commit) []Receipt {
	entry.Version = s.Version + 1
	entry.CommittedAt = s.Now
	s.Changes.Transaction.ID = entry.ID
	receipts := make([]Receipt, len(commits))
	// skipping is set from a commit that fails until the next that does not have Follows.
	skipping := false
	for position := range commits {
		commit := &commits[position]
		skipping = skipping && commit.Follows
		verdict, judged := s.Verdicts[commit.ID]
		if !judged && !skipping {
			verdict = s.decide(commit, position, &entry)
			s.Decide(commit.ID, verdict)
		}
		if judged || skipping || verdict.Rejection != nil {
			entry.Outcomes.NotApplied = append(entry.Outcomes.NotApplied, position)
		}
		receipts[position] = verdict.Receipt(s.Name, commit.ID, commit.Digest)
		if skipping && !judged {
			receipts[position].Error = ErrSkipped
		}
		skipping = skipping || receipts[position].Failed()
	}
	applied := len(commits) - len(entry.Outcomes.NotApplied)
	if applied > 0 {
		s.Version = entry.Version
		s.Commits += int64(applied)
		s.FailedInARow = 0
		s.Changes.Entry = &entry
	}
	return receipts
}

// Decide records the verdict on an id that has none.
func (s *State) Decide(id string, verdict Verdict) {
	s.Verdicts[id] = verdict
	s.Changes.Verdicts = append(s.Changes.Verdicts, id)
}

func (s *State) decide(commit *Commit, position int, entry *Entry) Verdict {
	judge := s.judgeChange
	if commit.Job != nil {
		judge = s.judgeResult
	}
	if commit.Premise != nil {
		s.Changes.Leftovers = append(s.Changes.Leftovers, commit.Premise.Manifests...)
	}
	effect, rejection := judge(commit, position)
	if rejection != nil {
		return Verdict{Digest: commit.Digest, By: commit.By, Rejection: rejection}
	}
	for i := range commit.Add {
		s.add(&commit.Add[i], entry.Version)
	}
	if commit.Job == nil {
		s.noteChange(commit, entry.Version)
	}
	if len(effect.Removed) > 0 {
		effect.Position = position
		entry.Outcomes.Effects = append(entry.Outcomes.Effects, effect)
	}
	return Verdict{Digest: commit.Digest, By: commit.By, Version: entry.Version, Rows: commit.RowCount()}
}

// judgeChange checks a user's commit and, if it passes, does all of it but the adds.
func (s *State) judgeChange(commit *Commit, position int) (Effect, *fault.Error) {
	rejection := cmp.Or(s.CheckPremise(commit.Premise), s.checkSchema(commit.Schema), s.checkOffsets(commit))
	if rejection != nil {
		return Effect{}, rejection
	}
	for _, path := range commit.Remove {
		if s.Live[path] == nil {
			return Effect{}, s.notLive(path)
		}
	}
	rejection = s.checkAdds(commit.Add)
	if rejection != nil {
		return Effect{}, rejection
	}
	if commit.Schema != nil {
		s.SetSchema(commit.Schema.Columns, commit.Schema.FieldIDs)
		s.Changes.Settings = true
	}
	s.moveOffsets(commit)
	for _, path := range commit.Remove {
		s.removeForUser(s.Live[path])
	}
	return Effect{Removed: s.emptyPartitions(commit.RemovePartitions, position)}, nil
}

func (s *State) checkSchema(change *SchemaChange) *fault.Error {
	if change != nil && change.ID != s.Schemas.NextID() {
		return fault.Errorf(fault.StaleBase, "the table's schema has just changed")
	}
	return nil
}

// notLive rejects the removal of a path, and says what has become of its file.
func (s *State) notLive(path string) *fault.Error {
	switch s.Removed[path] {
	case RemovedByJob:
		return fault.Errorf(fault.FileNotFound, "%q is not in the table: compaction has merged it into another file, which GET log names. "+
			"To take its rows out, replace that file or remove the partition; a stage keeps compaction away meanwhile", path)
	case RemovedByUser:
		return fault.Errorf(fault.FileNotFound, "%q is not in the table: it has been removed already", path)
	default:
		return fault.Errorf(fault.FileNotFound, "%q is not in the table", path)
	}
}

func (s *State) checkAdds(files []File) *fault.Error {
	size, rows := s.Bytes, s.Rows
	for i := range files {
		file := &files[i]
		if s.Live[file.Path] != nil {
			return fault.Errorf(fault.FileExists, "%q is already in the table", file.Path)
		}
		if s.Removed[file.Path] == Abandoned {
			return abandoned(file.Path)
		}
		if s.WasRemoved(file.Path) {
			return fault.Errorf(fault.FileExists, "%q was removed, and its path cannot be used again until clean-up has forgotten it; use a new path", file.Path)
		}
		size += file.Size
		rows += file.Rows
		if size < 0 || rows < 0 {
			return fault.Invalidf("the table counts %d bytes and %d rows, and can count no more: remove the files whose size or rows are wrong", s.Bytes, s.Rows)
		}
	}
	return nil
}

func abandoned(path string) *fault.Error {
	return fault.Errorf(fault.FileNotFound, "%q was not committed in time, so clean-up has deleted it: write the file again under a new path", path)
}

// removeForUser removes a file, and cancels the job that locks it, if any.
func (s *State) removeForUser(file *Live) {
	s.Changes.FreeFilesChanged = true
	if file.Job != "" && s.Changes.ToCancel[file.Job] == "" {
		reason := fmt.Sprintf("its input %q was removed", file.Path)
		job := s.Jobs[file.Job]
		if job != nil {
			s.Cancel(job, reason)
		} else {
			s.Changes.ToCancel[file.Job] = reason
		}
	}
	s.remove(file, RemovedByUser)
}

// judgeResult checks a job's result and, if it passes, does all of it but the adds.
func (s *State) judgeResult(commit *Commit, _ int) (Effect, *fault.Error) {
	job := s.Jobs[commit.Job.ID]
	if job == nil || !job.HeldBy(commit.Job.Token) {
		return Effect{}, LostLease(commit.Job.ID)
	}
	rejection := s.checkOutputs(job, commit.Add)
	if rejection != nil {
		s.EndAttempt(job, AttemptRejected, rejection.Detail)
		return Effect{}, rejection
	}
	attempt := s.closeAttempt(job, AttemptCommitted, "")
	s.move(job, Finished)
	effect := Effect{Attempt: &attempt, Removed: make([]string, len(job.Inputs))}
	for i, input := range job.Inputs {
		s.remove(s.Live[input.Path], RemovedByJob)
		effect.Removed[i] = input.Path
	}
	s.Compacted += int64(max(0, len(job.Inputs)-len(commit.Add)))
	return effect, nil
}

func (s *State) checkOutputs(job *Job, outputs []File) *fault.Error {
	var rowsIn, rowsOut int64
	for _, input := range job.Inputs {
		rowsIn += input.Rows
	}
	prefix := s.OutputPrefix(job)
	for i, output := range outputs {
		// Normalize has tied each output's partition to its path, so the prefix settles both.
		if !strings.HasPrefix(output.Path, prefix) {
			return fault.Invalidf("outputs[%d].path %q must start with the attempt's outputPrefix %q", i, output.Path, prefix)
		}
		rowsOut += output.Rows
	}
	if rowsIn != rowsOut && !s.Compaction.AllowRowChange {
		return fault.Errorf(fault.RowCountMismatch, "the inputs have %d rows, but the outputs have %d", rowsIn, rowsOut)
	}
	return s.checkAdds(outputs)
}
