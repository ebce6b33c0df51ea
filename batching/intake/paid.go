package intake

import (
	"time"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/table"
)

// paidPartitions are those whose next file of rows has been taken from a slowed table's budget. More rows share that
// file, and so cost nothing until the window ends.
type paidPartitions struct {
	keys  map[datafile.PartitionKey]bool
	since time.Time
}

func (p *paidPartitions) expire(settings table.Ingest) {
	if time.Since(p.since) >= time.Duration(settings.WindowMs)*time.Millisecond {
		*p = paidPartitions{keys: map[datafile.PartitionKey]bool{}, since: time.Now()}
	}
}

// newPartitions adds those of a request's rows to a set, and counts the ones that it lacked.
func newPartitions(r *request, known map[datafile.PartitionKey]bool) int64 {
	before := len(known)
	for i := range r.commits {
		for _, part := range r.commits[i].RowParts() {
			known[part.Partition.Key()] = true
		}
	}
	return int64(len(known) - before)
}
