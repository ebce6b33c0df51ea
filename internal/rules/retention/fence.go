package retention

import (
	"time"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/rules/tablestate"
)

// ErrFenced refuses a batch whose object or whose commits' verdicts clean-up may have deleted.
var ErrFenced = fault.Errorf(fault.Unavailable, "the batch is older than the table's last clean-up, and must be written again")

// CheckFence refuses a batch that was read before the fence. One from the future is refused too, since no later fence
// could hold it back.
func CheckFence(s *tablestate.State, read objectkey.ReadMark) error {
	if read.Epoch != s.FenceEpoch || read.At.Before(s.Fence) || read.At.After(s.Now.Add(table.ClockSlack)) {
		return ErrFenced
	}
	return nil
}

// RaiseFence refuses from now on the batches that were read before a time. It fails for a time that has not come, which
// only a caller who has missed a step of the clock would give.
func RaiseFence(s *tablestate.State, at time.Time) error {
	if at.After(s.Now) {
		return fault.Errorf(fault.Unavailable, "Postgres's clock has stepped back")
	}
	if s.Fence.Before(at) {
		s.Fence = at
	}
	return nil
}

// FenceIsAhead reports whether the clock has stepped back behind the fence, which would then refuse every batch.
func FenceIsAhead(t *table.Table, now time.Time) bool { return t.Fence.After(now) }

// LowerFence takes down a fence that is ahead. Times can no longer tell which batches it held back, so a new epoch
// refuses all that were read until now.
func LowerFence(s *tablestate.State) {
	if FenceIsAhead(s.Table, s.Now) {
		s.Fence = time.Time{}
		s.FenceEpoch = max(1, s.FenceEpoch+1)
	}
}
