package table

import (
	"fmt"
	"slices"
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
			need.Contents = append(need.Contents, partition.Key())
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
	effect, rejection := judge(commit)
	if rejection != nil {
		return Verdict{Digest: commit.Digest, Rejection: rejection}
	}
	for i := range commit.Add {
		s.add(&commit.Add[i], entry.Version)
	}
	if len(effect.Removed) > 0 {
		effect.Position = position
		entry.Outcomes.Effects = append(entry.Outcomes.Effects, effect)
	}
	return Verdict{Digest: commit.Digest, Version: entry.Version}
}

// judgeChange checks a user's commit and, if it passes, does all of it but the adds.
func (s *State) judgeChange(commit *Commit) (Effect, *fault.Error) {
	for _, move := range commit.Offsets {
		stored, known := s.Offsets[move.Source]
		if known && stored != move.From {
			return Effect{}, fault.Errorf(fault.OffsetConflict, "source %q stands at %d, not at %d", move.Source, stored, move.From)
		}
	}
	for _, path := range commit.Remove {
		if s.Live[path] == nil {
			return Effect{}, fault.Errorf(fault.FileNotFound, "%q is not in the table", path)
		}
	}
	rejection := s.checkAdds(commit.Add)
	if rejection != nil {
		return Effect{}, rejection
	}
	for _, move := range commit.Offsets {
		s.Offsets[move.Source] = move.To
		s.Changes.Offsets[move.Source] = move.To
	}
	for _, path := range commit.Remove {
		s.removeForUser(s.Live[path])
	}
	var effect Effect
	for _, partition := range commit.RemovePartitions {
		for _, path := range s.takeContents(partition.Key()) {
			file := s.Live[path]
			if file != nil {
				s.removeForUser(file)
				effect.Removed = append(effect.Removed, path)
			}
		}
	}
	return effect, nil
}

func (s *State) checkAdds(files []File) *fault.Error {
	size, rows := s.Bytes, s.Rows
	for i := range files {
		file := &files[i]
		if s.Live[file.Path] != nil {
			return fault.Errorf(fault.FileExists, "%q is already in the table", file.Path)
		}
		if s.Removed[file.Path] {
			return fault.Errorf(fault.FileExists, "%q was removed, and its path cannot be used again until clean-up has forgotten it", file.Path)
		}
		size += file.Size
		rows += file.Rows
		if size < 0 || rows < 0 {
			return fault.Invalidf("with the size and rows of %q, the table's totals would overflow", file.Path)
		}
	}
	return nil
}

// removeForUser removes a file, and cancels the job that locks it, if any.
func (s *State) removeForUser(file *Live) {
	s.Changes.FreeFilesChanged = true
	if file.Job != "" {
		s.Cancel(s.Jobs[file.Job], fmt.Sprintf("its input %q was removed", file.Path))
	}
	s.remove(file)
}

// takeContents returns, in order, the paths that a partition has held since it was last emptied.
func (s *State) takeContents(key PartitionKey) []string {
	if s.contents == nil {
		s.contents = map[PartitionKey][]string{}
		for path, file := range s.Live {
			s.contents[file.Partition] = append(s.contents[file.Partition], path)
		}
	}
	paths := s.contents[key]
	delete(s.contents, key)
	slices.Sort(paths)
	return paths
}

// judgeResult checks a job's result and, if it passes, does all of it but the adds.
func (s *State) judgeResult(commit *Commit) (Effect, *fault.Error) {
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
		s.remove(s.Live[input.Path])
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
