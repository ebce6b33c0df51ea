package flush_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/batching/flush"
	"github.com/weir/weir/batching/pressure"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/rules/tablestate"
	"github.com/weir/weir/internal/support/solo"
	"github.com/weir/weir/internal/test/fakestore"
)

var errOutage = fault.Outage("a store", errors.New("it is down"))

// world is a replica's workers on fake stores, in fake time.
type world struct {
	*fakestore.Replica
	t       *testing.T
	workers *flush.Workers
}

// inWorld sets a world up, starts its workers, and runs the test that set-up returns.
func inWorld(t *testing.T, setUp func(*world) (test func())) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := &world{Replica: fakestore.NewReplica(t), t: t}
		gauges := pressure.NewGauges(w.Queues, w.Clock)
		w.workers = flush.New(2, flush.Deps{
			Stream: w.Queues, Replica: "replica", Operation: w.Operation, Gauges: gauges, Waiters: w.Waiters, Finder: w.Finder,
			Cache: w.Cache, Clock: w.Clock, Solo: solo.NewLock(), Health: w.Health, Metrics: w.Metrics, Log: w.Log,
		})
		w.Cache.OnUpdate(gauges.TableUpdated)
		w.Cache.OnUpdate(w.workers.TableUpdated)
		test := setUp(w)
		ctx, stop := context.WithCancel(t.Context())
		var running sync.WaitGroup
		running.Go(func() { w.workers.Run(ctx) })
		defer func() {
			stop()
			running.Wait()
			time.Sleep(time.Minute) // lets timers run out
		}()
		synctest.Wait()
		test()
	})
}

// queue appends one entry, with a commit for each id.
func (w *world) queue(t *table.Table, ids ...string) {
	var commits []txlog.Commit
	for _, id := range ids {
		commits = append(commits, fakestore.Adding(id))
	}
	w.Queues.Append(t.ID, commits...)
	w.workers.Kick(t.ID)
}

// intake queues a commit as this replica's intake does.
func (w *world) intake(t *table.Table, commit txlog.Commit) {
	entry := w.Queues.Append(t.ID, commit)
	depth, _ := w.Queues.Depth(w.t.Context(), t.ID)
	w.workers.Remember(t.ID, &entry, []txlog.Commit{commit})
	entry.Claimed = entry.Claimant != "" && depth.Entries == 1
	w.workers.Queued(t.ID, entry)
}

func (w *world) pass(span time.Duration) {
	time.Sleep(span)
	synctest.Wait()
}

func (w *world) queued(t *table.Table) int64 {
	depth, _ := w.Queues.Depth(w.t.Context(), t.ID)
	return depth.Commits
}

// want holds a table's live paths and its queue.
func (w *world) want(t *table.Table, queued int64, paths ...string) {
	w.t.Helper()
	synctest.Wait()
	if got := w.DB.Paths(t.ID); !slices.Equal(got, paths) || w.queued(t) != queued {
		w.t.Fatalf("got %q with %d queued, want %q with %d", got, w.queued(t), paths, queued)
	}
}

func equal[T comparable](w *world, what string, got, want T) {
	w.t.Helper()
	if got != want {
		w.t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// poison fails every change that adds a path with the word in it, as Postgres does bad data.
func poison(word string) func(*tablestate.State) error {
	return func(state *tablestate.State) error {
		if slices.ContainsFunc(state.Changes.Added, func(f *datafile.Live) bool { return strings.Contains(f.Path, word) }) {
			return fault.ErrPoison
		}
		return nil
	}
}
