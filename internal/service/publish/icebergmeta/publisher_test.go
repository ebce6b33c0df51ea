package icebergmeta

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	ice "github.com/apache/iceberg-go"
	"pgregory.net/rapid"

	"github.com/weir/weir/internal/format/iceberg"
	"github.com/weir/weir/internal/model/compaction"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/rules/lifecycle"
	"github.com/weir/weir/internal/rules/tablestate"
	"github.com/weir/weir/internal/service/history"
	"github.com/weir/weir/internal/test/fakestore"
)

// world is one table and its publisher, on fake stores.
type world struct {
	*fakestore.Replica
	t         testing.TB
	id        string
	publisher *Publisher
	files     int
}

func newWorld(t testing.TB) *world {
	w := &world{Replica: fakestore.NewReplica(t), t: t}
	w.id = w.Create("events", `{"schema": [{"name": "n", "type": "long"}], "retention": {"removedFileSeconds": 100}}`).ID
	w.publisher = New(Deps{
		DB: w.DB, Objects: w.Objects, History: &history.Reader{DB: w.DB, Bucket: fakestore.Bucket{Objects: w.Objects}},
		Cache: w.Cache, Clock: w.Clock, Health: w.Health, Metrics: w.Metrics, Log: w.Log,
	})
	return w
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (w *world) commit(change txlog.Change) {
	w.t.Helper()
	commits := []txlog.Commit{txlog.NewCommit(ident.FreshID(), change)}
	written := must(w.Write(w.t.Context(), w.id, w.DB.Table(w.id).MarkRead(time.Now()), commits, 0))
	if receipt := must(w.Commit(w.t.Context(), w.id, written, false))[0]; receipt.Failed() {
		w.t.Fatal(receipt.Error)
	}
}

// adding is a change that adds a new file.
func (w *world) adding() txlog.Change {
	w.files++
	return fakestore.Adding(fmt.Sprint("f", w.files)).Change
}

func (w *world) compact(paths ...string) {
	var job *compaction.Job
	state := must(w.DB.Decide(w.t.Context(), w.id, tablestate.Need{}, func(state *tablestate.State) error {
		var inputs []*datafile.Live
		for _, path := range paths {
			inputs = append(inputs, state.Live[path])
		}
		job = lifecycle.AddJob(state, table.User, inputs)
		lifecycle.Grant(state, job, "worker", "token")
		return nil
	}))
	result := fakestore.Adding(compaction.OutputPrefix(state.Table, job) + "0").Change
	result.Job, result.Add[0].Rows = &compaction.JobRef{ID: job.ID, Token: "token"}, 0
	for _, input := range job.Inputs {
		result.Add[0].Rows += input.Rows
	}
	w.commit(result)
}

func (w *world) publish() *state { return must(w.publisher.catchUp(w.t.Context(), w.id)).state }

// filesOf reads a snapshot's files as a client would.
func (w *world) filesOf(s snapshot) (paths []string) {
	t := w.DB.Table(w.id)
	get := func(url string) io.Reader {
		return bytes.NewReader(must(w.Objects.Get(w.t.Context(), t.Location.Join(strings.TrimPrefix(url, t.Location.String())), math.MaxInt64)))
	}
	for _, manifest := range must(ice.ReadManifestList(get(iceberg.Folder + s.List))) {
		for _, entry := range must(ice.ReadManifest(manifest, get(manifest.FilePath()), true)) {
			paths = append(paths, path.Base(entry.DataFile().FilePath()))
		}
	}
	slices.Sort(paths)
	return paths
}

func operations(s *state) (words []string) {
	for _, snapshot := range s.Snapshots {
		words = append(words, snapshot.Summary["operation"])
	}
	return words
}

func TestTheNewestSnapshotHasTheLiveFiles(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		w := newWorld(t)
		for range rapid.IntRange(1, 20).Draw(r, "steps") {
			live, change := w.DB.Paths(w.id), w.adding()
			move := rapid.IntRange(0, 5).Draw(r, "step")
			switch {
			case move == 0:
				w.publish()
			case move == 1 && len(live) > 1:
				w.compact(live[:2]...)
			case move == 2 && len(live) > 0:
				change.Remove = []string{rapid.SampledFrom(live).Draw(r, "removed")}
				w.commit(change)
			case move == 3:
				change.Base = &txlog.Base{Version: w.DB.Table(w.id).Version, Sink: "sink"}
				w.commit(change)
			default:
				w.commit(change)
			}
		}
		published := w.publish()
		if len(published.Snapshots) == 0 {
			return
		}
		if got, want := w.filesOf(published.newest()), w.DB.Paths(w.id); !slices.Equal(got, want) {
			r.Fatalf("got %q, want %q", got, want)
		}
		if version := published.newest().Through; version != w.DB.Table(w.id).Version {
			r.Fatalf("the newest snapshot is of version %d", version)
		}
	})
}

func TestSnapshotsSayWhatTheirCommitsDid(t *testing.T) {
	w := newWorld(t)
	w.commit(w.adding())
	w.commit(w.adding())
	w.compact("f1", "f2")
	w.commit(w.adding())
	w.commit(txlog.Change{Remove: []string{"f3"}})
	if got := operations(w.publish()); !slices.Equal(got, []string{iceberg.Append, iceberg.Delete, iceberg.Replace}) {
		t.Errorf("got %q", got)
	}
}

func TestASnapshotExpiresWithTheFirstOfItsFiles(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		w.commit(w.adding())
		w.commit(w.adding())
		w.publish()
		w.compact("f1", "f2")
		time.Sleep(50 * time.Second)
		w.commit(w.adding()) // its snapshot comes before that of the compaction
		if got := operations(w.publish()); !slices.Equal(got, []string{iceberg.Append, iceberg.Append, iceberg.Replace}) {
			t.Fatalf("got %q", got)
		}
		time.Sleep(50 * time.Second)
		if got := operations(w.publish()); !slices.Equal(got, []string{iceberg.Replace}) {
			t.Errorf("once the inputs may be gone, got %q", got)
		}
	})
}

func TestLostMetadataIsMadeAgainFromTheLiveFiles(t *testing.T) {
	w := newWorld(t)
	w.commit(w.adding())
	w.commit(w.adding())
	w.publish()
	location := w.DB.Table(w.id).Location
	must(0, w.Objects.Delete(t.Context(), location.Bucket, w.Objects.Keys(location.Key)))
	if got := w.filesOf(w.publish().newest()); !slices.Equal(got, []string{"f1", "f2"}) {
		t.Errorf("got %q", got)
	}
}

func TestTheSweepKeepsOnlyWhatTheMetadataNeeds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		go w.publisher.Run(ctx)
		for range 3 {
			w.commit(w.adding())
			w.publish()
		}
		for range 3 {
			time.Sleep(101 * time.Second)
			must(0, w.publisher.sweepIfDue(ctx, w.id))
		}
		published := w.publish()
		if left := w.Objects.Keys(w.DB.Table(w.id).Location.Key); len(left) != len(published.objects()) || len(w.filesOf(published.newest())) != 3 {
			t.Errorf("%q are left, and %q needed", left, published.objects())
		}
	})
}
