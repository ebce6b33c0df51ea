package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/server"
	"github.com/weir/weir/internal/test/lightclient"
	"github.com/weir/weir/internal/test/weirtest"
)

const idTable = `{"schema": [{"name": "id", "type": "long"}], "verifyFiles": false}`

// addingSchema is the update that gives a table the column id and more.
func addingSchema(more string) string {
	return `{"action": "add-schema", "schema": {"type": "struct", "schema-id": 1, "fields": [{"id": 1, "name": "id", "type": "long", "required": false}` +
		more + `]}}, {"action": "set-current-schema", "schema-id": -1}`
}

func withUpdates(body, updates string) string {
	return strings.Replace(body, `"updates": [`, `"updates": [`+updates+",", 1)
}

func TestSettingsAndFilesApplyTogetherOrNotAtAll(t *testing.T) {
	env, weir := start(t, idTable)
	a := newAppender(t, env, weir.Client, "t")
	updates := addingSchema(`, {"id": 2, "name": "note", "type": "string", "required": false}`) + `, {"action": "set-properties", "updates": {"owner": "me"}}`
	a.send(a.prepare("a", nil)).Want(200)
	a.send(withUpdates(a.prepare("a", nil), updates)).Want(422)
	equal(t, "columns and properties after a rejection", [2]int{len(env.Table("t").Schema), len(env.Table("t").Catalog.Properties)}, [2]int{1, 0})

	body := withUpdates(a.prepare("b", nil), updates)
	weirtest.WantWords(t, string(a.send(body).Want(200).Body), `"note"`, `"owner":"me"`)
	a.send(body).Want(200)
	equal(t, "versions", weir.Table("t").Version, 2)
	weir.Append("t", "", `{"id": 1, "note": "n"}`)
	weir.AwaitPublished("t")
}

func TestATableIsCreatedWithItsFilesOrNotAtAll(t *testing.T) {
	env, weir := start(t, idTable)
	settings := table.DefaultSettings()
	settings.SetSchema(schema.Schema{{Name: "id", Type: schema.Named("long")}}, 0)
	draft := table.New("new", objectkey.NamespaceLocation(env.Config.Bucket, "default").Join("new/"), settings)
	a := appender{t, weir.Client, lightclient.Client{Objects: env.Stores.Objects, Table: draft}}
	creating := func(file datafile.File) string {
		body, err := a.light.Append(t.Context(), lightclient.Snapshot{}, nil, file)
		weirtest.Must(t, err)
		return withUpdates(strings.Replace(body, `"requirements": [`, `"requirements": [{"type": "assert-create"},`, 1), addingSchema("")+fmt.Sprintf(
			`, {"action": "assign-uuid", "uuid": "0b8c21f4-53f0-4c1e-9a57-8d1f6e2b7c90"}, {"action": "set-location", "location": %q}`, draft.Location))
	}
	a.send(creating(datafile.File{Path: "data/missing", Size: 1000, Rows: 1})).Want(400)
	weir.Do("GET /tables/new", "").Want(404)

	weir.Append("t", "", `{"id": 7}`)
	data := env.Get(env.Table("t").Location.Join(weir.List("t")[0].Path))
	env.Put(draft.Location.Join("data/a"), data)
	body := creating(datafile.File{Path: "data/a", Size: int64(len(data)), Rows: 1})
	for range 2 {
		a.send(body).Want(200)
	}
	equal(t, "rows", weir.IDs("new"), []int64{7})
	equal(t, "the published version", weir.AwaitPublished("new"), 1)
}

func TestACommitThatTimesOutNeverApplies(t *testing.T) {
	env := weirtest.New(t)
	var refusing atomic.Bool
	env.Config.S3.Endpoint = env.FrontS3(func(w http.ResponseWriter, r *http.Request) bool {
		return refusing.Load() && strings.Contains(r.URL.Path, "/_weir/") && weirtest.RefuseS3(w, http.StatusForbidden, "AccessDenied", "no")
	})
	weir := env.Start(func(c *server.Config) { c.MaxWait = 0 })
	weir.Create("t", idTable)
	a := newAppender(t, env, weir.Client, "t")
	body := a.prepare("late", nil)
	refusing.Store(true)
	weirtest.WantWords(t, string(a.send(body).Want(409).Body), "never will be")
	refusing.Store(false)
	equal(t, "files", weir.Drained("t").Files, 0)
	a.send(body).Want(409)
	a.send(a.prepare("late", nil)).Want(200)
}

func TestASinkMaySendOldFilesWithNewOnes(t *testing.T) {
	env, weir := start(t, idTable)
	a, sink := newAppender(t, env, weir.Client, "t"), map[string]string{"kafka.connect.offsets.control.group": "{}"}
	a.send(a.prepare("old", sink)).Want(200)
	body, err := a.light.Append(t.Context(), a.load().Current(), sink, datafile.File{Path: "old", Size: 1000, Rows: 10}, datafile.File{Path: "new", Size: 1000, Rows: 10})
	weirtest.Must(t, err)
	for range 2 {
		a.send(body).Want(200)
	}
	equal(t, "files", a.paths(a.load().Current()), []string{"new", "old"})

	weirtest.WantWords(t, string(a.send(withUpdates(a.prepare("old", sink), `{"action": "set-properties", "updates": {"owner": "me"}}`)).Want(200).Body), `"owner"`)
	weir.Do("POST /tables/t/restore", `{"version": 0}`).Want(200)
	a.send(body).Want(409)
}
