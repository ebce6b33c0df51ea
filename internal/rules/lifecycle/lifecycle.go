// Package lifecycle moves compaction jobs from state to state.
package lifecycle

import (
	"cmp"
	"time"

	"github.com/weir/weir/internal/model/compaction"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/rules/tablestate"
)

const (
	keptAttempts   = 100
	maxReasonBytes = 2000
	firstBackoff   = time.Minute
	maxDoublings   = 6
)

// AddJob queues a job for free files of one partition, and locks them.
func AddJob(s *tablestate.State, kind table.JobKind, files []*datafile.Live) *compaction.Job {
	return addJob(s, kind, files, nil)
}

// AddErasingJob queues a job that rewrites a free file without an erasure's rows.
func AddErasingJob(s *tablestate.State, file *datafile.Live, erasing compaction.Erasing) *compaction.Job {
	return addJob(s, table.User, []*datafile.Live{file}, &erasing)
}

func addJob(s *tablestate.State, kind table.JobKind, files []*datafile.Live, erasing *compaction.Erasing) *compaction.Job {
	s.LastJob = max(s.LastJob+1, s.Now.UnixMicro())
	job := &compaction.Job{
		ID: compaction.JobID(s.ID, s.LastJob), Partition: files[0].Partition, Kind: kind,
		Weight: s.CountsOf(files[0].Partition).Small, CreatedAt: s.Now, Inputs: make([]datafile.File, len(files)), Erasing: erasing,
	}
	for i, file := range files {
		job.Inputs[i] = file.File
		s.Relock(file, job.ID, "")
	}
	s.Jobs[job.ID] = job
	s.Changes.NewJobs[job.ID] = job.Kind
	Move(s, job, compaction.Queued)
	return job
}

// Grant leases a queued job to a worker.
func Grant(s *tablestate.State, job *compaction.Job, worker, token string) {
	seconds := s.Compaction.LeaseSeconds
	job.Attempt++
	job.Lease = compaction.Lease{Token: token, LeaseSeconds: seconds, ExpiresAt: s.Now.Add(seconds.Duration())}
	changesSpec := s.Rewriting.IntoSpec && s.SpecOf(job.Partition.Values()) != s.SpecID
	job.Attempts = append(job.Attempts, compaction.Attempt{Attempt: job.Attempt, Worker: worker, StartedAt: s.Now, ChangesSpec: changesSpec})
	job.Attempts = job.Attempts[max(0, len(job.Attempts)-keptAttempts):]
	Move(s, job, compaction.Leased)
}

// Ungrant undoes a Grant that its worker was never told of. No record of the attempt stays.
func Ungrant(s *tablestate.State, job *compaction.Job) {
	job.Attempt--
	job.Attempts = job.Attempts[:len(job.Attempts)-1]
	job.Lease = compaction.Lease{}
	Move(s, job, compaction.Queued)
}

// Prolong keeps a leased job from falling due before the given time.
func Prolong(s *tablestate.State, job *compaction.Job, until time.Time) {
	if job.ExpiresAt.Before(until) {
		job.ExpiresAt = until
	}
	if !job.StallsAt.IsZero() && job.StallsAt.Before(until) {
		job.StallsAt = until
	}
	s.Changes.Jobs[job.ID] = job
}

// EndAttempt ends a leased job's attempt without a result. The job is queued again, or parked if it fails too often.
func EndAttempt(s *tablestate.State, job *compaction.Job, outcome compaction.Outcome, reason string) {
	CloseAttempt(s, job, outcome, reason)
	if outcome != compaction.AttemptReleased && outcome != compaction.AttemptInterrupted {
		job.Failures++
		beyond := job.Failures - s.Compaction.MaxAttempts
		if beyond >= 0 {
			Move(s, job, compaction.Parked)
			job.RetryAt = s.Now.Add(firstBackoff << min(beyond, maxDoublings))
			return
		}
	}
	Move(s, job, compaction.Queued)
}

