package table

import "time"

// CheckpointLease is how long a checkpoint's writer may go without renewing before another takes over.
const CheckpointLease = 10 * time.Second

// CheckpointRef points to a checkpoint's manifest. Its zero value is the empty checkpoint.
type CheckpointRef struct {
	Key    string `json:"key,omitzero"`
	Digest string `json:"digest,omitzero"`
}

// Checkpoints is the record of a table's or a stage's checkpoint, and of the one being written.
//
// Every try at writing one has a generation, which is in the names of its objects. Only the newest generation can be
// installed, so clean-up knows which objects will never be needed.
type Checkpoints struct {
	Installed CheckpointRef `json:"installed"`
	// Through is the last version, or layer, that the installed checkpoint covers. Removals counts the files removed up
	// to it.
	Through    int64 `json:"through"`
	Removals   int64 `json:"removals"`
	Generation int64 `json:"generation"`
	// BusyUntil is zero once the newest generation has ended.
	BusyUntil time.Time `json:"busyUntil,omitzero"`
}

// Busy reports whether a generation's writer may still be alive. A lease that is longer than any that is given dates
// from before a step of the clock.
func (s *Checkpoints) Busy(now time.Time) bool {
	left := s.BusyUntil.Sub(now)
	return left > 0 && left <= CheckpointLease+ClockSlack
}

// Begin starts a generation, unless one is running.
func (s *Checkpoints) Begin(now time.Time) bool {
	if s.Busy(now) {
		return false
	}
	s.Generation++
	s.BusyUntil = now.Add(CheckpointLease)
	return true
}

// Renew prolongs a generation, unless it has been overtaken.
func (s *Checkpoints) Renew(generation int64, now time.Time) bool {
	if !s.Running(generation) {
		return false
	}
	s.BusyUntil = now.Add(CheckpointLease)
	return true
}

// End ends a generation, and reports whether it was still the running one. Only then may its checkpoint be installed.
func (s *Checkpoints) End(generation int64) bool {
	if !s.Running(generation) {
		return false
	}
	s.BusyUntil = time.Time{}
	return true
}

// Install makes a checkpoint the one that is read.
func (s *Checkpoints) Install(ref CheckpointRef, through, removals int64) {
	s.Installed = ref
	s.Through = through
	s.Removals = removals
}

// Running reports whether a generation could yet be installed.
func (s *Checkpoints) Running(generation int64) bool {
	return generation == s.Generation && !s.BusyUntil.IsZero()
}
