package jobs

import (
	"container/list"
	"sync"

	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/internal/service/catalog"
)

// maxPassedOver is how often a table may lose to more urgent ones before it is served anyway.
const maxPassedOver = 8

// board matches this replica's pollers with the tables that have queued jobs. It works from the catalog's counts and
// touches no store. A poller that is matched gets a reservation, so no more pollers wake than there are jobs.
type board struct {
	mu sync.Mutex
	// shelves are by group and then by table id.
	shelves map[string]map[string]*shelf
	// parked holds a queue of *poller for each wish.
	parked map[wish]*list.List
	served int64
}

// wish is what a poller takes: jobs of one group, from one table or, with an empty id, from any.
type wish struct{ group, tableID string }

// shelf is one table's queued jobs of one group.
type shelf struct {
	wish
	queued     table.KindCounts
	reserved   int64
	lastServed int64
	passedOver int
}

// reservation is the right to try for some jobs of a shelf.
type reservation struct {
	shelf *shelf
	jobs  int64
}

type poller struct {
	wish
	max     int64
	matched chan reservation
	place   *list.Element
}

func newBoard() *board {
	return &board{shelves: map[string]map[string]*shelf{}, parked: map[wish]*list.List{}}
}

func (s *shelf) available() int64 { return s.queued.Total() - s.reserved }

// urgency is the rank of the next job, or better than any for a table that has waited too long.
func (s *shelf) urgency() int {
	if s.passedOver >= maxPassedOver {
		return -1
	}
	ahead := s.reserved
	for rank, count := range s.queued {
		if ahead -= count; ahead < 0 {
			return rank
		}
	}
	return len(s.queued)
}

func (b *board) tableUpdated(u catalog.Update) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if u.Old != nil {
		for group := range u.Old.QueuedJobs {
			if u.New != nil && u.New.QueuedJobs[group].Total() > 0 {
				continue
			}
			b.shelves[group][u.Old.ID].queued = table.KindCounts{}
			if delete(b.shelves[group], u.Old.ID); len(b.shelves[group]) == 0 {
				delete(b.shelves, group)
			}
		}
	}
	if u.New == nil {
		return
	}
	for group, queued := range u.New.QueuedJobs {
		if b.shelves[group] == nil {
			b.shelves[group] = map[string]*shelf{}
		}
		s := b.shelves[group][u.New.ID]
		if s == nil {
			// It joins the back of the line, or a table that empties and refills would always be first.
			s = &shelf{wish: wish{group, u.New.ID}, lastServed: b.served}
			b.shelves[group][u.New.ID] = s
		}
		s.queued = queued
		b.wake(s)
	}
}

// wake hands a shelf's available jobs to parked pollers, longest waiting first.
func (b *board) wake(s *shelf) {
	for _, w := range []wish{s.wish, {group: s.group}} {
		for s.available() > 0 && b.parked[w] != nil {
			p, _ := b.parked[w].Front().Value.(*poller)
			b.unpark(p)
			p.matched <- b.reserveFrom(s, p.max)
		}
	}
}

func (b *board) reserveFrom(s *shelf, most int64) reservation {
	b.served++
	r := reservation{shelf: s, jobs: min(most, s.available())}
	s.reserved, s.lastServed, s.passedOver = s.reserved+r.jobs, b.served, 0
	return r
}

// reserve picks the most urgent shelf for p, and among equals the one served longest ago. If there is none and park is
// set, p is parked until it is matched or leaves.
func (b *board) reserve(p *poller, park bool) (reservation, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	var best *shelf
	var candidates []*shelf
	for _, s := range b.shelves[p.group] {
		if s.available() <= 0 || p.tableID != "" && p.tableID != s.tableID {
			continue
		}
		candidates = append(candidates, s)
		if best == nil || s.urgency() < best.urgency() || s.urgency() == best.urgency() && s.lastServed < best.lastServed {
			best = s
		}
	}
	if best == nil {
		if park {
			if b.parked[p.wish] == nil {
				b.parked[p.wish] = list.New()
			}
			p.place = b.parked[p.wish].PushBack(p)
		}
		return reservation{}, false
	}
	for _, s := range candidates {
		if s.lastServed < best.lastServed {
			s.passedOver++
		}
	}
	return b.reserveFrom(best, p.max), true
}

// release ends a reservation, used or not.
func (b *board) release(r reservation) {
	b.mu.Lock()
	defer b.mu.Unlock()
	r.shelf.reserved -= r.jobs
	b.wake(r.shelf)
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
	if b.parked[p.wish].Remove(p.place); b.parked[p.wish].Len() == 0 {
		delete(b.parked, p.wish)
	}
	p.place = nil
}