// Quarantine ends a leased job whose attempt found bad inputs. Those are set aside, each with its own reason if it
// has one, and the rest are planned anew.
func Quarantine(s *tablestate.State, job *compaction.Job, badInputs []string, reason string, byPath map[string]string) error {
	for i, path := range badInputs {
		file := s.Live[path]
		if file == nil || file.Job != job.ID {
			return fault.Invalidf("badInputs[%d] %.200q is not an input of the job", i, path)
		}
	}
	if reason == "" {
		reason = "the compactor gave no reason"
	}
	CloseAttempt(s, job, compaction.AttemptFailed, reason)
	free(s, job)
	for _, path := range badInputs {
		s.Relock(s.Live[path], "", ident.Clip(cmp.Or(byPath[path], reason), maxReasonBytes))
	}
	return nil
}

// Cancel ends a job for good, unless it has ended already, and frees its inputs.
func Cancel(s *tablestate.State, job *compaction.Job, reason string) {
	if job.Ended() {
		return
	}
	if job.State == compaction.Leased {
		CloseAttempt(s, job, compaction.AttemptCancelled, reason)
	}
	free(s, job)
}

// Retry queues a job if it is parked.
func Retry(s *tablestate.State, job *compaction.Job) {
	if job.State == compaction.Parked {
		Move(s, job, compaction.Queued)
	}
}

// Regroup moves a queued job to the group that the present settings give it.
func Regroup(s *tablestate.State, job *compaction.Job) {
	if job.State == compaction.Queued {
		since := job.Since
		Move(s, job, compaction.Queued)
		job.Since = since
	}
}

// free cancels a job, and unlocks those of its inputs that are loaded and still live.
func free(s *tablestate.State, job *compaction.Job) {
	Move(s, job, compaction.Cancelled)
	for _, input := range job.Inputs {
		file := s.Live[input.Path]
		if file != nil {
			s.Relock(file, "", "")
		}
	}
}

// CloseAttempt records the running attempt's end and voids its token.
func CloseAttempt(s *tablestate.State, job *compaction.Job, outcome compaction.Outcome, reason string) compaction.Attempt {
	attempt := &job.Attempts[len(job.Attempts)-1]
	attempt.EndedAt = s.Now
	attempt.Outcome = outcome
	attempt.Reason = ident.Clip(reason, maxReasonBytes)
	job.Lease = compaction.Lease{}
	s.Changes.Ended = append(s.Changes.Ended, *attempt)
	if outcome != compaction.AttemptCommitted {
		s.Changes.DeadPrefixes = append(s.Changes.DeadPrefixes, compaction.OutputPrefix(s.Table, job))
	}
	return *attempt
}

// Move is the only place where a job changes state, so that the counts stay right.
func Move(s *tablestate.State, job *compaction.Job, to compaction.JobState) {
	counts := s.CountsOf(job.Partition)
	countJob(s, job, counts, -1)
	job.State = to
	job.Since = s.Now
	job.RetryAt = time.Time{}
	if to == compaction.Queued {
		var size int64
		for _, input := range job.Inputs {
			size += input.Size
		}
		job.Group = s.Compaction.GroupFor(size)
	}
	countJob(s, job, counts, 1)
	s.Changes.Jobs[job.ID] = job
	// Leasing a job needs the planner only if it frees a place among the partition's waiting jobs.
	if to != compaction.Leased || counts.Waiting == compaction.MaxWaitingJobs-1 {
		s.MarkForPlanning(counts)
	}
}

func countJob(s *tablestate.State, job *compaction.Job, counts *compaction.PartitionCounts, sign int64) {
	isOpen := job.State != "" && !job.Ended()
	if isOpen && job.Erasing != nil {
		s.ErasingJobs += sign
	}
	if isOpen && job.Reclaims() {
		s.Reclaiming += sign
	}
	switch job.State {
	case compaction.Queued:
		counts.Waiting += sign
		queued := s.QueuedJobs[job.Group]
		queued[job.Kind.Rank()] += sign
		s.QueuedJobs[job.Group] = queued
		if queued.Total() == 0 {
			delete(s.QueuedJobs, job.Group)
		}
	case compaction.Leased:
		counts.Running += sign
	case compaction.Parked:
		s.ParkedJobs += sign
	case compaction.Finished, compaction.Cancelled:
	}
}
