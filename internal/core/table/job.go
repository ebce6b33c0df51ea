package table

import (
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/weir/weir/internal/core/fault"
)

// outputMark starts the name of every output of a job, and resultMark the id of its result.
const outputMark, resultMark = "c-", "job-"

var jobID = regexp.MustCompile(`^[0-9a-f]{12}-[0-9a-f]{16}$`)

// Kind says why a job was planned.
type Kind string

// The kinds of job.
const (
	Emergency Kind = "emergency"
	User      Kind = "user"
	System    Kind = "system"
)

// Kinds lists the kinds, most urgent first.
var Kinds = [...]Kind{Emergency, User, System}

// Rank is the kind's place in Kinds.
func (k Kind) Rank() int { return slices.Index(Kinds[:], k) }

// KindCounts holds a count for each of Kinds.
type KindCounts [len(Kinds)]int64

// Total sums the counts.
func (c KindCounts) Total() int64 { return c[0] + c[1] + c[2] }

// JobState is a job's status.
type JobState string

// Finished and Cancelled jobs have ended. Jobs in the other states lock their inputs.
const (
	Queued    JobState = "queued"
	Leased    JobState = "leased"
	Parked    JobState = "parked"
	Finished  JobState = "finished"
	Cancelled JobState = "cancelled"
)

// JobStates lists the states.
var JobStates = []JobState{Queued, Leased, Parked, Finished, Cancelled}

// Outcome is how an attempt ended.
type Outcome string

// The outcomes of an attempt.
const (
	AttemptCommitted   Outcome = "committed"
	AttemptFailed      Outcome = "failed"
	AttemptRejected    Outcome = "rejected"
	AttemptExpired     Outcome = "expired"
	AttemptStalled     Outcome = "stalled"
	AttemptReleased    Outcome = "released"
	AttemptInterrupted Outcome = "interrupted"
	AttemptCancelled   Outcome = "cancelled"
)

// Attempt is one lease of a job.
type Attempt struct {
	Attempt   int64     `json:"attempt"`
	Worker    string    `json:"worker"`
	StartedAt time.Time `json:"startedAt"`
	EndedAt   time.Time `json:"endedAt,omitzero"`
	Outcome   Outcome   `json:"outcome,omitzero"`
	Reason    string    `json:"reason,omitzero"`
}

// Input is a file that a job merges.
type Input struct {
	Path string `json:"path"`
	Size int64  `json:"size"`
	Rows int64  `json:"rows"`
}

// Job merges some small files of one partition.
type Job struct {
	ID        string
	Partition PartitionKey
	Kind      Kind
	Group     string
	// Weight orders jobs of one kind: the small files that the partition had when the job was planned.
	Weight int64
	Inputs []Input
	State  JobState
	// Since is when the job entered its state.
	Since     time.Time
	CreatedAt time.Time
	// Attempt numbers leases from 1. Failures counts only those that count against maxAttempts.
	Attempt  int64
	Failures int64
	Attempts []Attempt
	RetryAt  time.Time
	Lease
}

// Lease is the running attempt's hold on a job.
type Lease struct {
	Token string
	// LeaseSeconds is what the compactor was told, so it holds for the attempt even if the setting changes.
	LeaseSeconds Seconds
	ExpiresAt    time.Time
	// StallsAt is zero until progress has been reported.
	StallsAt time.Time
	RowsDone int64
}

// JobID names a table's job. Its number is at least the microsecond of its planning, so ids sort by age.
func JobID(tableID string, number int64) string { return fmt.Sprintf("%s-%016x", tableID, number) }

// TableOfJob returns the table id that a well-formed job id starts with.
func TableOfJob(id string) (tableID string, ok bool) {
	if !jobID.MatchString(id) {
		return "", false
	}
	return id[:IDLength], true
}

// ResultID is the commit id of the attempt's result. Receipts and the log show it, so it must not give the token away.
func (r JobRef) ResultID() string { return resultMark + r.ID + "-" + Digest([]byte(r.Token))[:16] }

// OutputMark starts the name of every output of the table's jobs.
func (t *Table) OutputMark() string { return outputMark + t.ID }

// OutputPrefix starts the path of every output of the job's latest attempt.
func (t *Table) OutputPrefix(job *Job) string {
	return fmt.Sprintf("%s%s%s-%d-", t.Folder(job.Partition.Values()), outputMark, job.ID, job.Attempt)
}

// Ended reports whether the job will never run again.
func (j *Job) Ended() bool { return j.State == Finished || j.State == Cancelled }

// DueAt is when a leased job expires or stalls, or a parked one is retried. It is zero in the other states.
func (j *Job) DueAt() time.Time {
	switch {
	case j.State == Parked:
		return j.RetryAt
	case !j.StallsAt.IsZero() && j.StallsAt.Before(j.ExpiresAt):
		return j.StallsAt
	}
	return j.ExpiresAt
}

// LostLease says that a token is not, or no longer, the job's.
func LostLease(jobID string) *fault.Error {
	return fault.Errorf(fault.LeaseLost, "the token is not that of the running attempt of job %s: stop work on it", jobID)
}

// NoJob says that no job has this id.
func NoJob(id string) *fault.Error {
	return fault.Errorf(fault.JobNotFound, "there is no job %.80q", id)
}
