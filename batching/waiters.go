package batching

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/internal/core/table"
)

// waiter is one request's wait for its verdicts.
type waiter struct {
	// receipts start as accepted. They belong to waiters.mu until the waiter is removed.
	receipts []table.Receipt
	ordered  bool
	// settled counts the first receipts that need no more waiting. done is closed when that is all.
	settled int
	done    chan struct{}
	since   time.Time
}

type slot struct {
	waiter *waiter
	index  int
}

// waiters are the requests that wait on one table, by commit id.
type waiters struct {
	mu    sync.Mutex
	slots map[string][]slot
}

func (ws *waiters) add(tableName string, commits []table.Commit) *waiter {
	w := &waiter{
		receipts: make([]table.Receipt, len(commits)), ordered: commits[len(commits)-1].Follows,
		done: make(chan struct{}), since: time.Now(),
	}
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if ws.slots == nil {
		ws.slots = map[string][]slot{}
	}
	for i := range commits {
		id := commits[i].ID
		w.receipts[i] = table.Receipt{Table: tableName, ID: id, Digest: commits[i].Digest, Status: table.Accepted}
		ws.slots[id] = append(ws.slots[id], slot{w, i})
	}
	return w
}

// remove ends a wait and returns the receipts as they stand.
func (ws *waiters) remove(w *waiter) []table.Receipt {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for i := range w.receipts {
		if id := w.receipts[i].ID; w.receipts[i].Status == table.Accepted {
			ws.slots[id] = slices.DeleteFunc(ws.slots[id], func(s slot) bool { return s.waiter == w })
			if len(ws.slots[id]) == 0 {
				delete(ws.slots, id)
			}
		}
	}
	return w.receipts
}

func (ws *waiters) any() bool {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	return len(ws.slots) > 0
}

// ids returns the ids that have been waited for since before the given time.
func (ws *waiters) ids(before time.Time) []string {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	var ids []string
	for id, slots := range ws.slots {
		if slots[0].waiter.since.Before(before) {
			ids = append(ids, id)
		}
	}
	return ids
}

// deliver answers all who wait for the ids of these verdicts.
func (ws *waiters) deliver(verdicts map[string]table.Verdict) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for id, verdict := range verdicts {
		for _, s := range ws.slots[id] {
			receipt := &s.waiter.receipts[s.index]
			*receipt = verdict.Receipt(receipt.Table, id, receipt.Digest)
			s.waiter.advance()
		}
		delete(ws.slots, id)
	}
}

func (w *waiter) advance() {
	for w.settled < len(w.receipts) && w.receipts[w.settled].Status != table.Accepted {
		// What follows a failure is skipped, and gets no verdict to wait for.
		if w.ordered && w.receipts[w.settled].Failed() {
			w.settled = len(w.receipts) - 1
		}
		if w.settled++; w.settled == len(w.receipts) {
			close(w.done)
		}
	}
}

// deliver passes on what this replica's own flush has learnt.
func (s *Service) deliver(l *lane, receipts []table.Receipt) {
	verdicts := make(map[string]table.Verdict, len(receipts))
	for _, r := range receipts {
		if r.Status != table.Refused {
			verdicts[r.ID] = table.Verdict{Digest: r.Digest, Version: r.Version, Rejection: r.Error}
		} else if r.Error.Code == table.IDReused {
			s.lookups.Kick(l.id) // the receipt does not tell the verdict behind it
		}
	}
	l.waiting.deliver(verdicts)
}

// lookupTurn asks Postgres, in one query, for all that this replica waits for on a table.
func (s *Service) lookupTurn(ctx context.Context, l *lane) (again bool) {
	l.waiting.deliver(s.verdicts(ctx, l.id, l.waiting.ids(time.Now())))
	return false
}

// recheck covers lost hints, and resends whose verdicts are older than a queue that does not move.
func (s *Service) recheck(context.Context) error {
	for _, l := range s.allLanes() {
		if len(l.waiting.ids(time.Now().Add(-recheckInterval))) > 0 {
			s.lookups.Kick(l.id)
		}
	}
	return nil
}
