package faults

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/format/parquet/sample"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/test/weirtest"
)

// drainPatience is generous, for a machine that is busy with other tests.
const drainPatience = time.Minute

// evidence is one version of a table as any user can see it: over HTTP, and in the bucket.
type evidence struct {
	table   api.Table
	log     []api.LogEntry
	listing []api.File
	offsets []api.Offset
	// keys are all the bucket's, and prefix is the table's.
	keys   map[string]bool
	prefix string
	// contents has the live files that could be read.
	contents map[string]content
	// delta has the versions of the Delta log that are not yet trimmed, from firstDelta on.
	delta      [][]deltaAction
	firstDelta int
}

type deltaAction struct{ Add, Remove *struct{ Path string } }

// drain waits until a table has nothing left to do, and returns the evidence on it.
func drain(env *weirtest.Env, c *weirtest.Client, name string) *evidence {
	env.T.Helper()
	for deadline := time.Now().Add(drainPatience); ; time.Sleep(200 * time.Millisecond) {
		now := c.Table(name)
		left := unfinished(c, now)
		if left == "" {
			e := gather(env, c, now)
			if kept := e.keptRemovals(); c.Table(name).Version != now.Version {
				left = "it keeps changing"
			} else if len(kept) > 0 {
				left = fmt.Sprintf("clean-up has left %d removed files, such as %s", len(kept), kept[0])
			} else {
				return e
			}
		}
		if time.Now().After(deadline) {
			env.T.Fatalf("the table %s does not drain: %s", name, left)
		}
	}
}

func unfinished(c *weirtest.Client, t api.Table) string {
	switch {
	case t.LastError != "":
		return t.LastError
	case t.Queued > 0:
		return fmt.Sprint(t.Queued, " commits are queued")
	case t.PublishedVersion != t.Version:
		return fmt.Sprint("version ", t.PublishedVersion, " of ", t.Version, " is published")
	case t.Admission != "open":
		return "admission is " + t.Admission
	}
	for _, state := range []string{"queued", "leased", "parked"} {
		if jobs := c.Jobs(t.Name, state); len(jobs) > 0 {
			return fmt.Sprintf("a job is %s: %+v", state, jobs[0].Attempts)
		}
	}
	return ""
}

// awaitIdle waits until a table has no work left, and else says which.
func awaitIdle(t testing.TB, c *weirtest.Client, name string) {
	t.Helper()
	var left string
	defer func() {
		if left != "" {
			t.Log(name, "is not idle:", left)
		}
	}()
	weirtest.Eventually(t, name+" is idle", func() bool {
		left = unfinished(c, c.Table(name))
		return left == ""
	})
}

func gather(env *weirtest.Env, c *weirtest.Client, t api.Table) *evidence {
	env.T.Helper()
	location, err := objectkey.ParseLocation(t.Location)
	weirtest.Must(env.T, err)
	e := &evidence{table: t, listing: c.List(t.Name), prefix: location.Key, keys: map[string]bool{}, contents: map[string]content{}}
	e.offsets = weirtest.As[api.OffsetPage](c.Do("GET /tables/"+t.Name+"/offsets", "").Want(http.StatusOK)).Offsets
	for after := int64(0); ; after = e.log[len(e.log)-1].Version {
		page := weirtest.As[api.LogPage](c.Do(fmt.Sprintf("GET /tables/%s/log?wait=0&after=%d", t.Name, after), "").Want(http.StatusOK))
		if e.log = append(e.log, page.Entries...); len(page.Entries) == 0 {
			break
		}
	}
	for _, key := range env.Keys(objectkey.Location{Bucket: location.Bucket}) {
		e.keys[key] = true
	}
	read := func(path string) ([]byte, error) {
		return env.Stores.Objects.Get(env.T.Context(), location.Join(path), 1<<30)
	}
	for _, file := range e.listing {
		if data, err := read(file.Path); err == nil && int64(len(data)) == file.Size {
			if rows, sum, err := sample.Sum(data, "id"); err == nil {
				e.contents[file.Path] = content{rows, sum}
			}
		}
	}
	// Backwards from the newest, since the oldest may be trimmed at any moment.
	for key := range e.keys {
		var version int
		if _, err := fmt.Sscanf(key, e.prefix+"_delta_log/%d.json", &version); err == nil {
			e.firstDelta = max(e.firstDelta, version+1)
		}
	}
	for ; e.firstDelta > 0; e.firstDelta-- {
		data, err := read(fmt.Sprintf("_delta_log/%020d.json", e.firstDelta-1))
		if err != nil {
			break
		}
		var actions []deltaAction
		weirtest.Must(env.T, json.Unmarshal([]byte("["+strings.ReplaceAll(strings.TrimSpace(string(data)), "\n", ",")+"]"), &actions))
		e.delta = slices.Insert(e.delta, 0, actions)
	}
	return e
}

// keptRemovals lists the removed files whose objects are still there.
func (e *evidence) keptRemovals() (paths []string) {
	for _, entry := range e.log {
		for _, commit := range entry.Commits {
			for _, path := range commit.Removed {
				if e.keys[e.prefix+path] {
					paths = append(paths, path)
				}
			}
		}
	}
	return paths
}
