package contain

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/weirtest"
)

const (
	noCompaction = `{"compaction": {"enabled": false}}`
	withSchema   = `{"schema": [{"name": "p", "type": "string"}, {"name": "n", "type": "long"}], "partitionBy": ["p"], "verifyFiles": false, "compaction": {"enabled": false}}`
)

var subject = proctest.UnderTest()

func TestMain(m *testing.M) { proctest.Main(m) }

func newEnv(t *testing.T) *weirtest.Env {
	t.Parallel()
	return weirtest.NewUnmigrated(t).OpenObjects()
}

// newEnvAlone has stores of its own, and in them a database that no version has migrated.
func newEnvAlone(t *testing.T) *weirtest.Env {
	t.Parallel()
	return weirtest.NewAloneUnmigrated(t).OpenObjects()
}

// start runs a replica with the table t.
func start(env *weirtest.Env, settings string, flags ...string) (*proctest.Process, *weirtest.Client) {
	replica, c := subject.Serve(env, "replica", flags...)
	c.Create("t", settings)
	return replica, c
}

// place is where a path of the table t lies.
func place(env *weirtest.Env, path string) objectkey.Location {
	return objectkey.DefaultLocation(env.Config.Bucket, "t").Join(path)
}

func awaitFiles(t *testing.T, c *weirtest.Client, files int64) {
	t.Helper()
	weirtest.Eventually(t, fmt.Sprint("the table is calm, with ", files, " files"), func() bool {
		now := c.Table("t")
		return now.Files == files && now.Queued == 0 && now.LastError == ""
	})
}

// refuse puts a proxy before the object store. rule gives the status and the code of a refusal, or 0 to pass a request on.
func refuse(env *weirtest.Env, rule func(r *http.Request, body string) (status int, code string)) {
	env.Config.S3.Endpoint = env.FrontS3(func(w http.ResponseWriter, r *http.Request) bool {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		status, code := rule(r, string(body))
		return status != 0 && weirtest.RefuseS3(w, status, code, "no")
	})
}
