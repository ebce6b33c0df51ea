package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/catalog/catalogtest"
	"github.com/apache/iceberg-go/catalog/rest"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/test/lightclient"
	"github.com/weir/weir/internal/test/weirtest"
)

// appender commits files that have no objects to a table, through the catalog.
type appender struct {
	t     *testing.T
	weir  *weirtest.Client
	light lightclient.Client
}

func newAppender(t *testing.T, env *weirtest.Env, weir *weirtest.Client, name string) appender {
	return appender{t, weir, lightclient.Client{Objects: env.Stores.Objects, Table: env.Table(name)}}
}

func (a appender) load() lightclient.Loaded {
	a.t.Helper()
	loaded, err := lightclient.Parse(a.weir.Do("GET "+lightclient.Route(a.light.Table.Name), "").Want(200).Body)
	weirtest.Must(a.t, err)
	return loaded
}

func (a appender) prepare(path string, summary map[string]string) string {
	a.t.Helper()
	body, err := a.light.Append(a.t.Context(), a.load().Current(), summary, datafile.File{Path: path, Size: 1000, Rows: 10})
	weirtest.Must(a.t, err)
	return body
}

func (a appender) send(body string) weirtest.Reply {
	return a.weir.Do("POST "+lightclient.Route(a.light.Table.Name), body)
}

func (a appender) paths(s lightclient.Snapshot) []string {
	a.t.Helper()
	paths, err := a.light.Paths(a.t.Context(), s)
	weirtest.Must(a.t, err)
	slices.Sort(paths)
	return paths
}

const mergeTable = `{` + rowColumns + `, "iceberg": {"appends": "merge"}}`

func TestIcebergGoConformance(t *testing.T) {
	_, weir := start(t, mergeTable)
	catalogtest.RunCatalogTests(t, catalogtest.Config{SupportsNamespaceProperties: true, NewCatalog: func(t *testing.T) catalog.Catalog {
		client, err := rest.NewCatalog(t.Context(), "weir", weir.URL+"/iceberg")
		weirtest.Must(t, err)
		return client
	}})
}

func TestACatalogCommitShowsOnEveryReplicaAndAppliesOnce(t *testing.T) {
	env, weir := start(t, mergeTable)
	first, second := newAppender(t, env, weir.Client, "t"), newAppender(t, env, env.Start().Client, "t")
	var want []string
	for i := range 20 {
		want = append(want, fmt.Sprintf("data/%02d", i))
		body := first.prepare(want[i], nil)
		second.send(body).Want(200)
		equal(t, "files", first.paths(first.load().Current()), want)
		first.send(body).Want(200)
		first, second = second, first
	}
	equal(t, "commits", weir.Table("t").Commits, 20)
}

func TestASinkFindsItsCheckpointAndFencesItsTwin(t *testing.T) {
	env, weir := start(t, mergeTable)
	a := newAppender(t, env, weir.Client, "t")
	checkpoint := func(n string) map[string]string {
		return map[string]string{"flink.job-id": "j", "flink.max-committed-checkpoint-id": n}
	}
	winner, twin := a.prepare("a", checkpoint("7")), a.prepare("b", checkpoint("7"))
	otherSink := a.prepare("c", map[string]string{"flink.job-id": "other", "flink.max-committed-checkpoint-id": "1"})
	a.send(winner).Want(200)
	a.send(otherSink).Want(200)
	for round := range 125 {
		statuses := together(8, func(i int) int {
			return weir.Do("POST /tables/t/commits", adding("", fmt.Sprint(round, "-", i))).Status
		})
		equal(t, "statuses", slices.Compact(statuses), []int{200})
		a.load()
	}
	weir.Complete(weir.Lease()).Want(200)
	weir.Patch("t", `{"retention": {"removedFileSeconds": 1}}`)
	weirtest.Eventually(t, "snapshots expire", func() bool { return len(a.load().Metadata.Snapshots) <= 3 })

	loaded, found := a.load(), ""
	for id := loaded.Metadata.Current; found == ""; {
		at := slices.IndexFunc(loaded.Metadata.Snapshots, func(s lightclient.Snapshot) bool { return s.ID == id })
		s := loaded.Metadata.Snapshots[at]
		if id = s.Parent; s.Summary["flink.job-id"] == "j" {
			found = s.Summary["flink.max-committed-checkpoint-id"]
		}
	}
	equal(t, "the checkpoint", found, "7")
	a.send(twin).Want(409)
	a.send(a.prepare("d", checkpoint("8"))).Want(200)
	equal(t, "files", a.paths(a.load().Current()), weirtest.Paths(weir.List("t")))
}

