package throttle

import (
	"time"

	"github.com/weir/weir/internal/model/table"
)

// Status is a table with its queue and its throttle. Its Backlog is that of Admission, which counts the queue too.
type Status struct {
	*table.Table
	Admission
	Queued       int64
	OldestQueued time.Duration
	// OldestUnwritten is how long the oldest row that is not in a file has been committed.
	OldestUnwritten time.Duration
	Quarantined     int64
}
