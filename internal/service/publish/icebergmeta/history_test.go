package icebergmeta

import (
	"context"
	"path"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	icetable "github.com/apache/iceberg-go/table"

	"github.com/weir/weir/internal/format/iceberg"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/rules/tablestate"
)

// load reads the metadata as a client would.
func (w *world) load() icetable.Metadata {
	published := must(w.publisher.catchUp(w.t.Context(), w.id))
	return must(icetable.ParseMetadataBytes(must(w.publisher.WithHistory(w.t.Context(), w.DB.Table(w.id), published)).Metadata))
}

func (w *world) commitAsClient(change txlog.Change, base txlog.Base) {
	base.Version = w.DB.Table(w.id).Version
	change.Base = &base
	w.commit(change)
}

func (w *world) keepFor(seconds table.Seconds) {
	must(w.DB.Decide(w.t.Context(), w.id, tablestate.Need{}, func(state *tablestate.State) error {
		state.Retention.RemovedFileSeconds = seconds
		return nil
	}))
}

func TestAClientsCommitIsOneSnapshotOfItsOwn(t *testing.T) {
	w := newWorld(t)
	w.commit(w.adding())
	w.commitAsClient(w.adding(), txlog.Base{SnapshotID: 77, Operation: iceberg.Append, Summary: map[string]string{"app-id": "a"}})
	rewrite := w.adding()
	rewrite.Remove = []string{"f1"}
	w.commitAsClient(rewrite, txlog.Base{SnapshotID: 78, Operation: iceberg.Replace})
	// This one loses rows, and reuses an id.
	rewrite = w.adding()
	rewrite.Remove = []string{"f2", "f3"}
	w.commitAsClient(rewrite, txlog.Base{SnapshotID: 78, Operation: iceberg.Replace})

	published := w.publish()
	if got := operations(published); !slices.Equal(got, []string{iceberg.Append, iceberg.Append, iceberg.Replace, iceberg.Overwrite}) {
		t.Fatalf("got %q", got)
	}
	s := published.Snapshots
	if s[1].ID != 77 || s[1].Summary["app-id"] != "a" || s[2].ID != 78 || s[2].Parent != 77 || s[3].ID == 78 {
		t.Errorf("got %+v", s)
	}
	for i := range s {
		if s[i].Through != int64(i+1) {
			t.Errorf("snapshot %d has the table through version %d", i, s[i].Through)
		}
	}
}

func TestTravelInTimeIsRightToTheMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		w.keepFor(86400)
		w.publish()
		var times []time.Time
		for range 40 {
			time.Sleep(7 * time.Second)
			w.commit(w.adding())
			times = append(times, time.Now())
		}
		time.Sleep(time.Hour)
		metadata := w.load()
		if got, want := metadata.LastUpdatedMillis(), times[len(times)-1].UnixMilli(); got != want {
			t.Errorf("last updated at %d, want %d", got, want)
		}
		var before int
		for _, s := range w.publish().Snapshots {
			files := len(w.filesOf(s))
			if !s.At.Equal(times[files-1]) || s.At.Sub(times[before]) >= time.Minute {
				t.Errorf("the snapshot of files %d to %d has the time %v", before+1, files, s.At)
			}
			before = files
		}
	})
}

func TestManyVersionsWithoutALoadStayAppends(t *testing.T) {
	w := newWorld(t)
	w.commit(w.adding())
	w.publish()
	for range maxFirstLag + 100 {
		w.commit(w.adding())
	}
	snapshots := w.publish().Snapshots
	for i, s := range snapshots[1:] {
		if s.Summary["operation"] != iceberg.Append || s.Parent != snapshots[i].ID {
			t.Errorf("got %+v after %d", s, snapshots[i].ID)
		}
	}
}

func TestALogThatCannotBeReadBreaksTheChain(t *testing.T) {
	w := newWorld(t)
	w.commitAsClient(w.adding(), txlog.Base{Sink: "s", Summary: map[string]string{"progress": "1"}})
	w.publish()
	w.commit(w.adding())
	must(0, w.Objects.Delete(t.Context(), w.DB.Table(w.id).Location.Bucket, w.Objects.Keys("_weir/")))
	s := w.publish().Snapshots
	if len(s) != 3 || s[1].Parent != 0 || len(w.filesOf(s[1])) != 2 {
		t.Fatalf("got %+v", s)
	}
	if s[2].Parent != s[1].ID || s[2].Summary["progress"] != "1" {
		t.Errorf("the sink's summary is not among the new ancestors: %+v", s[2])
	}
}

func TestOlderSnapshotsStayReadableUntilTheyExpire(t *testing.T) {
	const commits = 3*snapshotsPerArchive + 20
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		w.keepFor(1000)
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		go w.publisher.Run(ctx)
		w.publish()
		sweep := func() {
			time.Sleep(time.Second)
			pass := must(w.publisher.open(ctx, w.id))
			pass.Mark = mark{At: time.Now()}
			must(0, pass.sweep(ctx))
		}
		w.commitAsClient(w.adding(), txlog.Base{SnapshotID: 1, Sink: "s", Summary: map[string]string{"progress": "1"}})
		for id := range int64(commits - 1) {
			time.Sleep(time.Second)
			w.commitAsClient(w.adding(), txlog.Base{SnapshotID: id + 2})
		}
		snapshots := w.load().Snapshots()
		sweep()
		if len(snapshots) != commits || len(w.publish().Snapshots) >= 2*snapshotsPerArchive {
			t.Fatalf("%d snapshots are loaded, and %d recent", len(snapshots), len(w.publish().Snapshots))
		}
		for i := 0; i < commits; i += 33 {
			list := iceberg.Snapshot{List: path.Base(snapshots[i].ManifestList)}
			if files := len(w.filesOf(snapshot{Snapshot: list})); snapshots[i].SnapshotID != int64(i+1) || files != i+1 {
				t.Errorf("snapshot %d has the id %d and %d files", i, snapshots[i].SnapshotID, files)
			}
		}

		w.keepFor(commits - 50)
		snapshots = w.load().Snapshots()
		if last := snapshots[len(snapshots)-1]; snapshots[0].SnapshotID != snapshotsPerArchive+1 || last.Summary.Properties["progress"] != "1" {
			t.Errorf("once the first archive has expired, the snapshots go from %v to %v", snapshots[0], last)
		}
		time.Sleep(commits * time.Second)
		w.publish()
		sweep()
		if left, needed := w.Objects.Keys(w.DB.Table(w.id).Location.Key), w.publish().objects(); len(left) > len(needed) {
			t.Errorf("%d objects are left, and %d needed", len(left), len(needed))
		}
	})
}
