package table

import (
	"cmp"
	"crypto/subtle"
	"time"

	"github.com/weir/weir/internal/core/fault"
)

const (
	keptAttempts   = 100
	maxReasonBytes = 2000
	firstBackoff   = time.Minute
	maxDoublings   = 6
)

// HeldBy reports whether token is that of the job's running attempt.
func (j *Job) HeldBy(token string) bool {
	return j.State == Leased && subtle.ConstantTimeCompare([]byte(j.Token), []byte(token)) == 1
}

// AddJob queues a job for free files of one partition, and locks them.
func (s *State) AddJob(kind Kind, files []*Live) *Job {
	s.LastJob = max(s.LastJob+1, s.Now.UnixMicro())
	job := &Job{
		ID: JobID(s.ID, s.LastJob), Partition: files[0].Partition, Kind: kind,
		Weight: s.Tally(files[0].Partition).Small, CreatedAt: s.Now, Inputs: make([]Input, len(files)),
	}
	for i, file := range files {
		job.Inputs[i] = file.Input
		s.Relock(file, job.ID, "")
	}
	s.Jobs[job.ID] = job
	s.Changes.NewJobs[job.ID] = job.Kind
	s.move(job, Queued)
	return job
}

// Grant leases a queued job to a worker.
func (s *State) Grant(job *Job, worker, token string) {
	seconds := s.Compaction.LeaseSeconds
	job.Attempt++
	job.Lease = Lease{Token: token, LeaseSeconds: seconds, ExpiresAt: s.Now.Add(seconds.Duration())}
	job.Attempts = append(job.Attempts, Attempt{Attempt: job.Attempt, Worker: worker, StartedAt: s.Now})
	job.Attempts = job.Attempts[max(0, len(job.Attempts)-keptAttempts):]
	s.move(job, Leased)
}

// Ungrant undoes a Grant that its worker was never told of. No record of the attempt stays.
func (s *State) Ungrant(job *Job) {
	job.Attempt--
	job.Attempts = job.Attempts[:len(job.Attempts)-1]
	job.Lease = Lease{}
	s.move(job, Queued)
}

// Prolong keeps a leased job from falling due before the given time.
func (s *State) Prolong(job *Job, until time.Time) {
	if job.ExpiresAt.Before(until) {
		job.ExpiresAt = until
	}
	if !job.StallsAt.IsZero() && job.StallsAt.Before(until) {
		job.StallsAt = until
	}
	s.Changes.Jobs[job.ID] = job
}

// EndAttempt ends a leased job's attempt without a result. The job is queued again, or parked if it fails too often.
func (s *State) EndAttempt(job *Job, outcome Outcome, reason string) {
	s.closeAttempt(job, outcome, reason)
	if outcome != AttemptReleased && outcome != AttemptInterrupted {
		job.Failures++
		beyond := job.Failures - s.Compaction.MaxAttempts
		if beyond >= 0 {
			s.move(job, Parked)
			job.RetryAt = s.Now.Add(firstBackoff << min(beyond, maxDoublings))
			return
		}
	}
	s.move(job, Queued)
}

// Quarantine ends a leased job whose attempt found bad inputs. Those are set aside, each with its own reason if it
// has one, and the rest are planned anew.
func (s *State) Quarantine(job *Job, badInputs []string, reason string, byPath map[string]string) error {
	for i, path := range badInputs {
		file := s.Live[path]
		if file == nil || file.Job != job.ID {
			return fault.Invalidf("badInputs[%d] %.200q is not an input of the job", i, path)
		}
	}
	if reason == "" {
		reason = "the compactor gave no reason"
	}
	s.closeAttempt(job, AttemptFailed, reason)
	s.free(job)
	for _, path := range badInputs {
		s.Relock(s.Live[path], "", Clip(cmp.Or(byPath[path], reason), maxReasonBytes))
	}
	return nil
}

// Cancel ends a job for good, unless it has ended already, and frees its inputs.
func (s *State) Cancel(job *Job, reason string) {
	if job.Ended() {
		return
	}
	if job.State == Leased {
		s.closeAttempt(job, AttemptCancelled, reason)
	}
	s.free(job)
}

// Retry queues a job if it is parked.
func (s *State) Retry(job *Job) {
	if job.State == Parked {
		s.move(job, Queued)
	}
}

// Regroup moves a queued job to the group that the present settings give it.
func (s *State) Regroup(job *Job) {
	if job.State == Queued {
		since := job.Since
		s.move(job, Queued)
		job.Since = since
	}
}

// free cancels a job, and unlocks those of its inputs that are loaded and still live.
func (s *State) free(job *Job) {
	s.move(job, Cancelled)
	for _, input := range job.Inputs {
		file := s.Live[input.Path]
		if file != nil {
			s.Relock(file, "", "")
		}
	}
}

// closeAttempt records the running attempt's end and voids its token.
func (s *State) closeAttempt(job *Job, outcome Outcome, reason string) Attempt {
	attempt := &job.Attempts[len(job.Attempts)-1]
	attempt.EndedAt = s.Now
	attempt.Outcome = outcome
	attempt.Reason = Clip(reason, maxReasonBytes)
	job.Lease = Lease{}
	s.Changes.Ended = append(s.Changes.Ended, *attempt)
	if outcome != AttemptCommitted {
		s.Changes.DeadPrefixes = append(s.Changes.DeadPrefixes, s.OutputPrefix(job))
	}
	return *attempt
}

// move is the only place where a job changes state, so that the counts stay right.
func (s *State) move(job *Job, to JobState) {
	tally := s.Tally(job.Partition)
	s.countJob(job, tally, -1)
	job.State = to
	job.Since = s.Now
	job.RetryAt = time.Time{}
	if to == Queued {
		var size int64
		for _, input := range job.Inputs {
			size += input.Size
		}
		job.Group = s.Compaction.GroupFor(size)
	}
	s.countJob(job, tally, 1)
	s.Changes.Jobs[job.ID] = job
	// Leasing a job needs the planner only if it frees a place among the partition's waiting jobs.
	if to != Leased || tally.Waiting == MaxWaitingJobs-1 {
		s.markForPlanning(tally)
	}
}

func (s *State) countJob(job *Job, tally *Tally, sign int64) {
	switch job.State {
	case Queued:
		tally.Waiting += sign
		counts := s.QueuedJobs[job.Group]
		counts[job.Kind.Rank()] += sign
		s.QueuedJobs[job.Group] = counts
		if counts.Total() == 0 {
			delete(s.QueuedJobs, job.Group)
		}
	case Leased:
		tally.Running += sign
	case Parked:
		s.ParkedJobs += sign
	case Finished, Cancelled:
	}
}
