package table

import (
	"fmt"
	"time"
)

// Entry is one version in a table's log: a pointer to the batch, and what came of it.
type Entry struct {
	Version     int64
	ID          string
	Object      string
	Digest      string
	CommittedAt time.Time
	Outcomes    Outcomes
}

// Outcomes hold what the transaction object alone does not tell, so that a batch is never judged twice.
type Outcomes struct {
	// NotApplied lists the positions in the batch of commits that changed nothing, in order.
	NotApplied []int `json:"notApplied,omitempty"`
	// Effects are in order of position.
	Effects []Effect `json:"effects,omitempty"`
}

// Effect is what an applied commit did beyond what it spelled out.
type Effect struct {
	Position int `json:"position"`
	// Removed are the files of removed partitions, or a job's inputs.
	Removed []string `json:"removed,omitempty"`
	// Attempt is the one that made a job's result.
	Attempt *Attempt `json:"attempt,omitzero"`
}

// Applied is a commit as the log shows it.
type Applied struct {
	ID      string       `json:"id"`
	Job     string       `json:"job,omitzero"`
	Attempt *Attempt     `json:"attempt,omitzero"`
	Added   []File       `json:"added"`
	Removed []string     `json:"removed"`
	Offsets []OffsetMove `json:"-"`
}

// Replay reads what the entry did from the bytes of its transaction object.
func (e *Entry) Replay(object []byte) ([]Applied, error) {
	if Digest(object) != e.Digest {
		return nil, fmt.Errorf("the object %s of version %d does not have the digest that the log recorded", e.Object, e.Version)
	}
	commits, err := DecodeBatch(object)
	if err != nil {
		return nil, fmt.Errorf("the object %s of version %d: %s", e.Object, e.Version, err.Error())
	}
	notApplied, effects := e.Outcomes.NotApplied, e.Outcomes.Effects
	applied := make([]Applied, 0, len(commits))
	for position, commit := range commits {
		if len(notApplied) > 0 && notApplied[0] == position {
			notApplied = notApplied[1:]
			continue
		}
		next := Applied{ID: commit.ID, Added: commit.Add, Removed: commit.Remove, Offsets: commit.Offsets}
		if commit.Job != nil {
			next.Job = commit.Job.ID
		}
		if len(effects) > 0 && effects[0].Position == position {
			next.Removed, next.Attempt = append(next.Removed, effects[0].Removed...), effects[0].Attempt
			effects = effects[1:]
		}
		applied = append(applied, next)
	}
	return applied, nil
}

// DeadLetter is something from a table's queue that could never be applied.
type DeadLetter struct {
	ID     string    `json:"id"`
	Reason string    `json:"reason"`
	At     time.Time `json:"at"`
	Body   string    `json:"body"`
}
