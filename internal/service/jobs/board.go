package jobs

import (
	"container/list"
	"sync"

	"github.com/weir/weir/internal/model/table"
)

// maxPassedOver is how often a table may lose to more urgent ones before it is served anyway.
const maxPassedOver = 8

// board matches this replica's pollers with the tables that have queued jobs. It works from the table cache's counts and
// touches no store. A poller that is matched gets a reservation, so no more pollers wake than there are jobs.
type board struct {
	mu sync.Mutex
	// queues are by group and then by table id.
	queues map[string]map[string]*jobQueue
	// parked holds a list of *poller for each filter.
	parked map[filter]*list.List
	served int64
}

// filter is what a poller takes: jobs of one group, from one table or, with an empty id, from any.
type filter struct{ group, tableID string }

// jobQueue is one table's queued jobs of one group.
type jobQueue struct {
	filter
	tableName  string
	needs      table.Abilities
	queued     table.KindCounts
	reserved   int64
	lastServed int64
	passedOver int
}

// reservation is the right to try for some jobs of a queue.
type reservation struct {
	from *jobQueue
	jobs int64
}

type poller struct {
	filter
	// may, if set, says which tables the poller may serve.
	may     func(tableName string) bool
	can     table.Abilities
	max     int64
	matched chan reservation
	place   *list.Element
}

func (p *poller) takes(q *jobQueue) bool {
	return (p.tableID == "" || p.tableID == q.tableID) && p.can.Meet(q.needs) && (p.may == nil || p.may(q.tableName))
}

func newBoard() *board {
	return &board{queues: map[string]map[string]*jobQueue{}, parked: map[filter]*list.List{}}
}

func (q *jobQueue) available() int64 { return q.queued.Total() - q.reserved }

// urgency is the rank of the next job, or better than any for a table that has waited too long.
func (q *jobQueue) urgency() int {
	if q.passedOver >= maxPassedOver {
		return -1
	}
	ahead := q.reserved
	for rank, count := range q.queued {
		ahead -= count
		if ahead < 0 {
			return rank
		}
	}
	return len(q.queued)
}

func (b *board) tableUpdated(u table.Update) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if u.Old != nil {
		for group := range u.Old.QueuedJobs {
			if u.New != nil && u.New.QueuedJobs[group].Total() > 0 {
				continue
			}
			b.queues[group][u.Old.ID].queued = table.KindCounts{}
			delete(b.queues[group], u.Old.ID)
			if len(b.queues[group]) == 0 {
				delete(b.queues, group)
			}
		}
	}
	if u.New == nil {
		return
	}
	for group, queued := range u.New.QueuedJobs {
		if b.queues[group] == nil {
			b.queues[group] = map[string]*jobQueue{}
		}
		q := b.queues[group][u.New.ID]
		if q == nil {
			// It joins the back of the line, or a table that empties and refills would always be first.
			q = &jobQueue{filter: filter{group, u.New.ID}, lastServed: b.served}
			b.queues[group][u.New.ID] = q
		}
		q.queued = queued
		q.tableName, q.needs = u.New.Name, u.New.Needs()
		b.wake(q)
	}
}

// wake hands a queue's available jobs to parked pollers, longest waiting first.
func (b *board) wake(q *jobQueue) {
	for _, w := range []filter{q.filter, {group: q.group}} {
		if b.parked[w] == nil {
			continue
		}
		for place := b.parked[w].Front(); place != nil && q.available() > 0; {
			p, _ := place.Value.(*poller)
			place = place.Next()
			if p.takes(q) {
				b.unpark(p)
				p.matched <- b.reserveFrom(q, p.max)
			}
		}
	}
}

func (b *board) reserveFrom(q *jobQueue, most int64) reservation {
	b.served++
	r := reservation{from: q, jobs: min(most, q.available())}
	q.reserved += r.jobs
	q.lastServed = b.served
	q.passedOver = 0
	return r
}

// reserve picks the most urgent queue for p, and among equals the one served longest ago. If there is none and park is
// set, p is parked until it is matched or leaves.
func (b *board) reserve(p *poller, park bool) (reservation, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	var best *jobQueue
	var candidates []*jobQueue
	for _, q := range b.queues[p.group] {
		if q.available() <= 0 || !p.takes(q) {
			continue
		}
		candidates = append(candidates, q)
		if best == nil || q.urgency() < best.urgency() || q.urgency() == best.urgency() && q.lastServed < best.lastServed {
			best = q
		}
	}
	if best == nil {
		if park {
			if b.parked[p.filter] == nil {
				b.parked[p.filter] = list.New()
			}
			p.place = b.parked[p.filter].PushBack(p)
		}
		return reservation{}, false
	}
	for _, q := range candidates {
		if q.lastServed < best.lastServed {
			q.passedOver++
		}
	}
	return b.reserveFrom(best, p.max), true
}

// release ends a reservation, used or not.
func (b *board) release(r reservation) {
	b.mu.Lock()
	defer b.mu.Unlock()
	r.from.reserved -= r.jobs
	b.wake(r.from)
}

// leave takes a parked poller off the board, and passes on a reservation that reached it meanwhile.
func (b *board) leave(p *poller) {
	b.mu.Lock()
	b.unpark(p)
	b.mu.Unlock()
	select {
	case r := <-p.matched:
		b.release(r)
	default:
	}
}

func (b *board) unpark(p *poller) {
	if p.place == nil {
		return
	}
	b.parked[p.filter].Remove(p.place)
	if b.parked[p.filter].Len() == 0 {
		delete(b.parked, p.filter)
	}
	p.place = nil
}
