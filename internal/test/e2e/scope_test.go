package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/test/weirtest"
)

// startScoped has the tables a and ab. The admin "own" is bound to a, and so is the appender "adds".
func startScoped(t *testing.T) (env *weirtest.Env, as func(name string) *weirtest.Client) {
	t.Helper()
	t.Parallel()
	env = weirtest.New(t)
	weir := env.Start(env.WithTokens("admin root\nadmin own name=own tables=a,team.*\nappender adds name=adds tables=a\nreader reads tables=a\ncompactor merges"))
	as = func(name string) *weirtest.Client { return env.Client(weir.URL, name) }
	for _, name := range []string{"a", "ab"} {
		as("root").Create(name, `{`+rowColumns+`, "compaction": {"ratio": 1, "minFiles": 2}}`)
	}
	return env, as
}

func TestEveryRouteWithATokenForAnotherTable(t *testing.T) {
	env, as := startScoped(t)
	own := as("own")
	as("root").Add("ab", "f", 2)
	job := as("root").Jobs("ab", "")[0]
	spec, err := weirtest.Spec()
	weirtest.Must(t, err)
	for path, item := range spec.Paths.Map() {
		for method := range item.Operations() {
			if strings.Contains(path, "{") {
				request := method + " " + strings.NewReplacer("{table}", "a%62", "{id}", job.ID, "{stage}", "s").Replace(path)
				own.Do(request+"?wait=0", "{}").WantProblem(403, "forbidden")
			}
		}
	}
	const tables = "/iceberg/v1/namespaces/default/tables"
	creation := `"schema": {"type": "struct", "fields": [{"id": 1, "name": "n", "type": "long", "required": false}]}, "stage-create": true}`
	for request, body := range map[string]string{
		"GET " + tables + "/ab": "", "HEAD " + tables + "/ab": "", "POST " + tables + "/ab": "{}", "DELETE " + tables + "/ab": "",
		"POST " + tables: `{"name": "b", ` + creation, "GET /jobs?table=ab": "",
		"POST /iceberg/v1/namespaces/team/tables": `{"name": "x", "location": "` + env.Table("ab").Location.String() + `", ` + creation,
		"POST /iceberg/v1/namespaces":             `{"namespace": ["other"]}`, "POST /iceberg/v1/namespaces/default/properties": "{}",
		"POST /iceberg/v1/tables/rename": `{"source": {"namespace": ["default"], "name": "ab"}, "destination": {"namespace": ["team"], "name": "x"}}`,
		"PUT /tables/team.placed":        `{"location": "s3://` + env.Config.Bucket + `/anywhere/"}`,
	} {
		own.Create("team.t", "{}")
		own.Do(request, body).Want(403)
		own.Do("DELETE /tables/team.t", "").Want(204)
	}
	equal(t, "bulk", bulk(own, "", `{"commits": [{"table": "ab", "add": [{"path": "x", "size": 1, "rows": 1}]}]}`), []string{"refused forbidden"})
	equal(t, "leases", len(own.Poll("wait=0.2")), 0)
	for _, list := range []string{"/tables?limit=1", "/tables", tables, "/metrics"} {
		body := string(own.Do("GET "+list, "").Want(200).Body)
		equal(t, list+" shows a and not ab", strings.Contains(body, `"a"`) && !strings.Contains(body, `"ab"`), true)
	}
}

func TestAnAppenderRemovesNothingAndIsNamedInTheLog(t *testing.T) {
	env, as := startScoped(t)
	adds := as("adds")
	as("root").Patch("a", noCompaction)
	adds.Add("a", "f", 1)
	adds.Append("a", "", row(0))
	equal(t, "bulk", bulk(adds, "", `{"commits": [{"table": "a", "remove": ["f000000"]}, {"table": "a", "add": [{"path": "x", "size": 1, "rows": 1}]}]}`),
		[]string{"refused forbidden", "committed"})
	adds.Do("POST /tables/a/commits", `{"removePartitions": [{}]}`).WantProblem(403, "forbidden", "writer")
	viaCatalog := newAppender(t, env, adds, "a")
	viaCatalog.send(viaCatalog.prepare("y", nil)).Want(200)
	as("own").Do("PUT /tables/a/stages/s", "").Want(201)
	as("own").Do("POST /tables/a/stages/s/changes", `{"remove": ["x"]}`).Want(200)
	as("own").Do("POST /tables/a/stages/s/publish", "").Want(200)
	var got []string
	for _, entry := range weirtest.As[api.LogPage](adds.Do("GET /tables/a/log", "")).Entries {
		if entry.Commits[0].RowsOf == nil {
			got = append(got, entry.Commits[0].By+" "+entry.Commits[0].Kind)
		}
	}
	equal(t, "the log", got, append(slices.Repeat([]string{"adds append"}, 4), "own change"))
}

func TestVendedKeysStayInTheirTable(t *testing.T) {
	env, as := startScoped(t)
	if env.Stack.EmbeddedS3 {
		as("adds").Do("POST /tables/a/credentials", "").WantProblem(501, "not_supported")
		return
	}
	bucket, ctx := env.Config.Bucket, t.Context()
	for _, key := range []string{"tables/a/old", "tables/ab/old"} {
		env.Put(objectkey.Location{Bucket: bucket, Key: key}, []byte("x"))
	}
	can := func(token string) (allowed []string) {
		keys := weirtest.As[api.Credentials](as(token).Do("POST /tables/a/credentials", "").Want(200))
		equal(t, "endpoint", keys.Endpoint, env.Config.S3.Endpoint)
		client, err := minio.New(strings.TrimPrefix(keys.Endpoint, "http://"), &minio.Options{
			Region: keys.Region, Creds: credentials.NewStaticV4(keys.AccessKeyID, keys.SecretAccessKey, keys.SessionToken),
		})
		weirtest.Must(t, err)
		note := func(what string, err error) {
			if err == nil {
				allowed = append(allowed, what)
			}
		}
		for _, folder := range []string{"tables/a/", "tables/ab/"} {
			_, err = client.StatObject(ctx, bucket, folder+"old", minio.StatObjectOptions{})
			note("get "+folder, err)
			_, err = minio.Core{Client: client}.ListObjectsV2(bucket, folder, "", "", "", 1)
			note("list "+folder, err)
			note("delete "+folder, client.RemoveObject(ctx, bucket, folder+"old", minio.RemoveObjectOptions{}))
		}
		id := env.Table("a").ID
		for _, key := range []string{
			"tables/a/appenders/adds/new", "tables/a/appenders/other/new", "tables/a/new",
			"tables/ab/new", "tables/a/_delta_log/9.json", "tables/a/_iceberg/x", "tables/a/k=1/c-" + id + "-1", "_weir/x",
		} {
			_, err = client.PutObject(ctx, bucket, key, strings.NewReader("x"), 1, minio.PutObjectOptions{})
			note("put "+key, err)
		}
		return allowed
	}
	equal(t, "a reader", can("reads"), []string{"get tables/a/", "list tables/a/"})
	equal(t, "an appender", can("adds"), []string{"get tables/a/", "list tables/a/", "put tables/a/appenders/adds/new"})
	equal(t, "a compactor", can("merges"), []string{"get tables/a/", "list tables/a/", "put tables/a/k=1/c-" + env.Table("a").ID + "-1"})
	equal(t, "an admin", len(can("own")), 6)
}
