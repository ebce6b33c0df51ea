// Package throttle decides how fast writers may add files while compaction lags.
package throttle

import (
	"math"
	"time"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/table"
)

const (
	// minFilesPerSecond keeps a slowed table moving when nothing is compacted.
	minFilesPerSecond = 10
	// A slowed table also admits at least the rate that would take its backlog to stopFiles in this many seconds.
	fillSeconds = 30
	// rateWindow is how long compaction counts towards its measured rate.
	rateWindow = 10 * time.Second
)

// Gate says how a table takes commits that add files.
type Gate string

// The stages of backpressure.
const (
	GateOpen    Gate = "open"
	GateSlow    Gate = "slow"
	GateStopped Gate = "stopped"
)

// Admission is the throttle's decision at one moment.
type Admission struct {
	Gate    Gate
	Backlog int64
	// FilesPerSecond is the rate at which a slowed table admits adds.
	FilesPerSecond float64
}

// Admit decides from the table's backlog, the files in its queue and the compaction rate in files a second.
func Admit(t *table.Table, queuedFiles int64, compactionRate float64) Admission {
	backlog, slow, stop := t.WritersBacklog()+queuedFiles, t.Throttle.SlowFiles, t.Throttle.StopFiles
	switch {
	case !t.Throttles():
		return Admission{Gate: GateOpen, Backlog: backlog}
	case t.Stopped || backlog >= stop:
		return Admission{Gate: GateStopped, Backlog: backlog}
	case backlog < slow:
		return Admission{Gate: GateOpen, Backlog: backlog}
	}
	// From twice the compaction rate at slowFiles down to half of it at stopFiles.
	factor := 2 - 1.5*float64(backlog-slow)/float64(stop-slow)
	floor := max(minFilesPerSecond, float64(stop-backlog)/fillSeconds)
	return Admission{Gate: GateSlow, Backlog: backlog, FilesPerSecond: max(floor, factor*compactionRate)}
}

// Refusal explains to a writer why it was held back.
func (a Admission) Refusal(t *table.Table) *fault.Error {
	const advice = "Run more compactors or raise the throttle's limits; the commit was not queued and can be sent again"
	refusal := fault.Errorf(fault.Throttled,
		"adds are slowed to %.0f files a second, because the backlog of %d small files has reached slowFiles (%d). %s",
		a.FilesPerSecond, a.Backlog, t.Throttle.SlowFiles, advice)
	if a.Gate == GateStopped {
		refusal = fault.Errorf(fault.Throttled,
			"adds are stopped, because the backlog reached stopFiles (%d). It is %d small files, and must fall to %d. %s",
			t.Throttle.StopFiles, a.Backlog, t.Throttle.StopFiles*9/10, advice)
	}
	refusal.RetryAfter = time.Second
	return refusal
}

// Meter measures a rate as a moving average. Its zero value reads 0.
type Meter struct {
	rate float64
	at   time.Time
}

// Add counts events that happened at now.
func (m *Meter) Add(events int64, now time.Time) {
	m.rate = m.Rate(now) + float64(events)/rateWindow.Seconds()
	m.at = now
}

// Rate is in events a second.
func (m *Meter) Rate(now time.Time) float64 {
	return m.rate * math.Exp(-now.Sub(m.at).Seconds()/rateWindow.Seconds())
}
