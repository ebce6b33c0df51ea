package throttle

import (
	"testing"
	"time"

	"github.com/weir/weir/internal/model/table"
)

var rowsNow = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func withUnwritten(age time.Duration, u table.Unwritten) *table.Table {
	u.From, u.Since = 1, rowsNow.Add(-age)
	return &table.Table{Settings: table.DefaultSettings(), Head: table.Head{Unwritten: u}}
}

func TestRowsAreHeldBackOnlyByWhatIsUnwrittenOrByAStop(t *testing.T) {
	for _, c := range []struct {
		name  string
		gate  Gate
		table *table.Table
		held  bool
	}{
		{"few", GateOpen, withUnwritten(time.Minute, table.Unwritten{Bytes: maxUnwrittenBytes - 1}), false},
		{"a slowed table", GateSlow, withUnwritten(0, table.Unwritten{}), false},
		{"a stopped one", GateStopped, withUnwritten(0, table.Unwritten{}), true},
		{"many", GateOpen, withUnwritten(0, table.Unwritten{Bytes: maxUnwrittenBytes}), true},
		{"old", GateOpen, withUnwritten(maxUnwrittenAge, table.Unwritten{}), true},
		{"in too many partitions", GateOpen, withUnwritten(0, table.Unwritten{Last: table.PastWrite{Scattered: true}}), true},
	} {
		if got := (Admission{Gate: c.gate}).RowsRefusal(c.table, rowsNow); (got != nil) != c.held {
			t.Errorf("%s: got %v", c.name, got)
		}
	}
}

func TestWhenAWriteIsDue(t *testing.T) {
	const ms = time.Millisecond
	resting := func(u table.Unwritten) *table.Table {
		u.Last = table.PastWrite{At: rowsNow, Files: 30, RestUntil: rowsNow.Add(time.Second)}
		return withUnwritten(0, u)
	}
	for _, c := range []struct {
		name  string
		gate  Gate
		table *table.Table
		want  time.Duration
	}{
		{"within the window", GateOpen, withUnwritten(50*ms, table.Unwritten{}), 150 * ms},
		{"after it", GateOpen, withUnwritten(time.Second, table.Unwritten{}), 0},
		{"at rest", GateOpen, resting(table.Unwritten{}), time.Second},
		{"many", GateOpen, resting(table.Unwritten{Bytes: MaxWriteBytes}), 0},
		{"many while compaction lags", GateSlow, resting(table.Unwritten{Bytes: MaxWriteBytes}), 3 * time.Second},
		{"after a step back of the clock", GateOpen, withUnwritten(-time.Hour, table.Unwritten{}), 0},
		{"a rest from before one", GateOpen, withUnwritten(0, table.Unwritten{Last: table.PastWrite{At: rowsNow.Add(time.Hour), RestUntil: rowsNow.Add(time.Hour)}}), 0},
	} {
		if got := (Admission{Gate: c.gate, FilesPerSecond: 10}).WriteDueIn(c.table, rowsNow); got != c.want {
			t.Errorf("%s: got %v, want %v", c.name, got, c.want)
		}
	}
}

func TestAWriterRestsByItsFilesAndByItsNeighbours(t *testing.T) {
	for _, c := range []struct {
		name      string
		got, want time.Duration
	}{
		{"one file", Rest(1, time.Second, 1), 0},
		{"many files", Rest(10*rowFilesPerSecond, time.Second, 1), 9 * time.Second},
		{"many tables", Rest(1, time.Second, 10*writesAtOnce), 9 * time.Second},
		{"the most", Rest(10_000, time.Second, 1000), maxRest},
	} {
		if c.got != c.want {
			t.Errorf("%s: got %v, want %v", c.name, c.got, c.want)
		}
	}
}
