package deltalog

import (
	"testing"
	"time"

	"github.com/weir/weir/internal/model/table"
)

// An hour of one step a second.
func TestCheckpointsKeepPaceWithTheTable(t *testing.T) {
	for _, c := range []struct {
		what                  string
		files, actionsPerStep int64
		logSeconds            table.Seconds
		least, most           int
	}{
		{"small", 100, 1, 86400, 170, 180},
		{"small, short retention", 100, 1, 1, 720, 1200},
		{"large", 1_000_000, 1, 86400, 3, 4},
		{"large and busy", 1_000_000, 50_000, 86400, 15, 18},
		{"large, short retention", 1_000_000, 1, 1, 15, 18},
	} {
		of := &table.Table{Settings: table.DefaultSettings(), Head: table.Head{Totals: table.Totals{Files: c.files}}}
		of.Retention.LogSeconds = c.logSeconds
		s, now, checkpoints := state{Versions: 1}, time.Unix(1e9, 0), 0
		for range 3600 {
			now = now.Add(time.Second)
			s.Pending = &step{At: now}
			if s.finish(of, 1, c.actionsPerStep); !now.Before(s.checkpointAt(of)) {
				s.checkpointed(of, checkpoint{Version: s.Versions - 1, At: now})
				checkpoints++
			}
		}
		if checkpoints < c.least || checkpoints > c.most || len(s.Stops) > 4*stopsPerPeriod {
			t.Errorf("%s: %d checkpoints and %d stops, want %d to %d checkpoints", c.what, checkpoints, len(s.Stops), c.least, c.most)
		}
	}
}
