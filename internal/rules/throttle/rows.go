package throttle

import (
	"time"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/table"
)

// Packed rows are not charged by the file, since they make none yet. Their writer is: it waits longer, and so makes fewer and
// larger files. Only once too many rows wait are their senders held back.

const (
	// MaxWriteBytes is the size of the packed rows from which a write takes no more versions, and so is due at once.
	MaxWriteBytes = 48 << 20
	// Senders are held back from maxUnwrittenBytes on, or once the oldest row has waited maxUnwrittenAge.
	maxUnwrittenBytes = 256 << 20
	maxUnwrittenAge   = 3 * time.Minute

	// rowFilesPerSecond is how many files a table's rows may make, on average.
	rowFilesPerSecond = 25
	// writesAtOnce is how many writes a replica's tables may keep under way together, on average.
	writesAtOnce = 2
	maxRest      = time.Minute
)

// RowsRefusal explains why a table takes no packed rows now, or is nil if it does.
func (a Admission) RowsRefusal(t *table.Table, now time.Time) *fault.Error {
	u := &t.Unwritten
	switch {
	case a.Gate == GateStopped:
		return a.Refusal(t)
	case u.Bytes < maxUnwrittenBytes && u.Age(now) < maxUnwrittenAge && !u.Last.Scattered:
		return nil
	}
	refusal := fault.Errorf(fault.Throttled, "the table has %d rows that are not in files yet, the oldest for %.0f s, and takes more once those are written. "+
		"Its lastError says if writing fails. The rows were not queued and can be sent again", u.Rows, u.Age(now).Seconds())
	refusal.RetryAfter = time.Second
	return refusal
}

// Rest is how long a table's writer waits after a write. waiting counts the replica's tables that have unwritten rows.
func Rest(files int, took time.Duration, waiting int) time.Duration {
	byFiles, byTables := time.Duration(files)*time.Second/rowFilesPerSecond, took*time.Duration(waiting)/writesAtOnce
	return min(maxRest, max(0, byFiles-took, byTables-took))
}

// WriteDueIn is how long a table's unwritten rows still wait, if no reader asks for them.
func (a Admission) WriteDueIn(t *table.Table, now time.Time) time.Duration {
	u := &t.Unwritten
	// Times this far ahead are from before a step of the clock.
	if u.Last.At.Sub(now) > table.ClockSlack || u.Since.Sub(now) > table.ClockSlack {
		return 0
	}
	var wait time.Duration
	if a.Gate == GateSlow {
		charge := time.Duration(float64(u.Last.Files) / a.FilesPerSecond * float64(time.Second))
		wait = max(0, u.Last.At.Add(min(charge, maxRest)).Sub(now))
	}
	if u.Bytes >= MaxWriteBytes || u.Last.Scattered {
		return wait
	}
	return max(wait, u.Last.RestUntil.Sub(now), time.Duration(t.Ingest.WindowMs)*time.Millisecond-u.Age(now))
}
