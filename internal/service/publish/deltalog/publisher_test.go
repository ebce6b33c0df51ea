package deltalog_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/format/delta"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/service/publish"
	"github.com/weir/weir/internal/service/publish/deltalog"
	"github.com/weir/weir/internal/test/deltatest"
	"github.com/weir/weir/internal/test/weirtest"
)

const (
	noCompaction = idSchema + `, "compaction": {"enabled": false}`
	twoColumns   = `{"schema": [{"name": "id", "type": "long"}, {"name": "more", "type": "string"}]}`
)

// opened is what delta-rs makes of the log alone.
func (w *world) opened() (version, files int) {
	const source = "def opened(url):\n  table = open_table(url)\n  return [table.version(), len(table.file_uris())]"
	got := deltatest.Call[[2]int](w.env, source, "opened", deltatest.URL(w.env, name))
	return got[0], got[1]
}

func TestAnotherReplicaFinishesAStoppedPass(t *testing.T) {
	t.Parallel()
	stops := []struct {
		change string
		passes int
	}{
		{publish.Recorded, 0}, {deltalog.VersionWritten, 0}, {deltalog.VersionWritten, 1}, {deltalog.VersionWritten, 2},
		{publish.Published, 0}, {deltalog.CheckpointWritten, 0}, {deltalog.HintWritten, 0},
	}
	for _, stop := range stops {
		t.Run(fmt.Sprint(stop.change, stop.passes), func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, idSchema)
			w.publish()
			w.Patch(name, twoColumns)
			w.add(12)
			w.Complete(w.Lease()).Want(http.StatusOK)
			w.env.Exec(`UPDATE publications SET state = jsonb_set(state::jsonb, '{tail}', '{"actions": 1000000}')::json`) // a checkpoint is due

			w.endHold()
			_, err := w.newPublisher(stopAt(stop.change, stop.passes)).Publish(t.Context(), w.id)
			weirtest.Equal(t, "the pass stopped", errors.Is(err, errStopped), true)
			written := w.objects()
			w.replay()

			// Neither a new commit nor a new column may get into the recorded step.
			if stop.change == publish.Recorded || stop.change == deltalog.VersionWritten {
				weirtest.Equal(t, "published version", w.env.Table(name).Cursors["delta"], 0)
				w.add(1)
				w.Patch(name, strings.Replace(twoColumns, "]", `, {"name": "last", "type": "date"}]`, 1))
			}
			w.endHold()
			w.publish()
			var counts []int
			for _, paths := range w.checkCaughtUp()[:4] {
				counts = append(counts, len(paths))
			}
			weirtest.Equal(t, "files by version", counts, []int{0, 0, 12, 1})
			weirtest.Equal(t, "the hint", w.hint(), 3)
			now := w.objects()
			for name, content := range written {
				weirtest.Equal(t, name, now[name], content)
			}
		})
	}
}

func TestAStalledReplicaUndoesItsLatePuts(t *testing.T) {
	t.Parallel()
	for _, change := range []string{publish.Recorded, deltalog.CheckpointWritten} {
		t.Run(change, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, noCompaction)
			w.advance(19)
			w.add(1)
			w.endHold()
			var kept []string
			overtake := sync.OnceFunc(func() {
				w.endHold()
				w.publish()
				w.advance(21)
				w.ageCheckpoints()
				w.publish()
				kept = w.names()
			})
			stalled := w.newPublisher(func(reached string) error {
				if reached == change {
					overtake()
				}
				return nil
			})
			_, err := stalled.Publish(t.Context(), w.id)
			weirtest.Must(t, err)
			weirtest.Equal(t, "published version", w.env.Table(name).Cursors["delta"], 41)
			_, err = stalled.Publish(t.Context(), w.id)
			weirtest.Must(t, err)
			weirtest.Equal(t, "objects", w.names(), kept)
			weirtest.Equal(t, "the hint", w.hint(), 40)
		})
	}
}

func TestLatePutsMisleadNoReader(t *testing.T) {
	t.Parallel()
	w := newWorld(t, noCompaction)
	w.advance(21)
	old := w.objects()
	w.advance(20)
	w.ageCheckpoints()
	w.publish()
	for _, late := range []string{versionName(21), "_last_checkpoint", fmt.Sprintf("%020d.checkpoint.parquet", 20), versionName(0)} {
		w.env.Put(w.folder.Join(late), []byte(old[late]))
		version, files := w.opened()
		weirtest.Equal(t, "after "+late, [2]int{version, files}, [2]int{41, 41})
	}
}

func TestAnOldHintIsMended(t *testing.T) {
	t.Parallel()
	w := newWorld(t, noCompaction)
	w.advance(21)
	old := w.objects()[delta.HintName]
	w.advance(20)
	w.ageCheckpoints()
	w.publish()
	w.env.Put(w.folder.Join(delta.HintName), []byte(old))
	weirtest.Equal(t, "the hint", w.hint(), 20)
	weirtest.Eventually(t, "the hint names a checkpoint that is there", func() bool {
		w.publish()
		return w.hint() == 40
	})
}

func TestAppendsAndRemovalsGetVersionsApart(t *testing.T) {
	t.Parallel()
	for rules, want := range map[string][]int{"2": {0, 2, 3, 2, 3}, "1": {0, 2, 3}} {
		w := newWorld(t, noCompaction)
		w.Add(name, "old", 2)
		w.publish()
		w.add(1)
		w.Commit(name, api.Commit{Remove: weirtest.Paths(w.List(name))[1:2]})
		w.add(1)
		w.endHold()
		_, err := w.newPublisher(stopAt(publish.Recorded, 0)).Publish(t.Context(), w.id)
		weirtest.Equal(t, "the pass stopped", errors.Is(err, errStopped), true)
		// A step that began under older rules must come out as it would have then.
		w.env.Exec(`UPDATE publications SET state = jsonb_set(state::jsonb, '{pending,rules}', $1::text::jsonb)::json`, rules)
		w.endHold()
		w.publish()
		var counts []int
		for _, paths := range w.checkCaughtUp() {
			counts = append(counts, len(paths))
		}
		weirtest.Equal(t, "files by version", counts, want)
	}
}

