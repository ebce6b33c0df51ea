package jobs

import (
	"cmp"
	"maps"
	"slices"
	"testing"

	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/test/script"
)

// TestBoardScripts runs these steps, in the group g1 unless they say group=g2:
//
//	queue T [emergency=N] [user=N] [system=N]   the table cache shows these counts of queued jobs
//	delete T                                    the table is deleted
//	poll P [table=T] [max=N] [no-wait] [slow]   a poller comes; a slow one does not notice that it is matched
//	release P, leave P                          it ends its reservation; it stops waiting
//	serve [times=N] [table=T]                   pollers come one by one and release at once; prints whom they served
//	left                                        prints what the board still holds
//
// After each step come the parked pollers that it woke.
func TestBoardScripts(t *testing.T) {
	script.Run(t, "testdata/board_*.txt", func(*testing.T) *boardWorld {
		return &boardWorld{
			board:        newBoard(),
			tables:       map[string]*table.Table{},
			parked:       map[string]*poller{},
			slow:         map[string]bool{},
			reservations: map[string]reservation{},
		}
	})
}

type boardWorld struct {
	board  *board
	tables map[string]*table.Table
	// These are by the poller's name.
	parked       map[string]*poller
	slow         map[string]bool
	reservations map[string]reservation
}

func (w *boardWorld) Do(step *script.Step) {
	switch step.Verb {
	case "queue":
		w.queue(step)
	case "delete":
		w.update(step.Word(), nil)
	case "poll":
		w.poll(step)
	case "release":
		name := step.Word()
		w.board.release(w.reservations[name])
		delete(w.reservations, name)
	case "leave":
		name := step.Word()
		w.board.leave(w.parked[name])
		delete(w.parked, name)
	case "serve":
		w.serve(step)
	case "left":
		step.Printf("groups=%d filters=%d", len(w.board.queues), len(w.board.parked))
	default:
		step.Fatalf("unknown step")
	}
	for _, name := range slices.Sorted(maps.Keys(w.parked)) {
		matched := w.parked[name].matched
		if len(matched) > 0 && !w.slow[name] {
			w.keep(step, name, <-matched)
			delete(w.parked, name)
		}
	}
}

func (w *boardWorld) queue(step *script.Step) {
	id := step.Word()
	group := step.Text("group", "g1")
	var counts table.KindCounts
	for rank, kind := range table.JobKinds {
		counts[rank] = step.Int(string(kind), 0)
	}
	changed := cmp.Or(w.tables[id], &table.Table{ID: id}).Clone()
	changed.QueuedJobs[group] = counts
	if counts.Total() == 0 {
		delete(changed.QueuedJobs, group)
	}
	w.update(id, changed)
}

func (w *boardWorld) update(id string, changed *table.Table) {
	w.board.tableUpdated(table.Update{Old: w.tables[id], New: changed})
	w.tables[id] = changed
}

func pollerOf(step *script.Step) *poller {
	takes := filter{group: step.Text("group", "g1"), tableID: step.Text("table", "")}
	return &poller{filter: takes, max: step.Int("max", 1), matched: make(chan reservation, 1)}
}

func (w *boardWorld) poll(step *script.Step) {
	name := step.Word()
	p := pollerOf(step)
	park := !step.Flag("no-wait")
	w.slow[name] = step.Flag("slow")
	r, found := w.board.reserve(p, park)
	switch {
	case found:
		w.keep(step, name, r)
	case park:
		w.parked[name] = p
		step.Printf("%s parks", name)
	default:
		step.Printf("%s gets nothing", name)
	}
}

func (w *boardWorld) keep(step *script.Step, name string, r reservation) {
	w.reservations[name] = r
	step.Printf("%s gets %d of %s", name, r.jobs, r.from.tableID)
}

func (w *boardWorld) serve(step *script.Step) {
	p := pollerOf(step)
	var served []string
	for range step.Int("times", 1) {
		r, found := w.board.reserve(p, false)
		if !found {
			break
		}
		served = append(served, r.from.tableID)
		w.board.release(r)
	}
	step.Printf("served %v", served)
}
