// Package judge decides which commits of a batch apply, and applies those to a table's state.
package judge

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/weir/weir/internal/model/compaction"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/rules/lifecycle"
	"github.com/weir/weir/internal/rules/tablestate"
)

// NeedOf names all that Batch reads for these commits.
func NeedOf(commits []txlog.Commit) tablestate.Need {
	need := tablestate.Need{CommitIDs: txlog.IDsOf(commits), Paths: make([]string, 0, len(commits))}
	partitionCounts := map[datafile.PartitionKey]bool{}
	for i := range commits {
		commit := &commits[i]
		need.Paths = append(need.Paths, commit.Remove...)
		for _, deletion := range commit.Deletions() {
			need.Paths = append(need.Paths, deletion.File.Path)
		}
		for _, file := range commit.Add {
			need.Paths = append(need.Paths, file.Path)
			key := file.Partition
			if !partitionCounts[key] {
				partitionCounts[key] = true
				need.Partitions = append(need.Partitions, key)
			}
		}
		for _, partition := range commit.RemovePartitions {
			need.Partitions = append(need.Partitions, partition.Key())
			need.OtherSpecs = true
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

// Batch decides each commit against the state that the earlier ones left, and returns their receipts. If any applies,
// the batch becomes the next version, recorded as entry with its outcomes.
func Batch(s *tablestate.State, entry txlog.Entry, commits []txlog.Commit) []txlog.Receipt {
	entry.Version = s.Version + 1
	entry.CommittedAt = s.Now
	entry.Outcomes.Rows.Only = true // until another commit applies
	s.Changes.Transaction.ID = entry.ID
	receipts := make([]txlog.Receipt, len(commits))
	// skipping is set from a commit that fails until the next that does not have Follows.
	skipping := false
	for position := range commits {
		commit := &commits[position]
		skipping = skipping && commit.Follows
		verdict, judged := s.Verdicts[commit.ID]
		if !judged && !skipping {
			verdict = decide(s, commit, position, &entry)
			s.Decide(commit.ID, verdict)
		}
		if judged || skipping || verdict.Rejection != nil {
			entry.Outcomes.NotApplied = append(entry.Outcomes.NotApplied, position)
		}
		receipts[position] = verdict.Receipt(s.Name, commit.ID, commit.Digest)
		if skipping && !judged {
			receipts[position].Error = txlog.ErrSkipped
		}
		skipping = skipping || receipts[position].Failed()
	}
	applied := len(commits) - len(entry.Outcomes.NotApplied)
	if applied > 0 {
		s.Version = entry.Version
		s.Commits += int64(applied)
		s.FailedInARow = 0
		closeRows(s, &entry.Outcomes)
		s.Changes.Entry = &entry
	}
	return receipts
}

func decide(s *tablestate.State, commit *txlog.Commit, position int, entry *txlog.Entry) txlog.Verdict {
	apply := judgeChange
	if commit.Job != nil {
		apply = judgeResult
	}
	if commit.Base != nil {
		s.Changes.Orphans = append(s.Changes.Orphans, commit.Base.Manifests...)
	}
	effect, rejection := apply(s, commit, position)
	if rejection != nil {
		return txlog.Verdict{Digest: commit.Digest, By: commit.By, Rejection: rejection}
	}
	for i := range commit.Add {
		s.Add(&commit.Add[i], entry.Version)
	}
	noteRows(s, commit, entry)
	if commit.Job == nil {
		noteChange(s, commit, entry.Version)
	}
	if len(effect.Removed) > 0 {
		effect.Position = position
		entry.Outcomes.Effects = append(entry.Outcomes.Effects, effect)
	}
	return txlog.Verdict{Digest: commit.Digest, By: commit.By, Version: entry.Version, Rows: commit.RowCount()}
}

// judgeChange checks a user's commit and, if it passes, does all of it but the adds.
func judgeChange(s *tablestate.State, commit *txlog.Commit, position int) (txlog.Effect, *fault.Error) {
	settings, unalterable := altered(s, commit)
	partitions, mixed := partitionsToRemove(s, commit)
	rejection := cmp.Or(checkRepeat(s, commit), checkDeadline(s, commit.Base), CheckBase(s.Table, commit.Base),
		unalterable, checkOffsets(s, commit), checkWrite(s, commit.Write), mixed, checkResolution(s, commit))
	if rejection != nil {
		return txlog.Effect{}, rejection
	}
	for _, path := range commit.Remove {
		if s.Live[path] == nil {
			return txlog.Effect{}, notLive(s, path)
		}
		rejection = checkVectorSeen(commit, s.Live[path])
		if rejection != nil {
			return txlog.Effect{}, rejection
		}
	}
	rejection = checkAdds(s, commit.Add)
	if rejection != nil {
		return txlog.Effect{}, rejection
	}
	alter(s, settings)
	noteSalvage(s, commit)
	moveOffsets(s, commit)
	for _, path := range commit.Remove {
		removeForUser(s, s.Live[path])
	}
	emptyFiles := deleteRows(s, commit)
	return txlog.Effect{Removed: append(emptyFiles, emptyPartitions(s, partitions, position)...)}, nil
}

// notLive rejects the removal of a path, and says what has become of its file.
func notLive(s *tablestate.State, path string) *fault.Error {
	switch s.Removed[path] {
	case tablestate.RemovedByJob:
		return fault.Errorf(fault.FileNotFound, "%q is not in the table: compaction has merged it into another file, which GET log names. "+
			"To take its rows out, replace that file or remove the partition; a stage keeps compaction away meanwhile", path)
	case tablestate.RemovedByUser:
		return fault.Errorf(fault.FileNotFound, "%q is not in the table: it has been removed already", path)
	default:
		return fault.Errorf(fault.FileNotFound, "%q is not in the table", path)
	}
}

func checkAdds(s *tablestate.State, files []datafile.File) *fault.Error {
	size, rows := s.Bytes, s.Rows
	for i := range files {
		file := &files[i]
		if s.Live[file.Path] != nil {
			return fault.Errorf(fault.FileExists, "%q is already in the table", file.Path)
		}
		if s.Removed[file.Path] == tablestate.Abandoned {
			return abandoned(file.Path)
		}
		if s.WasRemoved(file.Path) {
			return fault.Errorf(fault.FileExists, "%q was removed, and its path cannot be used again until clean-up has forgotten it; use a new path", file.Path)
		}
		lacking := s.CheckTraits(file)
		if lacking != nil {
			return lacking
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
func removeForUser(s *tablestate.State, file *datafile.Live) {
	s.Changes.FreeFilesChanged = true
	cancelJobOf(s, file, "was removed")
	s.Remove(file, tablestate.RemovedByUser)
}

func cancelJobOf(s *tablestate.State, file *datafile.Live, why string) {
	if file.Job == "" || s.Changes.ToCancel[file.Job] != "" {
		return
	}
	reason, job := fmt.Sprintf("its input %q %s", file.Path, why), s.Jobs[file.Job]
	if job != nil {
		lifecycle.Cancel(s, job, reason)
	} else {
		s.Changes.ToCancel[file.Job] = reason
	}
}

// judgeResult checks a job's result and, if it passes, does all of it but the adds.
func judgeResult(s *tablestate.State, commit *txlog.Commit, _ int) (txlog.Effect, *fault.Error) {
	job := s.Jobs[commit.Job.ID]
	if job == nil || !job.LeasedWith(commit.Job.Token) {
		return txlog.Effect{}, compaction.LostLease(commit.Job.ID)
	}
	rejection := cmp.Or(checkOutputs(s, job, commit.Add), checkResolution(s, commit))
	if rejection != nil {
		lifecycle.EndAttempt(s, job, compaction.AttemptRejected, rejection.Detail)
		return txlog.Effect{}, rejection
	}
	rejection = checkCarried(s, job, commit)
	if rejection != nil {
		lifecycle.EndAttempt(s, job, compaction.AttemptInterrupted, rejection.Detail)
		return txlog.Effect{}, rejection
	}
	attempt := lifecycle.CloseAttempt(s, job, compaction.AttemptCommitted, "")
	lifecycle.Move(s, job, compaction.Finished)
	effect := txlog.Effect{Attempt: &attempt, Removed: make([]string, len(job.Inputs))}
	for i, input := range job.Inputs {
		s.Remove(s.Live[input.Path], tablestate.RemovedByJob)
		effect.Removed[i] = input.Path
	}
	if job.Erasing != nil {
		// A writer that has read the rows must not write them again.
		effect.Erases, s.UserVersion, s.CheckedVersion = true, s.Version+1, s.Version+1
	}
	s.Compacted += int64(max(0, len(job.Inputs)-len(commit.Add)))
	if job.Reclaims() {
		s.Compacted++
	}
	return effect, nil
}

func checkOutputs(s *tablestate.State, job *compaction.Job, outputs []datafile.File) *fault.Error {
	var rowsIn, rowsOut int64
	for _, input := range job.Inputs {
		leftOut, _ := job.LeftOut(s.ID, &input)
		rowsIn += input.Rows - leftOut.Rows
	}
	prefix := compaction.OutputPrefix(s.Table, job)
	for i, output := range outputs {
		if !strings.HasPrefix(output.Path, prefix) {
			return fault.Invalidf("outputs[%d].path %q must start with the attempt's outputPrefix %q", i, output.Path, prefix)
		}
		if output.Partition != job.Partition && !job.ChangesSpec() {
			return fault.Invalidf("outputs[%d].partition must be the job's", i)
		}
		rowsOut += output.Rows
	}
	if rowsIn != rowsOut && !s.Compaction.AllowRowChange {
		return fault.Errorf(fault.RowCountMismatch, "the inputs have %d rows, but the outputs have %d", rowsIn, rowsOut)
	}
	return checkAdds(s, outputs)
}

func checkOffsets(s *tablestate.State, commit *txlog.Commit) *fault.Error {
	for _, move := range commit.Offsets {
		stored, known := s.Offsets[move.Source]
		switch {
		case commit.Owner.Restricted && stored.Owner != "" && stored.Owner != commit.Owner.Name:
			return fault.Errorf(fault.Forbidden, "source %q belongs to the token named %q, and this one is %q: use another source, "+
				"or give this token that name", move.Source, stored.Owner, commit.Owner.Name)
		case (known || strings.HasPrefix(move.Source, txlog.ConsumeSourcePrefix)) && stored.Offset != move.From:
			return fault.Errorf(fault.OffsetConflict, "source %q stands at %d, not at %d", move.Source, stored.Offset, move.From)
		}
	}
	return nil
}

func moveOffsets(s *tablestate.State, commit *txlog.Commit) {
	for _, move := range commit.Offsets {
		moved := txlog.Offset{Source: move.Source, Offset: move.To}
		if !strings.HasPrefix(move.Source, txlog.PutSourcePrefix) {
			moved.Owner = cmp.Or(s.Offsets[move.Source].Owner, commit.Owner.Name)
		}
		s.Offsets[move.Source] = moved
		s.Changes.Offsets[move.Source] = moved
	}
}