func TestIcebergMetadataIsCleanedUp(t *testing.T) {
	env, weir := start(t, mergeTable)
	a, location := newAppender(t, env, weir.Client, "t"), env.Table("t").Location
	for _, path := range []string{"a", "b", "c"} {
		a.send(a.prepare(path, nil)).Want(200)
	}
	stepped, err := env.Stores.DB.ClockSteppedBack(t.Context())
	weirtest.Must(t, err)
	equal(t, "tomorrow's sweep is taken for a step of the clock", stepped, false)
	weir.Commit("t", api.Commit{Remove: []string{"a", "b"}})
	weir.Patch("t", `{"retention": {"removedFileSeconds": 1}}`)
	weirtest.Eventually(t, "only the newest snapshot's objects are left", func() bool {
		return len(env.Keys(location.Join("metadata/"))) == 0 && len(env.Keys(location.Join("_iceberg/"))) <= 4
	})
	equal(t, "files", a.paths(a.load().Current()), []string{"c"})

	weirtest.Must(t, env.Stores.Objects.Delete(t.Context(), location.Bucket, env.Keys(location.Join("_iceberg/"))))
	weir.Restart()
	equal(t, "files after the metadata was lost", a.paths(a.load().Current()), []string{"c"})
}

func TestBadManifestsAreRefusedBeforeTheQueue(t *testing.T) {
	env, weir := start(t, mergeTable)
	a, location := newAppender(t, env, weir.Client, "t"), env.Table("t").Location
	body := a.prepare("a", nil)
	refused := func(body, words string) {
		t.Helper()
		equal(t, words, strings.Contains(string(a.send(body).Want(400).Body), words), true)
	}
	refused(strings.ReplaceAll(body, "tables/t/", "tables/other/"), "outside")
	refused(strings.ReplaceAll(body, "metadata/", "../t/metadata/"), "segment")
	refused(strings.ReplaceAll(body, "snap-", "lost-"), "does not exist")
	for _, key := range env.Keys(location.Join("metadata/")) {
		env.Put(objectkey.Location{Bucket: location.Bucket, Key: key}, []byte("Obj\x01 and nothing of Avro"))
		refused(body, "Avro")
	}
	refused(`{"updates": 7}`, "REST spec")
	equal(t, "version", weir.Table("t").Version, 0)
}

func TestNamespacesInTheNativeAPI(t *testing.T) {
	_, weir := start(t, mergeTable)
	weir.Create("team.clicks", mergeTable)
	weir.Append("team.clicks", "", row(1))
	equal(t, "the short name", weir.Table("default.t").Name, "t")
	equal(t, "namespaces", string(weir.Do("GET /iceberg/v1/namespaces", "").Body), `{"namespaces":[["default"],["team"]]}`+"\n\n")
	weir.Do("DELETE /iceberg/v1/namespaces/team", "").Want(409)
	weir.Do("PUT /tables/a.b.c", "{}").WantProblem(400, "invalid_request")
}

func TestAChangeOfNothingDoesNotBlockAStrictTable(t *testing.T) {
	env, weir := start(t, `{`+rowColumns+`, "iceberg": {"appends": "strict"}}`)
	writer := newAppender(t, env, weir.Client, "t")
	weir.Commit("t", api.Commit{RemovePartitions: []api.Partition{{}}})
	writer.send(writer.prepare("data/a", nil)).Want(200)
	weir.Do("POST /tables/t/restore", `{"version": 2}`).Want(200)
	writer.send(writer.prepare("data/b", nil)).Want(200)
}
