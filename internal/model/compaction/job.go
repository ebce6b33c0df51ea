// Package compaction describes jobs, their attempts, and the counts of a partition by which they are planned.
package compaction

import (
	"crypto/subtle"
	"fmt"
	"regexp"
	"time"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/table"
)

// ResultMark starts the id of a job's result.
const ResultMark = "job-"

var jobID = regexp.MustCompile(`^[0-9a-f]{12}-[0-9a-f]{16}$`)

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
	// ChangesSpec lets its outputs lie in any partitions.
	ChangesSpec bool `json:"changesSpec,omitzero"`
}

// Job merges some small files of one partition.
type Job struct {
	ID        string
	Partition datafile.PartitionKey
	Kind      table.JobKind
	Group     string
	// Weight orders jobs of one kind: the small files that the partition had when the job was planned.
	Weight int64
	Inputs []datafile.File
	// Erasing is set if the job has one input, of which it leaves out more rows than have been deleted.
	Erasing *Erasing
	State   JobState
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

// Erasing is a job's part in an erasure.
type Erasing struct {
	ID string `json:"id"`
	// Vector lists all rows to leave out. No version has it. Rows counts those of them that were live.
	Vector datafile.Vector `json:"vector"`
	Rows   int64           `json:"rows"`
}

// Path is that of its vector's object.
func (e *Erasing) Path(tableID string) string {
	return objectkey.ErasureFolder(tableID, e.ID) + e.Vector.ID + ".bin"
}

// LeftOut returns the vector of the rows that the job leaves out of an input, with the path of its object.
func (j *Job) LeftOut(tableID string, input *datafile.File) (vector datafile.Vector, path string) {
	if j.Erasing != nil {
		return j.Erasing.Vector, j.Erasing.Path(tableID)
	}
	return input.Vector, objectkey.Vector(tableID, input.Vector.ID)
}

// Lease is the running attempt's hold on a job.
type Lease struct {
	Token string
	// LeaseSeconds is what the compactor was told, so it holds for the attempt even if the setting changes.
	LeaseSeconds table.Seconds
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
	return id[:ident.IDLength], true
}

// ResultID is the commit id of the attempt's result. Receipts and the log show it, so it must not give the token away.
func (r JobRef) ResultID() string {
	return ResultMark + r.ID + "-" + ident.Digest([]byte(r.Token))[:16]
}

// OutputPrefix starts the path of every output of the job's latest attempt.
func OutputPrefix(t *table.Table, job *Job) string {
	folder := t.Folder(job.Partition.Values())
	if job.ChangesSpec() {
		folder = ""
	}
	return fmt.Sprintf("%s%s%s-%d-", folder, table.JobOutputMark, job.ID, job.Attempt)
}

// ChangesSpec reports whether the job's latest attempt is to move its rows into the table's current spec.
func (j *Job) ChangesSpec() bool {
	return len(j.Attempts) > 0 && j.Attempts[len(j.Attempts)-1].ChangesSpec
}

// Reclaims reports whether the planner has made the job for one file's deleted rows.
func (j *Job) Reclaims() bool { return j.Kind == table.System && len(j.Inputs) == 1 }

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

// JobRef makes a commit the result of a job's attempt.
type JobRef struct {
	ID    string `json:"id"`
	Token string `json:"token"`
}

// LeasedWith reports whether token is that of the job's running attempt.
func (j *Job) LeasedWith(token string) bool {
	return j.State == Leased && subtle.ConstantTimeCompare([]byte(j.Token), []byte(token)) == 1
}

// CheckToken refuses what cannot be a lease's token.
func CheckToken(token string) error {
	const maxTokenBytes = 128
	if token == "" {
		return fault.Invalidf("token is missing")
	}
	return ident.CheckText("token", token, maxTokenBytes)
}