func TestRacingReplicasNeverShowHalfACommit(t *testing.T) {
	t.Parallel()
	w := newWorld(t, noCompaction)
	var stops []func()
	for range 2 {
		publisher := w.newPublisher(nil)
		stops = append(stops, w.env.Background(func(ctx context.Context) error {
			for ctx.Err() == nil {
				if _, err := publisher.Publish(ctx, w.id); err != nil && ctx.Err() == nil {
					return err
				}
			}
			return nil
		}))
	}
	var previous []string
	for i := range 40 {
		files := weirtest.Files(fmt.Sprintf("c%02d-", i), 3)
		w.Commit(name, api.Commit{Add: files, Remove: previous})
		previous = weirtest.Paths(files)
		w.endHold()
	}
	deltatest.Await(w.env, name)
	for _, stop := range stops {
		stop()
	}
	for version, paths := range w.checkCaughtUp()[1:] {
		if len(paths) != 3 || paths[0][:3] != paths[2][:3] {
			t.Errorf("version %d shows %q", version+1, paths)
		}
	}
}

func TestAHeldTableIsLeftAlone(t *testing.T) {
	t.Parallel()
	w := newWorld(t, idSchema)
	w.publish()
	w.add(1)
	w.env.Exec(`UPDATE publications SET held_until = now() + '1 hour'`)
	_, err := w.newPublisher(nil).Publish(t.Context(), w.id)
	weirtest.Must(t, err)
	weirtest.Equal(t, "objects", w.names(), []string{versionName(0)})
}

func TestANewerFormatIsLeftAlone(t *testing.T) {
	t.Parallel()
	w := newWorld(t, idSchema)
	w.publish()
	w.add(1)
	w.env.Exec(`UPDATE publications SET state = '{"formatVersion": 1000}'`)
	_, err := w.publisher.Publish(t.Context(), w.id)
	weirtest.Equal(t, "refused as newer", errors.Is(err, fault.ErrNewerFormat), true)
}

func TestLargeCommitsTakeSeveralTicks(t *testing.T) {
	t.Parallel()
	const commits, files = 3, 8000
	w := newWorld(t, noCompaction)
	for i := range commits {
		w.Add(name, fmt.Sprint(strings.Repeat("p", 240), i), files)
	}
	again, err := w.publisher.Publish(t.Context(), w.id)
	weirtest.Must(t, err)
	weirtest.Equal(t, "cut short", again, true)
	weirtest.Equal(t, "published version", w.env.Table(name).Cursors["delta"], 2)
	w.publish()
	w.checkCaughtUp()

	// A checkpoint of several row groups.
	w.env.Exec(`UPDATE publications SET state = jsonb_set(state::jsonb, '{tail,actions}', '1000000')::json`)
	w.publish()
	weirtest.Equal(t, "the hint", w.hint(), 2)
	_, published := w.opened()
	weirtest.Equal(t, "files", published, commits*files)
}

func TestTrimmingKeepsWhatRetentionCovers(t *testing.T) {
	t.Parallel()
	w := newWorld(t, noCompaction)
	w.env.Put(w.folder.Join("0-notes.txt"), []byte("not Weir's"))
	w.advance(25)
	weirtest.Equal(t, "versions", len(w.replay()), 26)
	w.ageCheckpoints()
	w.endHold()
	_, err := w.newPublisher(stopAt(deltalog.Trimmed, 0)).Publish(t.Context(), w.id)
	weirtest.Equal(t, "the pass stopped", errors.Is(err, errStopped), true)
	w.endHold()
	w.advance(20)
	weirtest.Equal(t, "oldest objects", w.names()[:3], []string{"0-notes.txt", fmt.Sprintf("%020d.checkpoint.parquet", 20), versionName(20)})
	weirtest.Equal(t, "the hint", w.hint(), 40)
	version, files := w.opened()
	weirtest.Equal(t, "version and files", [2]int{version, files}, [2]int{45, 45})
}

func TestAnIdleTableFollowsItsSettings(t *testing.T) {
	t.Parallel()
	env := weirtest.New(t)
	server := env.Start()
	env.Start()
	server.Create("opaque", "{}")
	server.Add("opaque", "f", 1)
	server.Create(name, "{"+idSchema+"}")
	folder := env.Table(name).Location.Join(delta.Folder)
	deltatest.Await(env, name)
	server.Patch(name, twoColumns)
	deltatest.Await(env, name)
	weirtest.Equal(t, "objects", env.Keys(folder), []string{folder.Key + versionName(0), folder.Key + versionName(1)})

	server.Patch(name, `{"retention": {"logSeconds": 1}}`)
	weirtest.Eventually(t, "version 0 is trimmed", func() bool { return !slices.Contains(env.Keys(folder), folder.Key+versionName(0)) })
	weirtest.Equal(t, "Delta logs", env.Count(`SELECT count(*) FROM publications`), 1)

	server.Do("DELETE /tables/"+name, "").Want(http.StatusNoContent)
	env.Exec(`DELETE FROM tables WHERE name = $1`, name)
	weirtest.Equal(t, "Delta logs", env.Count(`SELECT count(*) FROM publications`), 0)
	weirtest.Equal(t, "objects left", len(env.Keys(folder)), 3)
}
