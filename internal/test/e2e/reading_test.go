package e2e

import (
	"bytes"
	"fmt"
	"net/http"
	"net/url"
	"testing"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/format/parquet/sample"
	"github.com/weir/weir/internal/test/weirtest"
)

func filePage(c *weirtest.Client, query string) api.FilePage {
	return weirtest.As[api.FilePage](c.Do("GET /tables/t/files?"+query, "").Want(200))
}

func TestAllPagesShowOneVersion(t *testing.T) {
	_, weir := start(t, noCompaction)
	weir.Add("t", "f", 25)
	want := weirtest.Paths(weir.List("t"))
	var got []string
	for page, step := filePage(weir.Client, "limit=4"), 0; ; step++ {
		equal(t, "version", page.Version, 1)
		if got = append(got, weirtest.Paths(page.Files)...); page.NextCursor == nil {
			break
		}
		weir.Commit("t", api.Commit{Remove: want[22-3*step : 25-3*step], Add: weirtest.Files(fmt.Sprintf("f00001%d-", step), 2)})
		page = filePage(weir.Client, "limit=4&cursor="+*page.NextCursor)
	}
	equal(t, "paths", got, want)
	equal(t, "version 0", len(filePage(weir.Client, "version=0").Files), 0)
	weir.Do("GET /tables/t/files?version=99", "").WantProblem(400, "invalid_request", "version")
}

func TestPathsAreTextInByteOrder(t *testing.T) {
	_, weir := start(t, noCompaction)
	paths := []string{"%", "%41", "B", "a b", "a'; --", "a+", "a/b", "a\\", "a_", "ab", "é", "\U0010ffff", "\U0010ffff\U0010ffff"}
	var commit api.Commit
	for _, path := range paths {
		commit.Add = append([]api.File{{Path: path}}, commit.Add...)
	}
	weir.Commit("t", commit)
	equal(t, "order", weirtest.Paths(weir.List("t")), paths)
	for prefix, want := range map[string][]string{"%": paths[:2], "a_": {"a_"}, "a": paths[3:10], "\U0010ffff": paths[11:]} {
		equal(t, "prefix "+prefix, weirtest.Paths(filePage(weir.Client, "prefix="+url.QueryEscape(prefix)).Files), want)
	}
	weir.Do("GET /tables/t/files?prefix=%00", "").WantProblem(400, "invalid_request", "prefix")
}

func TestTheLogWakesAFollowerOnAnotherReplica(t *testing.T) {
	env, weir := start(t, noCompaction)
	other := env.Start()
	equal(t, "an idle log", len(readLog(other.Client, "wait=0.05")), 0)
	followed := weirtest.Later(func() weirtest.Reply { return other.Do("GET /tables/t/log?after=0", "") })
	weir.Do("POST /tables/t/commits", `{"add": [{"path": "a", "size": 1, "rows": 1, "stats": {"nullCount": {"v": 0}, "minValues": {"v": 9007199254740993}}}]}`).Want(200)
	added := weirtest.As[api.LogPage](followed().Want(200)).Entries[0].Commits[0].Added[0]
	equal(t, "stats", string(added.Stats), `{"minValues":{"v":9007199254740993},"nullCount":{"v":0}}`)

	weir.Add("t", "b", 1)
	page := weirtest.As[api.LogPage](other.Do("GET /tables/t/log?limit=1", ""))
	equal(t, "the next page", readLog(other.Client, "cursor="+*page.NextCursor)[0].Version, 2)
}

// upload sends data to a path through a presigned URL, and returns the object store's status.
func upload(t *testing.T, c *weirtest.Client, path string, data []byte) int {
	t.Helper()
	signed := weirtest.As[api.UploadList](c.Do("POST /tables/t/uploads", weirtest.JSON(api.UploadRequest{Paths: []string{path}})).Want(200)).Uploads[0]
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPut, signed.URL, bytes.NewReader(data))
	weirtest.Must(t, err)
	for name, value := range signed.Headers {
		request.Header.Set(name, value)
	}
	response, err := http.DefaultClient.Do(request)
	weirtest.Must(t, err)
	weirtest.Must(t, response.Body.Close())
	return response.StatusCode
}

func TestUploadsCannotOverwrite(t *testing.T) {
	env, weir := start(t, `{}`)
	const path = "p=a b+%é/x"
	equal(t, "the first upload", upload(t, weir.Client, path, []byte("first")), 200)
	equal(t, "the second", upload(t, weir.Client, path, []byte("second")), 412)
	equal(t, "the object", string(env.Get(env.Table("t").Location.Join(path))), "first")
	weir.Do("POST /tables/t/uploads", `{"paths": ["_delta_log/0.json"]}`).WantProblem(400, "invalid_request", "paths[0]")
}

func TestVerifyFilesChecksAtIntake(t *testing.T) {
	env, weir := start(t, `{"verifyFiles": true, "schema": `+weirtest.JSON(sample.Schema())+`}`)
	weir.Create("narrow", `{"verifyFiles": true, "schema": [{"name": "id", "type": "string"}]}`)
	var data bytes.Buffer
	weirtest.Must(t, sample.Write(&data, 0, 10))
	size := int64(data.Len())
	env.Put(env.Table("t").Location.Join("good"), data.Bytes())
	env.Put(env.Table("t").Location.Join("cut"), data.Bytes()[:size-9])
	env.Put(env.Table("narrow").Location.Join("good"), data.Bytes())
	post := func(name string, file api.File) weirtest.Reply {
		return weir.Do("POST /tables/"+name+"/commits", weirtest.JSON(api.Commit{Add: []api.File{file}}))
	}
	post("t", api.File{Path: "absent", Size: size, Rows: 10}).WantProblem(400, "invalid_file", "absent")
	post("t", api.File{Path: "good", Size: size + 1, Rows: 10}).WantProblem(400, "invalid_file", "size")
	post("t", api.File{Path: "good", Size: size, Rows: 11}).WantProblem(400, "invalid_file", "rows")
	post("t", api.File{Path: "cut", Size: size - 9, Rows: 10}).WantProblem(400, "invalid_file", "cut")
	post("narrow", api.File{Path: "good", Size: size, Rows: 10}).WantProblem(400, "invalid_file", "schema")
	post("t", api.File{Path: "good", Size: size, Rows: 10}).Want(200)

	weirtest.Must(t, env.Stores.Objects.Delete(t.Context(), env.Config.Bucket, []string{env.Table("t").Location.Key + "good"}))
	equal(t, "a resend after the object is gone", receipt(post("t", api.File{Path: "good", Size: size, Rows: 10}).Want(200)).Version, 1)
}
