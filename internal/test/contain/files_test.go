package contain

import (
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/test/weirtest"
)

const (
	idTable = `{"schema": [{"name": "id", "type": "long"}], "ingest": {"windowMs": 0}}`
	// brief has clean-up forget everything within seconds.
	brief = `"retention": {"removedFileSeconds": 1, "commitSeconds": 1}`
)

// rowFile has the server write rows as one file, which it does not commit.
func rowFile(c *weirtest.Client, query, rows string) api.File {
	return weirtest.As[api.FileList](c.Do("POST /tables/t/row-files?"+query, rows).Want(200)).Files[0]
}

// storeRows puts a Parquet file of rows at a path of the table t.
func storeRows(env *weirtest.Env, c *weirtest.Client, path, rows string) api.File {
	file := rowFile(c, "", rows)
	env.Put(place(env, path), env.Get(place(env, file.Path)))
	return api.File{Path: path, Size: file.Size, Rows: file.Rows}
}

func adding(id string, files ...api.File) string {
	return weirtest.JSON(api.Commit{ID: id, Add: files})
}

func TestNoWayInTakesAMissingFile(t *testing.T) {
	env := newEnv(t)
	_, c := start(env, idTable)
	good, missing := storeRows(env, c, "good", `{"id": 1}`), api.File{Path: "missing", Size: 500, Rows: 1}
	c.Do("POST /tables/t/commits", adding("one", good, missing)).WantProblem(400, "invalid_file", `"missing" does not exist`)
	c.Do("PUT /tables/t/stages/s", "").Want(201)
	c.Do("POST /tables/t/stages/s/changes", adding("staged", missing)).WantProblem(400, "invalid_file")

	pair := fmt.Sprintf(`"commits": [{"table": "t", "add": [%s]}, {"table": "t", "add": [%s]}]`, weirtest.JSON(missing), weirtest.JSON(good))
	direct := weirtest.As[api.TransactionResult](c.Do("POST /tables/t/transactions", `{"id": "direct", `+pair+`}`).Want(200)).Results
	bulk := weirtest.As[api.ReceiptList](c.Do("POST /commits", `{`+pair+`}`).Want(200)).Results
	for _, results := range [][]api.Receipt{direct, bulk} {
		weirtest.Equal(t, "statuses", []string{results[0].Status, results[1].Status}, []string{"refused", "committed"})
		weirtest.Equal(t, "code", results[0].Error.Code, "invalid_file")
	}
	weirtest.Equal(t, "files", weirtest.Paths(c.List("t")), []string{"good"})
}

func TestASmallFileIsCheckedWithOneRequest(t *testing.T) {
	env := newEnv(t)
	var requests atomic.Int64
	env.Config.S3.Endpoint = env.FrontS3(func(_ http.ResponseWriter, r *http.Request) bool {
		if strings.HasSuffix(r.URL.Path, "/small") {
			requests.Add(1)
		}
		return false
	})
	_, c := start(env, idTable)
	c.Commit("t", api.Commit{Add: []api.File{storeRows(env, c, "small", `{"id": 1}`)}})
	weirtest.Equal(t, "requests", requests.Load(), 1)
}

// awaitForgotten waits until clean-up has deleted an object, and has had the time to forget its path.
func awaitForgotten(env *weirtest.Env, c *weirtest.Client, path string) {
	weirtest.Eventually(env.T, "the object is deleted", func() bool { return len(env.Keys(place(env, path))) == 0 })
	// A file that is removed later is forgotten later.
	marker := c.Add("t", "marker"+ident.NewID(), 1)
	c.Commit("t", api.Commit{ID: "remove-" + marker.ID[:8], RemovePartitions: []api.Partition{{}}})
	weirtest.Eventually(env.T, "a later path is forgotten", func() bool {
		return env.Count(`SELECT count(*) FROM removed_files WHERE key LIKE '%marker%'`) == 0
	})
}

