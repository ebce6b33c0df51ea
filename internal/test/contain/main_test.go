package contain

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/objectkey"
	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/weirtest"
	"github.com/weir/weir/storage/objects"
)

const (
	noCompaction = `{"compaction": {"enabled": false}}`
	withSchema   = `{"schema": [{"name": "p", "type": "string"}, {"name": "n", "type": "long"}], "partitionBy": ["p"], "compaction": {"enabled": false}}`
)

var subject = proctest.UnderTest()

func TestMain(m *testing.M) { proctest.Main(m) }

func newEnv(t *testing.T) *weirtest.Env {
	t.Parallel()
	return withObjects(weirtest.NewUnmigrated(t))
}

// newEnvAlone has stores of its own, and in them a database that no version has migrated.
func newEnvAlone(t *testing.T) *weirtest.Env {
	t.Parallel()
	env := weirtest.NewAlone(t)
	env.Exec(`CREATE DATABASE fresh`)
	env.Config.PostgresURL = strings.Replace(env.Config.PostgresURL, "/"+env.Config.Bucket, "/fresh", 1)
	return env
}

func withObjects(env *weirtest.Env) *weirtest.Env {
	store, err := objects.Open(env.Config.S3)
	weirtest.Must(env.T, err)
	env.T.Cleanup(store.Close)
	env.Stores.Objects = store
	return env
}

// start runs a replica with the table t.
func start(env *weirtest.Env, settings string, flags ...string) (*proctest.Process, *weirtest.Client) {
	replica, c := subject.Serve(env, "replica", flags...)
	c.Create("t", settings)
	return replica, c
}

// place is where a path of the table t lies.
func place(env *weirtest.Env, path string) table.Location {
	return objectkey.DefaultLocation(env.Config.Bucket, "t").Join(path)
}

func deadLetters(c *weirtest.Client) []api.DeadLetter {
	return weirtest.As[api.DeadLetterPage](c.Do("GET /tables/t/dead-letters", "").Want(http.StatusOK)).DeadLetters
}

func awaitFiles(t *testing.T, c *weirtest.Client, files int64) {
	t.Helper()
	weirtest.Eventually(t, fmt.Sprint("the table is calm, with ", files, " files"), func() bool {
		now := c.Table("t")
		return now.Files == files && now.Queued == 0 && now.LastError == ""
	})
}

func awaitPublished(t *testing.T, c *weirtest.Client) {
	t.Helper()
	weirtest.Eventually(t, "all is published", func() bool {
		now := c.Table("t")
		return now.PublishedVersion == now.Version
	})
}

// refuse puts a proxy before the object store. rule gives the status and the code of a refusal, or 0 to pass a request on.
func refuse(env *weirtest.Env, rule func(r *http.Request, body string) (status int, code string)) {
	target, err := url.Parse(env.Config.S3.Endpoint)
	weirtest.Must(env.T, err)
	store := httputil.NewSingleHostReverseProxy(target)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		status, code := rule(r, string(body))
		if status == 0 {
			store.ServeHTTP(w, r)
			return
		}
		w.WriteHeader(status)
		_, _ = fmt.Fprintf(w, "<Error><Code>%s</Code><Message>no</Message></Error>", code)
	}))
	env.T.Cleanup(proxy.Close)
	env.Config.S3.Endpoint = proxy.URL
}
