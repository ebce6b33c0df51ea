// Package health records which background work fails on which table. It is not offered to other programs.
package health

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/weir/weir/internal/core/fault"
	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/internal/service/catalog"
)

const (
	maxMessageBytes = 1000
	saveTimeout     = 3 * time.Second
)

// Reporter logs a run of failures once, and shows it as the table's last error until the work succeeds on any replica.
type Reporter struct {
	view *catalog.View
	gate *catalog.Gate
	log  *slog.Logger
	// failing holds, for each table, the kinds of work that last failed on this replica.
	failing *catalog.PerTable[*sync.Map]
}

// NewReporter makes a reporter.
func NewReporter(view *catalog.View, gate *catalog.Gate, log *slog.Logger) *Reporter {
	r := &Reporter{view: view, gate: gate, log: log}
	r.failing = catalog.NewPerTable(func(*table.Table) *sync.Map { return new(sync.Map) })
	view.OnUpdate(func(u table.Update) { r.failing.Follow(u) })
	return r
}

// Report records how a piece of background work on a table went.
func (r *Reporter) Report(ctx context.Context, tableID, work string, err error) {
	t := r.view.Get(tableID)
	if t == nil || ctx.Err() != nil {
		return
	}
	r.logChange(t, work, err)
	if t.Failing(work) == (err != nil) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, saveTimeout)
	defer cancel()
	// If this fails, the next report tries again.
	_, _ = r.gate.Decide(ctx, tableID, table.Need{}, func(state *table.State) error {
		if err == nil {
			delete(state.WorkErrors, work)
		} else {
			state.WorkErrors[work] = message(err)
		}
		return nil
	})
}

// logChange logs that work has started or stopped failing.
func (r *Reporter) logChange(t *table.Table, work string, err error) {
	failing := r.failing.Get(t.ID)
	if failing == nil {
		return
	}
	if err == nil {
		_, wasFailing := failing.LoadAndDelete(work)
		if wasFailing {
			r.log.Info(work+" works again", "table", t.Name)
		}
		return
	}
	_, wasFailing := failing.Swap(work, true)
	if !wasFailing {
		r.log.Error(work+" fails, and will be tried again", "table", t.Name, "error", err)
	}
}

// message leaves out the cause of a fault, which may name hosts.
func message(err error) string {
	failure, explained := errors.AsType[*fault.Error](err)
	if explained {
		return table.Clip(failure.Detail, maxMessageBytes)
	}
	return table.Clip(err.Error(), maxMessageBytes)
}
