package throttle

import (
	"testing"

	"github.com/weir/weir/internal/model/table"
)

func TestAdmit(t *testing.T) {
	for _, c := range []struct {
		backlog, queued int64
		stopped         bool
		compaction      float64
		gate            Gate
		rate            float64
	}{
		{backlog: 4_999, gate: GateOpen},
		{backlog: 4_999, queued: 1, compaction: 1000, gate: GateSlow, rate: 2000},
		{backlog: 15_000, compaction: 1000, gate: GateSlow, rate: 1000},
		{backlog: 5_000, gate: GateSlow, rate: 500},
		{backlog: 19_999, gate: GateSlow, rate: 10},
		{backlog: 20_000, compaction: 1000, gate: GateStopped},
		{backlog: 19_000, stopped: true, gate: GateStopped},
	} {
		got := Admit(&table.Table{Settings: table.DefaultSettings(), Head: table.Head{Pressure: table.Pressure{Backlog: c.backlog, Stopped: c.stopped}}}, c.queued, c.compaction)
		if got.Gate != c.gate || got.FilesPerSecond != c.rate {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}
