package icebergmeta

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/weir/weir/internal/format/iceberg"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/rules/retention"
	"github.com/weir/weir/internal/rules/tablestate"
)

func (w *world) tagFor(snapshotID int64) table.Tag {
	return must(w.publisher.TagFor(w.t.Context(), w.DB.Table(w.id), &Published{state: w.publish()}, snapshotID))
}

func (w *world) setTag(name string, tag table.Tag) {
	tag.Name = name
	must(w.DB.Decide(w.t.Context(), w.id, tablestate.Need{}, func(s *tablestate.State) error { return retention.SetTags(s, []table.Tag{tag}) }))
}

// Snapshots are not in the order of the log, so one may have the files of no single version.
func TestATagsVersionsHaveAllFilesOfItsSnapshot(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		w := newWorld(t)
		versions := [][]string{nil}
		for range rapid.IntRange(1, 12).Draw(r, "steps") {
			live, change := w.DB.Paths(w.id), w.adding()
			switch move := rapid.IntRange(0, 4).Draw(r, "step"); {
			case move == 0 && len(live) > 1:
				w.compact(live[:2]...)
			case move == 1 && len(live) > 0:
				change.Remove = live[:1]
				w.commit(change)
			case move == 2:
				w.commitAsClient(change, txlog.Base{})
			default:
				w.commit(change)
			}
			versions = append(versions, w.DB.Paths(w.id))
			if rapid.IntRange(0, 3).Draw(r, "load") == 0 {
				w.publish()
			}
		}
		for _, s := range w.publish().Snapshots {
			tag := w.tagFor(s.ID)
			kept := slices.Concat(versions[tag.First : tag.Last+1]...)
			if tag.Version < tag.First || tag.Version > tag.Last || slices.ContainsFunc(w.filesOf(s), func(path string) bool { return !slices.Contains(kept, path) }) {
				r.Fatalf("%+v keeps %q, and its snapshot has %q", tag, kept, w.filesOf(s))
			}
		}
	})
}

func TestATaggedSnapshotOutlivesItsArchive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		w.keepFor(1000)
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		go w.publisher.Run(ctx)
		const commits = 2*snapshotsPerArchive + 10
		for id := range int64(commits) {
			w.commitAsClient(w.adding(), txlog.Base{SnapshotID: id + 1})
		}
		w.setTag("early", w.tagFor(3))
		if metadata := w.load(); len(metadata.Snapshots()) != commits || metadata.SnapshotByName("early").SnapshotID != 3 {
			t.Fatalf("got %d snapshots", len(metadata.Snapshots()))
		}
		sweep := func() {
			for range 3 {
				time.Sleep(1001 * time.Second)
				must(0, w.publisher.sweepIfDue(ctx, w.id))
			}
		}
		sweep()
		if got := w.filesOf(w.publish().Tagged[0]); len(w.load().Snapshots()) != 2 || !slices.Equal(got, []string{"f1", "f2", "f3"}) {
			t.Errorf("the tag has %q, among %d snapshots", got, len(w.load().Snapshots()))
		}
		w.setTag("early", table.Tag{})
		sweep()
		if left, needed := w.Objects.Keys(w.DB.Table(w.id).Location.Key), w.publish().objects(); len(left) > len(needed) || len(w.load().Snapshots()) != 1 {
			t.Errorf("without the tag, %d objects are left and %d needed", len(left), len(needed))
		}
	})
}

func TestTheCopyOfATaggedSnapshotLearnsOfItsSuccessor(t *testing.T) {
	w := newWorld(t)
	w.commitAsClient(w.adding(), txlog.Base{SnapshotID: 1})
	first := w.tagFor(1)
	w.setTag("first", first)
	w.publish()
	for range 2 * snapshotsPerArchive {
		w.commitAsClient(w.adding(), txlog.Base{})
	}
	if later := w.tagFor(1); later != first {
		t.Errorf("got %+v, want %+v", later, first)
	}
}

func TestASinksMarkSurvivesTheLossOfItsArchive(t *testing.T) {
	w := newWorld(t)
	go w.publisher.Run(t.Context())
	w.commitAsClient(w.adding(), txlog.Base{Sink: "s", Summary: map[string]string{"progress": "1"}})
	for range 2 * snapshotsPerArchive {
		w.commitAsClient(w.adding(), txlog.Base{})
	}
	lost := w.DB.Table(w.id).Location.Join(iceberg.Folder + w.publish().Archives[0].Name)
	must(0, w.Objects.Delete(t.Context(), lost.Bucket, []string{lost.Key}))
	if summary := w.load().CurrentSnapshot().Summary.Properties; summary["progress"] != "1" {
		t.Errorf("the newest snapshot has %q", summary)
	}
}