func TestAnUploadThatCleanUpHasDeletedIsRefused(t *testing.T) {
	env := newEnv(t)
	_, c := start(env, `{`+brief+`}`, "--upload-life", "1")
	file := api.File{Path: "late", Size: 4, Rows: 1}
	upload := func() {
		c.Do("POST /tables/t/uploads", `{"paths": ["late"]}`).Want(200)
		env.Put(place(env, file.Path), []byte("rows"))
	}
	upload()
	awaitForgotten(env, c, file.Path)
	c.Do("POST /tables/t/commits", adding("first", file)).WantProblem(409, "file_not_found", "clean-up has deleted it")

	c.Patch("t", `{"retention": {"removedFileSeconds": 1000}}`)
	upload()
	c.Do("POST /tables/t/commits", adding("second", file)).Want(200)
}

func TestAFileOfRowsThatCleanUpHasDeletedIsRefused(t *testing.T) {
	env := newEnv(t)
	_, c := start(env, `{"schema": [{"name": "id", "type": "long"}], "verifyFiles": false, `+brief+`}`)
	file := rowFile(c, "key=k", `{"id": 1}`)
	awaitForgotten(env, c, file.Path)
	c.Do("POST /tables/t/commits", adding("first", file)).WantProblem(400, "invalid_file", "does not exist")

	c.Patch("t", `{"retention": {"removedFileSeconds": 1000}}`)
	weirtest.Equal(t, "the path of the same rows", rowFile(c, "key=k", `{"id": 1}`).Path, file.Path)
	c.Do("POST /tables/t/commits", adding("second", file)).Want(200)
}

func TestVerifyNoticesAnObjectThatHasChanged(t *testing.T) {
	env := newEnv(t)
	_, c := start(env, idTable, "--snapshot-entries", "1")
	checked, other := storeRows(env, c, "checked", `{"id": 100}`), storeRows(env, c, "other", `{"id": 999}`)
	weirtest.Equal(t, "the other file's size", other.Size, checked.Size)
	c.Commit("t", api.Commit{Add: []api.File{checked}})
	// Its ETag outlives an undo and a rebuild.
	c.Commit("t", api.Commit{Remove: []string{checked.Path}})
	c.Do("POST /tables/t/restore", `{"version": 1}`).Want(200)
	subject.Output(env, "rebuild", "t")
	c.Append("t", "", `{"id": 100}`)
	weirtest.WantWords(t, subject.Output(env, "verify", "t"), "sound")

	// A file of rows has no ETag, and goes by its time.
	env.Exec(`UPDATE live_files SET added_at = added_at - interval '1 minute' WHERE key NOT LIKE '%checked'`)
	env.Put(place(env, checked.Path), env.Get(place(env, other.Path)))
	command := subject.Command(t, env.Config.StoreConfig, "verify", "t")
	verify := exec.CommandContext(t.Context(), command.Path, command.Args...)
	verify.Env = command.Env
	output, _ := verify.CombinedOutput()
	weirtest.WantWords(t, string(output), `"checked" has changed since its commit`, `.parquet" has changed since its commit`, "faults: 2")
}

func TestAFileMustShowItsPartition(t *testing.T) {
	env := newEnv(t)
	_, c := start(env, idTable)
	c.Create("parted", `{"schema": [{"name": "id", "type": "long"}, {"name": "p", "type": "string"}], "partitionBy": ["p"]}`)
	file := rowFile(c, "", `{"id": 1}`)
	commit := func(path string) weirtest.Reply {
		env.Put(objectkey.DefaultLocation(env.Config.Bucket, "parted").Join(path), env.Get(place(env, file.Path)))
		return c.Do("POST /tables/parted/commits", adding("", api.File{Path: path, Size: file.Size, Rows: 1, Partition: api.Partition{"p": new("a")}}))
	}
	commit("flat").WantProblem(400, "invalid_file", "no folder p=")
	commit("p=b/wrong").WantProblem(400, "invalid_file", "disagrees")
	commit("p=a/right").Want(200)
}
