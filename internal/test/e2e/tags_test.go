package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/test/weirtest"
)

func tagging(name string, snapshotID int64) string {
	return fmt.Sprintf(`{"requirements": [{"type": "assert-ref-snapshot-id", "ref": %q, "snapshot-id": null}],
		"updates": [{"action": "set-snapshot-ref", "ref-name": %[1]q, "type": "tag", "snapshot-id": %d}]}`, name, snapshotID)
}

func TestATagKeepsItsFilesAndNoOthers(t *testing.T) {
	t.Parallel()
	env := weirtest.New(t)
	weir := env.Start(weirtest.Brisk)
	weir.Create("t", idTable)
	a, data := newAppender(t, env, weir.Client, "t"), env.Table("t").Location.Join("data/")
	add := func(name string) int64 {
		env.Put(data.Join(name), []byte("x"))
		a.send(a.prepare("data/"+name, nil)).Want(200)
		return a.load().Current().ID
	}
	tagged, other := add("tagged"), add("other")
	a.send(tagging("v1", 12345)).Want(400)
	for range 2 {
		a.send(tagging("v1", tagged)).Want(200)
	}
	a.send(tagging("v1", other)).Want(409)
	equal(t, "tags", weir.Table("t").Tags, map[string]int64{"v1": 1})

	weir.Commit("t", api.Commit{Remove: []string{"data/tagged", "data/other"}})
	weir.Patch("t", `{"retention": {"removedFileSeconds": 1}}`)
	wantOnly := func(keys ...string) {
		weirtest.Eventually(t, "the other files are deleted", func() bool { return len(env.Keys(data)) <= len(keys) })
		equal(t, "objects", env.Keys(data), keys)
	}
	wantOnly(data.Join("tagged").Key)
	a.send(tagging("too late", other)).Want(400)
	a.send(tagging("v2", tagged)).Want(200)
	equal(t, "the tag's files", a.paths(a.load().Metadata.Snapshots[0]), []string{"data/tagged"})

	// The file is brought back and removed again, so only its earlier life ties it to the tag.
	weir.Do("POST /tables/t/restore", `{"version": 1}`).Want(200)
	add("last")
	weir.Commit("t", api.Commit{Remove: []string{"data/tagged", "data/last"}})
	wantOnly(data.Join("tagged").Key)
	a.send(`{"updates": [{"action": "remove-snapshot-ref", "ref-name": "v1"}, {"action": "remove-snapshot-ref", "ref-name": "v2"}]}`).Want(200)
	wantOnly()
}

func TestWhatAClientNeverCommittedIsCleanedUp(t *testing.T) {
	t.Parallel()
	const id = "0b8c21f4-53f0-4c1e-9a57-8d1f6e2b7c90"
	env := weirtest.New(t)
	weir := env.Start(weirtest.Brisk)
	weir.Create("t", idTable)
	weir.Create("native", idTable)
	a, location := newAppender(t, env, weir.Client, "t"), env.Table("t").Location
	kept := []string{"data/committed-" + id + ".parquet", "data/mine.parquet", "metadata/" + id + ".stats"}
	orphans := []string{"appenders/a/data/" + id + ".parquet", "data/day=1/" + id + ".parquet", "metadata/" + id + "-m0.avro"}
	for _, path := range append(orphans, kept...) {
		env.Put(location.Join(path), []byte("x"))
	}
	neverLoaded := env.Table("native").Location.Join(orphans[1])
	env.Put(neverLoaded, []byte("x"))
	statistics := fmt.Sprintf(`{"action": "set-statistics", "statistics": {"snapshot-id": 1, "statistics-path": %q, "file-size-in-bytes": 1,
		"file-footer-size-in-bytes": 1, "blob-metadata": []}}`, location.Join(kept[2]))
	weirtest.WantWords(t, string(a.send(withUpdates(a.prepare(kept[0], nil), statistics)).Want(200).Body), `"statistics":[{`)
	for _, name := range []string{"native", "t"} {
		weir.Patch(name, `{"retention": {"removedFileSeconds": 1, "commitSeconds": 1}}`)
	}
	left := func() (paths []string) {
		for _, key := range env.Keys(location) {
			if path := strings.TrimPrefix(key, location.Key); path[0] != '_' {
				paths = append(paths, path)
			}
		}
		return paths
	}
	weirtest.Eventually(t, "the orphans are deleted", func() bool { return len(left()) <= len(kept) })
	equal(t, "objects", left(), kept)
	equal(t, "objects of a table that the catalog has not served", env.Keys(neverLoaded), []string{neverLoaded.Key})
	equal(t, "orphans found", weir.Metric("weir_catalog_orphans_total"), 3)
	weirtest.WantWords(t, string(a.send(a.prepare(orphans[1], nil)).Want(400).Body), "not committed in time")
}
