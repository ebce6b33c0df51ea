package flush_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/rules/tablestate"
	"github.com/weir/weir/internal/test/fakestore"
)

func TestAQueueIsFlushedInOrderInBatches(t *testing.T) {
	inWorld(t, func(w *world) func() {
		events := w.Create("events", `{"batching": {"maxCommits": 2}}`)
		w.queue(events, "a", "b", "c")
		w.Queues.Append(events.ID, txlog.NewCommit("removal", txlog.Change{Remove: []string{"c"}}))
		return func() {
			w.pass(time.Second)
			w.want(events, 0, "a", "b")
			equal(w, "versions", w.DB.Table(events.ID).Version, 3)
		}
	})
}

func TestAnOwnEntryIsFlushedWithoutAClaimOnlyIfItIsAlone(t *testing.T) {
	inWorld(t, func(w *world) func() {
		events := w.Create("events", `{}`)
		return func() {
			w.intake(events, fakestore.Adding("a"))
			w.want(events, 0, "a")
			equal(w, "claims", w.Queues.Claims.Load(), 0)
			w.Queues.Append(events.ID, fakestore.Adding("b"))
			w.intake(events, txlog.NewCommit("removal", txlog.Change{Remove: []string{"b"}}))
			w.want(events, 0, "a")
		}
	})
}

func TestAQueueThatNobodyWasToldOfIsFound(t *testing.T) {
	inWorld(t, func(w *world) func() {
		events := w.Create("events", `{}`)
		return func() {
			w.Queues.Append(events.ID, fakestore.Adding("a"))
			w.want(events, 1)
			w.pass(time.Second)
			w.want(events, 0, "a")
		}
	})
}

func TestABatchWaitsForItsWindowUnlessItIsFull(t *testing.T) {
	inWorld(t, func(w *world) func() {
		events := w.Create("events", `{"batching": {"windowMs": 500, "maxCommits": 3}}`)
		return func() {
			w.queue(events, "a")
			w.pass(499 * time.Millisecond)
			w.want(events, 1)
			w.pass(time.Millisecond)
			w.want(events, 0, "a")
			w.queue(events, "b", "c", "d")
			w.want(events, 0, "a", "b", "c", "d")
		}
	})
}

func TestRowsAreCommittedAtOnceAndWrittenBeforeTheirPartitionIsRemoved(t *testing.T) {
	inWorld(t, func(w *world) func() {
		events := w.Create("events", fakestore.RowTable)
		var asked []int64
		w.WriteAllRows = func(context.Context, string) error {
			asked = append(asked, w.DB.Table(events.ID).Unwritten.Rows)
			return fault.Outage("the object store", nil)
		}
		removal := txlog.NewCommit("removal", txlog.Change{RemovePartitions: []datafile.Partition{{"k": new("1")}}})
		return func() {
			w.Queues.Append(events.ID, fakestore.Sending("a", 1), fakestore.Sending("b", 1, 2), removal, fakestore.Sending("c", 1))
			w.workers.Kick(events.ID)
			w.pass(time.Millisecond)
			equal(w, "the version", w.DB.Table(events.ID).Version, 1)
			equal(w, "the rows that the removal waits for", fmt.Sprint(asked), "[3]")
		}
	})
}

func TestDamagedRowsAreRejectedBeforeTheyAreCommitted(t *testing.T) {
	inWorld(t, func(w *world) func() {
		events := w.Create("events", fakestore.RowTable)
		miscounted, unknownColumn := fakestore.Sending("miscounted", 1), fakestore.Sending("unknown", 1)
		miscounted.Rows.Count++
		unknownColumn.Rows.Runs[2] = 9
		return func() {
			w.Queues.Append(events.ID, miscounted, fakestore.Sending("sound", 1), unknownColumn)
			w.workers.Kick(events.ID)
			w.pass(time.Millisecond)
			equal(w, "rows", w.DB.Table(events.ID).Unwritten.Rows, 1)
			equal(w, "dead letters", len(w.DB.DeadLetters(events.ID)), 2)
		}
	})
}

func TestAnOutageIsOutwaitedWithOneObject(t *testing.T) {
	inWorld(t, func(w *world) func() {
		events, end := w.Create("events", `{}`), time.Now().Add(time.Minute)
		w.DB.BeforeSave = func(*tablestate.State) error {
			if time.Now().Before(end) {
				return errOutage
			}
			return nil
		}
		return func() {
			w.queue(events, "a")
			w.pass(59 * time.Second)
			w.want(events, 1)
			w.pass(2 * time.Second)
			w.want(events, 0, "a")
			equal(w, "transaction objects", len(w.Objects.Keys("_weir/")), 1)
		}
	})
}

func TestABatchWhoseAnswerWasLostAppliesOnce(t *testing.T) {
	inWorld(t, func(w *world) func() {
		events := w.Create("events", `{}`)
		w.DB.AfterSave = func(state *tablestate.State) error {
			if state.Changes.Entry != nil {
				return errOutage
			}
			return nil
		}
		return func() {
			w.queue(events, "a", "b")
			w.pass(time.Second)
			w.want(events, 0, "a", "b")
			equal(w, "versions", w.DB.Table(events.ID).Version, 1)
		}
	})
}

func TestTheNextBatchIsWrittenWhileOneCommits(t *testing.T) {
	inWorld(t, func(w *world) func() {
		events := w.Create("events", `{"batching": {"maxCommits": 500}}`)
		w.DB.BeforeSave = func(*tablestate.State) error {
			time.Sleep(100 * time.Millisecond)
			return nil
		}
		for entry := range 2 {
			var commits []txlog.Commit
			for i := range 500 {
				commits = append(commits, fakestore.Adding(fmt.Sprint(entry, "-", i)))
			}
			w.Queues.Append(events.ID, commits...)
		}
		return func() {
			w.pass(50 * time.Millisecond)
			equal(w, "versions so far", w.DB.Table(events.ID).Version, 0)
			equal(w, "objects so far", len(w.Objects.Keys("_weir/")), 2)
			w.pass(time.Second)
			equal(w, "files", w.DB.Table(events.ID).Files, 1000)
			equal(w, "objects", len(w.Objects.Keys("_weir/")), 2)
		}
	})
}

func TestTablesWithShortQueuesShareAnObject(t *testing.T) {
	inWorld(t, func(w *world) func() {
		w.Objects.BeforePut = func(string, []byte) error {
			time.Sleep(10 * time.Millisecond)
			return nil
		}
		var tables []*table.Table
		for i := range 20 {
			tables = append(tables, w.Create(fmt.Sprint("t", i), `{}`))
		}
		return func() {
			for _, t := range tables {
				w.queue(t, "a")
				synctest.Wait()
			}
			w.pass(100 * time.Millisecond)
			for _, t := range tables {
				w.want(t, 0, "a")
			}
			// The first two find the group commits idle, and have objects of their own.
			equal(w, "shared objects", len(w.Objects.Keys(objectkey.Shared)), 1)
			equal(w, "objects", len(w.Objects.Keys("_weir/")), 3)
		}
	})
}
