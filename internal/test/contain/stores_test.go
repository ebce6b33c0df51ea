package contain

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/weirtest"
)

func TestOrderedCommitsAreIndexedOnceWhileTheyDrain(t *testing.T) {
	const requests, commits = 6, 1000
	env := newEnvAlone(t)
	_, c := start(env, `{"compaction": {"enabled": false}, "batching": {"maxCommits": 100}}`)
	weirtest.Must(t, env.Stack.S3.Kill())
	for request := range requests {
		list := api.CommitList{Ordered: true}
		for n := range commits {
			id := fmt.Sprintf("c%d-%d-", request, n)
			list.Commits = append(list.Commits, api.TableCommit{Table: "t", ID: id, Add: weirtest.Files(id, 1)})
		}
		c.Do("POST /commits?wait=0", weirtest.JSON(list)).Want(200)
	}
	weirtest.Must(t, env.Stack.S3.Start(t.Context()))
	last := fmt.Sprintf("GET /tables/t/commits/c%d-%d-?wait=0", requests-1, commits-1)
	weirtest.Eventually(t, "the last commit is in", func() bool { return weirtest.As[api.Receipt](c.Do(last, "").Want(200)).Status == "committed" })

	_, calls, _ := strings.Cut(env.Redis().Info(t.Context(), "commandstats").Val(), "cmdstat_hsetnx:calls=")
	calls, _, _ = strings.Cut(calls, ",")
	weirtest.Equal(t, "ids that were indexed", calls, fmt.Sprint(requests*commits))
}

func TestAFullRedisRefusesCommitsAndStillDrains(t *testing.T) {
	env := newEnvAlone(t)
	_, c := start(env, noCompaction)
	weirtest.Must(t, env.Stack.S3.Kill())
	for i := range 3 {
		c.Do("POST /tables/t/commits?wait=0", weirtest.Adding(fmt.Sprint(i))).Want(202)
	}
	redis := env.Redis()
	weirtest.Must(t, redis.ConfigSet(t.Context(), "maxmemory", "1").Err())
	c.Do("POST /tables/t/commits?wait=0", weirtest.Adding("more")).WantProblem(429, "queue_full", "maxmemory")
	c.Do("POST /tables/t/commits?wait=0", weirtest.Adding("0")).Want(202)

	weirtest.Must(t, env.Stack.S3.Start(t.Context()))
	awaitFiles(t, c, 3)
	weirtest.Must(t, redis.ConfigSet(t.Context(), "maxmemory", "0").Err())
	c.Do("POST /tables/t/commits", weirtest.Adding("more")).Want(200)
}

func TestADeadCommitURLIsPassedOver(t *testing.T) {
	env := newEnv(t)
	replica, c := start(env, noCompaction, "--commit-url", "http://"+proctest.FreeAddr(t))
	c.Add("t", "a", 1)
	c.Add("t", "b", 1)
	weirtest.Equal(t, "transaction objects", len(transactionObjects(env, c)), 2)
	weirtest.Equal(t, "warnings", len(replica.Logged("the commit URL fails")), 1)
}

func transactionObjects(env *weirtest.Env, c *weirtest.Client) []string {
	return env.Keys(objectkey.Location{Bucket: env.Config.Bucket, Key: c.Table("t").TransactionPrefix})
}

func TestAnOutageOfPostgresCostsOneObject(t *testing.T) {
	env := newEnvAlone(t)
	_, c := start(env, noCompaction)
	weirtest.Must(t, env.Stack.Postgres.Kill())
	c.Do("POST /tables/t/commits?wait=2", weirtest.Adding("a")).Want(202)
	weirtest.Must(t, env.Stack.Postgres.Start(t.Context()))
	awaitFiles(t, c, 1)
	weirtest.Equal(t, "transaction objects", len(transactionObjects(env, c)), 1)
}

func TestADeletedTablesLastCommitsArePublished(t *testing.T) {
	env := newEnv(t)
	var refusing atomic.Bool
	env.Config.S3.Endpoint = env.FrontS3(weirtest.RefuseDeltaWrites(&refusing, http.StatusForbidden, "AccessDenied"))
	_, c := start(env, withSchema)
	c.Add("t", "p=a/first", 1)
	c.AwaitPublished("t")
	refusing.Store(true)
	c.Add("t", "p=a/last", 2)
	c.Patch("t", `{"retention": {"deleteFiles": false}}`)
	c.Do("DELETE /tables/t?purge=true", "").Want(204)
	refusing.Store(false)
	weirtest.Eventually(t, "the table is purged", func() bool { return env.Count(`SELECT count(*) FROM tables`) == 0 })
	weirtest.Equal(t, "files in the Delta log", deltaFiles(env), 3)
}

func TestANewTableCanTakeThePlaceOfOneThatCannotBePublished(t *testing.T) {
	env := newEnv(t)
	var refusing atomic.Bool
	refusing.Store(true)
	env.Config.S3.Endpoint = env.FrontS3(weirtest.RefuseDeltaWrites(&refusing, http.StatusForbidden, "AccessDenied"))
	at := `"location": "` + objectkey.Location{Bucket: env.Config.Bucket, Key: "mine/"}.String() + `"`
	_, c := start(env, `{`+at+`, "verifyFiles": false, "schema": [{"name": "n", "type": "long"}]}`)
	c.Add("t", "a", 1)
	c.Do("DELETE /tables/t?purge=true", "").Want(204)
	c.Create("t", `{`+at+`}`)
	refusing.Store(false)
	weirtest.Eventually(t, "the first table is purged", func() bool { return env.Count(`SELECT count(*) FROM tables`) == 1 })
	weirtest.Equal(t, "objects", env.Keys(objectkey.Location{Bucket: env.Config.Bucket, Key: "mine/"}), nil)
}

func TestLastErrorFollowsTheCause(t *testing.T) {
	env := newEnv(t)
	var status atomic.Int64
	refuse(env, func(r *http.Request, _ string) (int, string) {
		if r.Method != http.MethodPut {
			return 0, ""
		}
		return int(status.Load()), "Refused"
	})
	_, c := start(env, noCompaction)
	status.Store(http.StatusServiceUnavailable)
	c.Do("POST /tables/t/commits?wait=0", weirtest.Adding("a")).Want(202)
	c.AwaitLastError("t", "object store")
	status.Store(http.StatusForbidden)
	c.AwaitLastError("t", "(Refused)")
	status.Store(0)
	awaitFiles(t, c, 1)
}

func TestAReplicaStartsWhileTheObjectStoreIsDown(t *testing.T) {
	env := newEnvAlone(t)
	first, _ := start(env, noCompaction)
	weirtest.Must(t, errors.Join(first.Stop(), env.Stack.S3.Kill()))
	_, c := subject.Serve(env, "second")
	c.Do("GET /readyz", "").Want(200)
	c.Do("POST /tables/t/commits?wait=0", weirtest.Adding("a")).Want(202)
	weirtest.Must(t, env.Stack.S3.Start(t.Context()))
	awaitFiles(t, c, 1)
}
