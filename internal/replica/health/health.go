// Package health records which background work fails on which table.
package health

import (
	"context"
	"errors"
	"log/slog"
	"regexp"
	"sync"
	"time"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/replica/tablecache"
	"github.com/weir/weir/internal/rules/tablestate"
	"github.com/weir/weir/internal/support/metrics"
)

const (
	maxMessageBytes = 1000
	saveTimeout     = 3 * time.Second
	// causeLife is how long a stored cause stands before another replaces it, so that two cannot take turns on every try.
	causeLife = 2 * time.Second
)

// Gate is what the reporter needs to change a table.
type Gate interface {
	Decide(ctx context.Context, tableID string, need tablestate.Need, decide func(*tablestate.State) error) (*tablestate.State, error)
}

// Reporter logs a run of failures once, and shows it as the table's last error until the work succeeds on any replica.
type Reporter struct {
	cache   *tablecache.Cache
	gate    Gate
	metrics *metrics.Metrics
	log     *slog.Logger
	// failing holds, for each table, the failure of each kind of work that last failed on this replica.
	failing *tablecache.PerTable[*sync.Map]
	// unbounded holds, for each table, the reasons that Unbounded has logged.
	unbounded *tablecache.PerTable[*sync.Map]
}

// failure is the cause that was last reported, and when.
type failure struct {
	cause string
	at    time.Time
}

// NewReporter makes a reporter.
func NewReporter(cache *tablecache.Cache, gate Gate, metrics *metrics.Metrics, log *slog.Logger) *Reporter {
	r := &Reporter{cache: cache, gate: gate, metrics: metrics, log: log}
	r.failing = tablecache.NewPerTable(func(*table.Table) *sync.Map { return new(sync.Map) })
	r.unbounded = tablecache.NewPerTable(func(*table.Table) *sync.Map { return new(sync.Map) })
	cache.OnUpdate(func(u table.Update) {
		r.failing.Follow(u)
		r.unbounded.Follow(u)
	})
	return r
}

// Report records how a piece of background work on a table went.
func (r *Reporter) Report(ctx context.Context, tableID, work string, err error) {
	t := r.cache.Get(tableID)
	if t == nil || ctx.Err() != nil {
		return
	}
	newCause := r.logChange(t, work, err)
	if t.Failing(work) == (err != nil) && !newCause {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, saveTimeout)
	defer cancel()
	// If this fails, the next report tries again.
	_, _ = r.gate.Decide(ctx, tableID, tablestate.Need{}, func(state *tablestate.State) error {
		if err == nil {
			delete(state.WorkErrors, work)
		} else {
			state.WorkErrors[work] = message(err)
		}
		return nil
	})
}

// logChange logs that work has started or stopped failing, or fails for a new cause.
func (r *Reporter) logChange(t *table.Table, work string, err error) (newCause bool) {
	failing := r.failing.Get(t.ID)
	if failing == nil {
		return false
	}
	if err == nil {
		_, wasFailing := failing.LoadAndDelete(work)
		if wasFailing {
			r.log.Info(work+" works again", "table", t.Name)
		}
		return false
	}
	cause := message(err)
	stored, _ := failing.Load(work)
	last, _ := stored.(failure)
	if time.Since(last.at) < causeLife {
		return false
	}
	if kindOf(last.cause) != kindOf(cause) {
		r.log.Error(work+" fails, and will be tried again", "table", t.Name, "error", err)
	}
	failing.Store(work, failure{cause, time.Now()})
	return kindOf(t.WorkErrors[work]) != kindOf(cause)
}

// particulars are the quoted names and the numbers in a message, which may differ on every try.
var particulars = regexp.MustCompile(`"[^"]*"|[0-9]+`)

func kindOf(cause string) string { return particulars.ReplaceAllString(cause, "") }

// SetAside reports an object that some work has gone on without. It becomes one of the table's dead letters.
func (r *Reporter) SetAside(ctx context.Context, tableID, key string, cause error) {
	letter := txlog.DeadLetter{ID: "object-" + ident.Digest([]byte(key))[:16], Reason: message(cause), Body: key}
	ctx, cancel := context.WithTimeout(ctx, saveTimeout)
	defer cancel()
	r.metrics.DeadLetters.Inc()
	r.log.Error("set an object aside", "tableId", tableID, "object", key, "error", cause)
	// If this fails, the log still tells.
	_, _ = r.gate.Decide(ctx, tableID, tablestate.Need{}, func(state *tablestate.State) error {
		state.Changes.DeadLetters = append(state.Changes.DeadLetters, letter)
		return nil
	})
}

// Unbounded counts a file that readers cannot skip by bounds, and logs the first of a table for each reason.
func (r *Reporter) Unbounded(t *table.Table, path, reason string) {
	r.metrics.UnboundedFiles.Inc()
	logged := r.unbounded.Get(t.ID)
	if logged == nil || t.Schema == nil {
		return
	}
	_, known := logged.LoadOrStore(reason, true)
	if !known {
		r.log.Warn("a file's bounds are left out, so readers cannot skip it; others like it are not logged", "table", t.Name, "file", path, "reason", reason)
	}
}

// message leaves out the cause of a fault, which may name hosts.
func message(err error) string {
	known, explained := errors.AsType[*fault.Error](err)
	if explained {
		return ident.Clip(known.Detail, maxMessageBytes)
	}
	return ident.Clip(err.Error(), maxMessageBytes)
}
