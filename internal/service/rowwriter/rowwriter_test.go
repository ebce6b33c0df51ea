package rowwriter_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/batching/pressure"
	"github.com/weir/weir/batching/transact"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/rules/judge"
	"github.com/weir/weir/internal/rules/tablestate"
	"github.com/weir/weir/internal/service/rowwriter"
	"github.com/weir/weir/internal/support/solo"
	"github.com/weir/weir/internal/test/fakestore"
)

// world is a writer on fake stores, and on the clock of a synctest bubble.
type world struct {
	*fakestore.Replica
	t      *testing.T
	writer *rowwriter.Service
	table  *table.Table
	sent   int
}

func inWorld(t *testing.T, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		r := fakestore.NewReplica(t)
		gauges := pressure.NewGauges(r.Queues, r.Clock)
		w := &world{Replica: r, t: t, writer: rowwriter.New(rowwriter.Deps{
			DB: r.DB, Locks: r.Queues, Bucket: fakestore.Bucket{Objects: r.Objects}, Files: transact.NewFileWriter(r.Operation, r.Objects, r.Health),
			Recent: &r.RecentRows, Gauges: gauges, Solo: solo.NewLock(), Cache: r.Cache, Gate: r.DB, Clock: r.Clock, Health: r.Health, Metrics: r.Metrics, Log: r.Log,
		})}
		r.WriteAllRows = w.writer.WriteAll
		r.Cache.OnUpdate(gauges.TableUpdated)
		r.Cache.OnUpdate(func(u table.Update) { w.writer.TableUpdated(table.Update{Old: u.Old, New: u.New}) })
		w.table = r.Create("events", fakestore.RowTable)
		ctx, stop := context.WithCancel(t.Context())
		var running sync.WaitGroup
		running.Go(func() { w.writer.Run(ctx) })
		defer running.Wait()
		defer stop()
		test(w)
	})
}

func (w *world) commit(commit txlog.Commit) {
	w.t.Helper()
	written, err := w.Write(w.t.Context(), w.table.ID, w.table.MarkRead(time.Now()), []txlog.Commit{commit}, 0)
	if err == nil {
		_, err = w.Commit(w.t.Context(), w.table.ID, written, false)
	}
	if err != nil {
		w.t.Fatal(err)
	}
}

// send commits a row in each of so many partitions, from the first on.
func (w *world) send(first, count int64) {
	w.t.Helper()
	var partitions []int64
	for k := range count {
		partitions = append(partitions, first+k)
	}
	w.sent++
	w.commit(fakestore.Sending(fmt.Sprint(w.sent), partitions...))
}

// after lets time pass, and compares the table's counts then.
func (w *world) after(span time.Duration, files, rows, unwritten int64) {
	w.t.Helper()
	time.Sleep(span)
	synctest.Wait()
	now := w.DB.Table(w.table.ID)
	if now.Files != files || now.Rows != rows || now.Unwritten.Rows != unwritten {
		w.t.Fatalf("%d files with %d rows, and %d unwritten; want %d, %d and %d", now.Files, now.Rows, now.Unwritten.Rows, files, rows, unwritten)
	}
}

func TestRowsWithinAWindowShareTheirFiles(t *testing.T) {
	inWorld(t, func(w *world) {
		w.send(0, 2)
		w.after(150*time.Millisecond, 0, 0, 2)
		w.send(1, 2)
		w.after(51*time.Millisecond, 3, 4, 0)
		if left := w.Objects.Keys(objectkey.RowsObjects(w.table.ID)); left != nil {
			w.t.Errorf("these rows objects are left: %q", left)
		}
	})
}

func TestManyFilesPutOffTheNextWriteButNoReader(t *testing.T) {
	inWorld(t, func(w *world) {
		w.send(0, 250)
		w.after(201*time.Millisecond, 250, 250, 0)
		w.send(0, 250)
		w.after(4*time.Second, 250, 250, 250)
		w.after(7*time.Second, 500, 500, 0)
		w.send(0, 1)
		if _, err := w.writer.AwaitNewest(w.t.Context(), w.table.ID); err != nil {
			w.t.Fatal(err)
		}
		w.after(0, 501, 501, 0)
	})
}

func TestAReaderLearnsWhyRowsCannotBeWritten(t *testing.T) {
	inWorld(t, func(w *world) {
		var down atomic.Bool
		w.Objects.BeforePut = func(key string, _ []byte) error {
			if down.Load() && objectkey.IsRowFile(w.table.ID, key) {
				return fault.Outage("the object store", nil)
			}
			return nil
		}
		down.Store(true)
		w.send(0, 1)
		if _, err := w.writer.AwaitNewest(w.t.Context(), w.table.ID); !fault.Is(err, fault.Unavailable) || !strings.Contains(err.Error(), "object store") {
			w.t.Errorf("a reader got %v", err)
		}
		w.after(3*time.Second, 0, 0, 1)
		if got := w.DB.Table(w.table.ID).LastError(); !strings.HasPrefix(got, "writing rows") {
			w.t.Errorf("the last error is %q", got)
		}
		w.after(10*time.Minute, 0, 0, 1)
		if tries := len(w.Objects.Keys(objectkey.Transactions(w.table.ID))); tries > 50 {
			w.t.Errorf("it has tried %d times", tries)
		}
		down.Store(false)
		w.after(17*time.Second, 1, 1, 0)
		if got := w.DB.Table(w.table.ID).LastError(); got != "" {
			w.t.Errorf("the last error is still %q", got)
		}
	})
}

func TestAWriteWhoseAnswerIsLostIsNotDoneAgain(t *testing.T) {
	inWorld(t, func(w *world) {
		w.DB.AfterSave = func(s *tablestate.State) error {
			if s.Changes.Write != nil {
				return fault.Outage("Postgres", nil)
			}
			return nil
		}
		w.send(0, 3)
		w.after(5*time.Second, 3, 3, 0)
		if files := w.Objects.Keys(w.table.Location.Key); len(files) != 3 {
			w.t.Errorf("it has stored %q", files)
		}
	})
}

func TestARemovalGetsItsTurnWhileRowsKeepComing(t *testing.T) {
	inWorld(t, func(w *world) {
		w.Objects.BeforePut = func(key string, _ []byte) error {
			if objectkey.IsRowFile(w.table.ID, key) {
				time.Sleep(2 * judge.RowsPause)
			}
			return nil
		}
		var removed atomic.Bool
		var sender sync.WaitGroup
		sender.Go(func() {
			for !removed.Load() {
				w.send(1, 1)
				time.Sleep(10 * time.Millisecond)
			}
		})
		time.Sleep(50 * time.Millisecond)
		w.commit(txlog.NewCommit("removal", txlog.Change{RemovePartitions: []datafile.Partition{{"k": new("1")}}}))
		removed.Store(true)
		sender.Wait()
		// Only the row that the pause has held back comes after the removal.
		w.after(time.Minute, 1, 1, 0)
	})
}
