package deltalog_test

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/weir/weir/internal/format/delta"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/server"
	"github.com/weir/weir/internal/service/publish"
	"github.com/weir/weir/internal/support/loop"
	"github.com/weir/weir/internal/test/weirtest"
)

const (
	name     = "events"
	idSchema = `"verifyFiles": false, "schema": [{"name": "id", "type": "long"}]`
)

var errStopped = errors.New("stopped by the test")

func TestMain(m *testing.M) { weirtest.MainOfWaiters(m) }

// world is a table on a server that leaves publishing to the test.
type world struct {
	*weirtest.Replica
	t         testing.TB
	env       *weirtest.Env
	id        string
	folder    objectkey.Location
	publisher *publish.Publisher
	commits   int
}

func newWorld(t testing.TB, settings string) *world {
	env := weirtest.New(t)
	w := &world{t: t, env: env, Replica: env.Start(func(c *server.Config) { c.Hook = stopAt(publish.Started, 0) })}
	w.Create(name, "{"+settings+"}")
	created := env.Table(name)
	w.id, w.folder, w.publisher = created.ID, created.Location.Join(delta.Folder), w.newPublisher(nil)
	return w
}

// stopAt lets a change pass so many times.
func stopAt(change string, passes int) loop.Hook {
	return func(reached string) error {
		if reached != change {
			return nil
		}
		if passes == 0 {
			return errStopped
		}
		passes--
		return nil
	}
}

// newPublisher makes one as another replica would.
func (w *world) newPublisher(hook loop.Hook) *publish.Publisher {
	return w.env.Services(hook).Delta
}

func (w *world) publish() {
	w.t.Helper()
	for again := true; again; {
		var err error
		again, err = w.publisher.Publish(w.t.Context(), w.id)
		weirtest.Must(w.t, err)
	}
}

// advance makes so many Delta versions of one new file each.
func (w *world) advance(versions int) {
	w.t.Helper()
	for range versions {
		w.add(1)
		w.publish()
	}
}

func (w *world) add(files int) {
	w.commits++
	w.Add(name, fmt.Sprintf("f%d-", w.commits), files)
}

func (w *world) endHold() { w.env.Exec(`UPDATE publications SET held_until = now()`) }

// ageCheckpoints puts all checkpoints beyond any retention.
func (w *world) ageCheckpoints() {
	w.env.Exec(`UPDATE publications SET state = regexp_replace(state::text, '"at":"\d{4}([^"]*","actions")', '"at":"2000\1', 'g')::json`)
}

func (w *world) names() (names []string) {
	for _, key := range w.env.Keys(w.folder) {
		names = append(names, strings.TrimPrefix(key, w.folder.Key))
	}
	return names
}

func (w *world) objects() map[string]string {
	objects := map[string]string{}
	for _, name := range w.names() {
		objects[name] = string(w.env.Get(w.folder.Join(name)))
	}
	return objects
}

func (w *world) hint() int64 {
	var hint struct {
		Version int64 `json:"version"`
	}
	weirtest.Must(w.t, json.Unmarshal(w.env.Get(w.folder.Join("_last_checkpoint")), &hint))
	return hint.Version
}

func versionName(version int) string { return fmt.Sprintf("%020d.json", version) }

type fileAction struct {
	Path       string `json:"path"`
	DataChange bool   `json:"dataChange"`
}

// replay reads an untrimmed Delta log strictly, and returns the paths that each version shows.
func (w *world) replay() (versions [][]string) {
	w.t.Helper()
	live := map[string]bool{}
	for _, name := range w.names() {
		if !strings.HasSuffix(name, ".json") {
			continue
		}
		weirtest.Equal(w.t, "the next version", name, versionName(len(versions)))
		touched, kinds := map[string]bool{}, map[bool]bool{}
		for line := range bytes.Lines(w.env.Get(w.folder.Join(name))) {
			var action map[string]fileAction
			weirtest.Must(w.t, json.Unmarshal(line, &action))
			for kind, file := range action {
				if kind != "add" && kind != "remove" {
					continue
				}
				path, err := url.PathUnescape(file.Path)
				weirtest.Must(w.t, err)
				if kinds[file.DataChange] = true; touched[path] || live[path] == (kind == "add") || len(kinds) > 1 {
					w.t.Fatalf("%s cannot hold %s", name, line)
				}
				if touched[path], live[path] = true, true; kind == "remove" {
					delete(live, path)
				}
			}
		}
		versions = append(versions, slices.Sorted(maps.Keys(live)))
	}
	return versions
}

// checkCaughtUp wants the newest Delta version to show the live files.
func (w *world) checkCaughtUp() [][]string {
	w.t.Helper()
	versions := w.replay()
	if got, want := versions[len(versions)-1], weirtest.Paths(w.List(name)); !slices.Equal(got, want) {
		w.t.Fatalf("the Delta log shows %d files, and the table has %d", len(got), len(want))
	}
	weirtest.Equal(w.t, "unpublished versions", w.env.Table(name).Unpublished(), 0)
	weirtest.Equal(w.t, "unmarked log entries", w.env.Count(`SELECT count(*) FROM log WHERE published_at IS NULL`), 0)
	return versions
}
