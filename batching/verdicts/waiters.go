// Package verdicts tells requests what has come of their commits.
//
// A verdict that this replica gives is passed on in memory. One that another replica gives is looked up, once for all
// who wait on the table, when the table cache shows a change that was not made here. A recheck each second covers the rest.
package verdicts

import (
	"context"
	"log/slog"
	"time"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/replica/tablecache"
	"github.com/weir/weir/internal/support/loop"
)

const (
	recheckInterval = time.Second
	lookupWorkers   = 4
)

// Waiters are the requests that wait on this replica.
type Waiters struct {
	finder  *Finder
	log     *slog.Logger
	tables  *tablecache.PerTable[*tableWaits]
	lookups *loop.Pool
}

// NewWaiters makes the waiters. TableUpdated must be called with every update of the table cache.
func NewWaiters(finder *Finder, log *slog.Logger) *Waiters {
	w := &Waiters{finder: finder, log: log}
	w.tables = tablecache.NewPerTable(func(*table.Table) *tableWaits { return &tableWaits{places: map[string][]place{}} })
	w.lookups = loop.NewGuardedPool(lookupWorkers, log, w.lookUp)
	return w
}

// Run looks verdicts up until ctx ends.
func (w *Waiters) Run(ctx context.Context) {
	loop.Together(ctx, w.lookups.Run, loop.Periodic(w.log, "rechecking verdicts", recheckInterval, w.recheck))
}

// TableUpdated follows the table cache.
func (w *Waiters) TableUpdated(u table.Update) {
	waits := w.tables.Follow(u)
	switch {
	case u.New == nil:
		waits.markDeleted()
	case u.Foreign && waits.any():
		w.LookUp(u.New.ID)
	}
}

// Register starts a wait for the verdicts on the ids of some commits.
func (w *Waiters) Register(tableID string, commits []txlog.Commit) *Wait {
	waits := w.tables.Get(tableID)
	if waits == nil {
		waits = &tableWaits{deleted: true}
	}
	return waits.register(commits)
}

// Deliver answers all who wait for the ids of these verdicts.
func (w *Waiters) Deliver(tableID string, verdicts map[string]txlog.Verdict) {
	waits := w.tables.Get(tableID)
	if waits != nil {
		waits.deliver(verdicts)
	}
}

// DeliverReceipts is Deliver for the receipts of the commit operation.
func (w *Waiters) DeliverReceipts(tableID string, receipts []txlog.Receipt) {
	verdicts := make(map[string]txlog.Verdict, len(receipts))
	for _, r := range receipts {
		switch {
		case r.Status != txlog.Refused:
			verdicts[r.ID] = txlog.Verdict{Digest: r.Digest, Version: r.Version, Rejection: r.Error, Rows: r.Rows}
		case r.Error.Code == fault.IDReused:
			w.LookUp(tableID) // the receipt does not tell the verdict behind it
		}
	}
	w.Deliver(tableID, verdicts)
}

// LookUp has Postgres asked, in one query, for all that is waited for on a table.
func (w *Waiters) LookUp(tableID string) { w.lookups.Kick(tableID) }

func (w *Waiters) lookUp(ctx context.Context, tableID string) (again bool) {
	waits := w.tables.Get(tableID)
	if waits != nil {
		judged, _ := w.finder.Verdicts(ctx, tableID, waits.ids(time.Now())) // the recheck tries again
		waits.deliver(judged)
	}
	return false
}

// recheck covers lost notifications, and resends whose verdicts are older than a queue that does not move.
func (w *Waiters) recheck(context.Context) error {
	for id, waits := range w.tables.All() {
		if len(waits.ids(time.Now().Add(-recheckInterval))) > 0 {
			w.LookUp(id)
		}
	}
	return nil
}
