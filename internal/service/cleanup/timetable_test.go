package cleanup

import (
	"slices"
	"testing"
	"time"

	"github.com/weir/weir/internal/model/table"
)

func TestTablesThatWakeTogetherAreVisitedInTurn(t *testing.T) {
	const tables = 1000
	start := time.Now()
	visits := make([]int, maxInterval/minInterval+2)
	for range tables {
		var tt timetable
		busy := &table.Table{Settings: table.DefaultSettings()}
		visited := false
		for second := range visits {
			busy.Revision++
			if tt.begin(busy, tables, start.Add(time.Duration(second)*minInterval)) {
				visits[second]++
				visited = true
			}
		}
		if !visited {
			t.Fatal("a busy table was left out")
		}
	}
	if most := slices.Max(visits); most > tables/20 {
		t.Errorf("%d tables were visited in one second", most)
	}
}

func TestChangedRetentionIsSeenToAtOnce(t *testing.T) {
	var tt timetable
	now := time.Now()
	idle := &table.Table{Settings: table.DefaultSettings(), Head: table.Head{Revision: 1}}
	tt.begin(idle, 1, now)
	idle.Retention.LogSeconds++
	if !tt.begin(idle, 1, now) || tt.begin(idle, 1, now) {
		t.Error("it should be visited exactly once")
	}
}
