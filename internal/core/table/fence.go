package table

import (
	"time"

	"github.com/weir/weir/internal/core/fault"
)

// clockSlack is how far a stored time may lie ahead before Postgres's clock is taken to have stepped back.
const clockSlack = 5 * time.Second

// ReadMark says when a batch was read, at the earliest: by Postgres's clock, and by the table's FenceEpoch.
type ReadMark struct {
	At    time.Time
	Epoch uint16
}

// MarkRead marks a batch that is about to be read.
func (t *Table) MarkRead(now time.Time) ReadMark { return ReadMark{At: now, Epoch: t.FenceEpoch} }

// ErrFenced refuses a batch whose object or whose commits' verdicts clean-up may have deleted.
var ErrFenced = fault.Errorf(fault.Unavailable, "the batch is older than the table's last clean-up, and must be written again")

// CheckFence refuses a batch that was read before the fence. One from the future is refused too, since no later fence
// could hold it back.
func (s *State) CheckFence(read ReadMark) error {
	if read.Epoch != s.FenceEpoch || read.At.Before(s.Fence) || read.At.After(s.Now.Add(clockSlack)) {
		return ErrFenced
	}
	return nil
}

// RaiseFence refuses from now on the batches that were read before a time. It fails for a time that has not come, which
// only a caller who has missed a step of the clock would give.
func (s *State) RaiseFence(at time.Time) error {
	if at.After(s.Now) {
		return fault.Errorf(fault.Unavailable, "Postgres's clock has stepped back")
	}
	if s.Fence.Before(at) {
		s.Fence = at
	}
	return nil
}

// FenceIsAhead reports whether the clock has stepped back behind the fence, which would then refuse every batch.
func (t *Table) FenceIsAhead(now time.Time) bool { return t.Fence.After(now) }

// LowerFence takes down a fence that is ahead. Times can no longer tell which batches it held back, so a new epoch
// refuses all that were read until now.
func (s *State) LowerFence() {
	if s.FenceIsAhead(s.Now) {
		s.Fence = time.Time{}
		s.FenceEpoch = max(1, s.FenceEpoch+1)
	}
}
