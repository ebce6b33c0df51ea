package transact_test

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/batching/transact"
	"github.com/weir/weir/internal/format/batch"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/rules/retention"
	"github.com/weir/weir/internal/rules/tablestate"
	"github.com/weir/weir/internal/test/fakestore"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func statuses(receipts []txlog.Receipt) (words string) {
	for _, receipt := range receipts {
		words += string(receipt.Status) + " "
	}
	return strings.TrimSpace(words)
}

func draft(id, path string) txlog.Draft {
	return txlog.Draft{ID: id, Change: fakestore.Adding(path).Change}
}

func TestARepeatOfATransactionGetsItsFirstAnswer(t *testing.T) {
	r := fakestore.NewReplica(t)
	events := r.Create("events", `{}`)
	drafts := func() []txlog.Draft { return []txlog.Draft{draft("a", "a"), draft("bad", "../b"), draft("clash", "a")} }
	first := must(r.Transact(t.Context(), events, "import", drafts()))
	if got := statuses(first.Results); got != "committed refused rejected" || first.Version != 1 {
		t.Fatalf("got %s in version %d", got, first.Version)
	}
	if again := must(r.Transact(t.Context(), events, "import", drafts())); !reflect.DeepEqual(again, first) || len(r.Objects.Keys("")) != 1 {
		t.Errorf("the repeat got %+v, and left %q", again, r.Objects.Keys(""))
	}
	if _, err := r.Transact(t.Context(), events, "import", drafts()[:1]); !fault.Is(err, fault.IDReused) {
		t.Errorf("another body under the id got %v", err)
	}
}

func TestAClientsObjectIsCopied(t *testing.T) {
	r := fakestore.NewReplica(t)
	events := r.Create("events", `{}`)
	key := objectkey.Transactions(events.ID) + "mine.json"
	must(0, r.Bucket.Put(t.Context(), key, []byte(`{"formatVersion": 1, "commits": [{"add": [{"path": "a", "size": 1, "rows": 1}]}]}`)))
	must(r.TransactObject(t.Context(), events, "import", key))
	if entry := must(r.DB.Log(t.Context(), events.ID, 0, 1, 1))[0]; entry.Object == key || entry.ID != "import" {
		t.Errorf("the log has %+v", entry)
	}
}

func TestABatchFromBeforeTheFenceIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := fakestore.NewReplica(t)
		events := r.Create("events", `{}`)
		write := func() transact.Written {
			return must(r.Write(t.Context(), events.ID, events.MarkRead(time.Now()), []txlog.Commit{fakestore.Adding("a")}, 0))
		}
		stalled := write()
		time.Sleep(time.Second)
		must(r.DB.Decide(t.Context(), events.ID, tablestate.Need{}, func(state *tablestate.State) error { return retention.RaiseFence(state, time.Now()) }))
		if _, err := r.Commit(t.Context(), events.ID, stalled, false); !errors.Is(err, retention.ErrFenced) {
			t.Fatalf("got %v", err)
		}
		if got := statuses(must(r.Commit(t.Context(), events.ID, write(), false))); got != "committed" {
			t.Errorf("written again, it is %s", got)
		}
	})
}

func TestAVersionPointsOnlyToTheRowsOfCommitsThatApply(t *testing.T) {
	r := fakestore.NewReplica(t)
	events := r.Create("events", fakestore.RowTable)
	rows := func(id string, from int64) txlog.Commit {
		commit := fakestore.Sending(id, 7)
		return txlog.RowsCommit(id, commit.Digest, txlog.Change{Offsets: []txlog.OffsetMove{{Source: "feed", From: from, To: from + 1}}}, *commit.Rows)
	}
	commits := []txlog.Commit{rows("winner", 0), rows("loser", 0), rows("next", 1)}
	written := must(r.Write(t.Context(), events.ID, events.MarkRead(time.Now()), commits, 0))
	receipts := must(r.Commit(t.Context(), events.ID, written, false))
	if got, now := statuses(receipts), r.DB.Table(events.ID); got != "committed rejected committed" || now.Files != 0 || now.Unwritten.Rows != 2 {
		t.Fatalf("got %s, and %+v", got, now.Head)
	}
	entry := must(r.DB.Log(t.Context(), events.ID, 0, 1, 1))[0]
	object := must(r.Bucket.Get(t.Context(), entry.Outcomes.Rows.Object, 0))
	if applied := must(batch.ReplayRows(&entry, object)); len(applied) != 2 || applied[1].Position != 2 {
		t.Errorf("the rows object gives %v", applied)
	}
	for i := range object {
		damaged := slices.Clone(object)
		damaged[i] ^= 1
		for _, data := range [][]byte{damaged, object[:i]} {
			if _, err := batch.ReplayRows(&entry, data); !errors.Is(err, batch.ErrDamagedRows) {
				t.Errorf("damage at byte %d gives %v", i, err)
			}
		}
	}
}

func TestARehearsalLeavesNothingBehind(t *testing.T) {
	r := fakestore.NewReplica(t)
	events := r.Create("events", `{}`)
	must(0, r.Rehearse(t.Context(), events, fakestore.Adding("a")))
	r.DB.BeforeSave = func(*tablestate.State) error { return fault.ErrPoison }
	if err := r.Rehearse(t.Context(), events, fakestore.Adding("a")); !errors.Is(err, fault.ErrPoison) {
		t.Errorf("got %v", err)
	}
	if r.DB.Table(events.ID).Revision != events.Revision || r.Objects.Keys("") != nil {
		t.Errorf("it left %+v and %q", r.DB.Table(events.ID).Head, r.Objects.Keys(""))
	}
}

func TestAFailureOfPlanningUndoesTheBatch(t *testing.T) {
	r := fakestore.NewReplica(t)
	events := r.Create("events", `{}`)
	r.Plan = func(context.Context, transact.Tx) error { return errors.ErrUnsupported }
	written := must(r.Write(t.Context(), events.ID, events.MarkRead(time.Now()), []txlog.Commit{fakestore.Adding("a")}, 0))
	if _, err := r.Commit(t.Context(), events.ID, written, true); err == nil || r.DB.Table(events.ID).Version != 0 {
		t.Fatalf("got %v at version %d", err, r.DB.Table(events.ID).Version)
	}
	if got := statuses(must(r.Commit(t.Context(), events.ID, written, false))); got != "committed" {
		t.Errorf("without planning, it is %s", got)
	}
}
