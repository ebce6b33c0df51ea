package retention_test

import (
	"errors"
	"math"
	"testing"
	"time"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/rules/retention"
	"github.com/weir/weir/internal/rules/tablestate"
)

var noon = time.Date(2001, 1, 1, 12, 0, 0, 0, time.UTC)

// fenced is a table at noon.
func fenced(fence time.Time, epoch uint16) *tablestate.State {
	s := &tablestate.State{Table: &table.Table{}, Now: noon}
	s.Fence, s.FenceEpoch = fence, epoch
	return s
}

func TestCheckFence(t *testing.T) {
	fence := noon.Add(-time.Minute)
	for name, c := range map[string]struct {
		state   *tablestate.State
		read    objectkey.ReadMark
		refused bool
	}{
		"no fence":                {fenced(time.Time{}, 0), objectkey.ReadMark{At: noon.Add(-time.Hour)}, false},
		"before the fence":        {fenced(fence, 0), objectkey.ReadMark{At: fence.Add(-time.Microsecond)}, true},
		"at the fence":            {fenced(fence, 0), objectkey.ReadMark{At: fence}, false},
		"behind a fence ahead":    {fenced(noon.Add(time.Hour), 0), objectkey.ReadMark{At: noon}, true},
		"a little ahead":          {fenced(fence, 0), objectkey.ReadMark{At: noon.Add(5 * time.Second)}, false},
		"far ahead":               {fenced(fence, 0), objectkey.ReadMark{At: noon.Add(6 * time.Second)}, true},
		"this epoch":              {fenced(fence, 2), objectkey.ReadMark{At: noon, Epoch: 2}, false},
		"this epoch, but too old": {fenced(fence, 2), objectkey.ReadMark{At: fence.Add(-time.Second), Epoch: 2}, true},
		"an earlier epoch":        {fenced(time.Time{}, 2), objectkey.ReadMark{At: noon, Epoch: 1}, true},
	} {
		err := retention.CheckFence(c.state, c.read)
		if errors.Is(err, retention.ErrFenced) != c.refused || (err != nil) != c.refused {
			t.Errorf("%s: got %v, want refused: %t", name, err, c.refused)
		}
	}
}

func TestRaiseFence(t *testing.T) {
	fence := noon.Add(-time.Minute)
	for name, c := range map[string]struct {
		to, want time.Time
		fails    bool
	}{
		"up to now":           {noon, noon, false},
		"never down":          {fence.Add(-time.Second), fence, false},
		"not into the future": {noon.Add(time.Microsecond), fence, true},
	} {
		s := fenced(fence, 0)
		err := retention.RaiseFence(s, c.to)
		if fault.Is(err, fault.Unavailable) != c.fails || !s.Fence.Equal(c.want) {
			t.Errorf("%s: got %v and %v, want %v", name, s.Fence, err, c.want)
		}
	}
}

func TestLowerFence(t *testing.T) {
	ahead := noon.Add(48 * time.Hour)
	for name, c := range map[string]struct {
		fence, want      time.Time
		epoch, wantEpoch uint16
	}{
		"a fence that is not ahead stays": {noon, noon, 3, 3},
		"the first step":                  {ahead, time.Time{}, 0, 1},
		"a later step":                    {ahead, time.Time{}, 1, 2},
		"epochs wrap around past zero":    {ahead, time.Time{}, math.MaxUint16, 1},
	} {
		s := fenced(c.fence, c.epoch)
		earlier := s.MarkRead(noon.Add(-time.Second))
		retention.LowerFence(s)
		if !s.Fence.Equal(c.want) || s.FenceEpoch != c.wantEpoch {
			t.Errorf("%s: got %v in epoch %d, want %v in %d", name, s.Fence, s.FenceEpoch, c.want, c.wantEpoch)
		}
		if retention.CheckFence(s, earlier) == nil {
			t.Errorf("%s: a batch that the fence held back passes now", name)
		}
		if err := retention.CheckFence(s, s.MarkRead(noon)); err != nil {
			t.Errorf("%s: a new batch gets %v", name, err)
		}
	}
}
