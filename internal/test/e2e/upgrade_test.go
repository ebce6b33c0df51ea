package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/weir/weir/api"
	"github.com/weir/weir/batching/flush"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/server"
	"github.com/weir/weir/internal/test/weirtest"
	"github.com/weir/weir/storage/postgres/pgpool"
)

// queued spells a commit as a stream entry holds it, whatever this release would make of it.
func queued(id, members string) string {
	return fmt.Sprintf(`{"id": %q, "digest": %q, %s}`, id, ident.Digest([]byte(id)), members)
}

func TestAQueuedCommitThatFailsAStricterCheckIsRejectedAlone(t *testing.T) {
	for name, tweak := range map[string]func(*server.Config, string){
		"in process":     func(*server.Config, string) {},
		"by a commitURL": func(c *server.Config, url string) { c.CommitURL = url },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := weirtest.New(t)
			target := env.Start(func(c *server.Config) { c.Hook = failAt(flush.Claimed) })
			weir := env.Start(func(c *server.Config) { tweak(c, target.URL) })
			weir.Create("t", noCompaction)
			client, key := stream(t, env)
			entry := `{"formatVersion": 1, "commits": [` + strings.Join([]string{
				queued("before", `"add": [{"path": "a", "size": 1, "rows": 1}]`),
				queued("unfit", `"add": [{"path": "../b", "size": 1, "rows": 1}]`),
				queued("follower", `"follows": true, "add": [{"path": "c", "size": 1, "rows": 1}]`),
				queued("unreadable", `"add": 7`),
				queued("after", `"add": [{"path": "d", "size": 1, "rows": 1}]`),
			}, ",") + `]}`
			weirtest.Must(t, client.XAdd(t.Context(), &goredis.XAddArgs{Stream: key, Values: []string{"data", entry}}).Err())
			weirtest.Eventually(t, "the entry is flushed", func() bool { return client.XLen(t.Context(), key).Val() == 0 })

			equal(t, "files", weirtest.Paths(weir.List("t")), []string{"a", "d"})
			var receipts []api.Receipt
			for _, id := range []string{"before", "unfit", "unreadable", "after"} {
				receipts = append(receipts, receipt(weir.Do("GET /tables/t/commits/"+id, "").Want(200)))
			}
			equal(t, "verdicts", outcomes(receipts), []string{"committed", "rejected invalid_request", "rejected invalid_request", "committed"})
			equal(t, "the reason is given", strings.Contains(receipts[1].Error.Detail, `".." segment`), true)
			weir.Do("GET /tables/t/commits/follower", "").WantProblem(404, "commit_not_found")
			letters := weir.DeadLetters("t")
			equal(t, "the unfit commit is kept", strings.Contains(letters[0].Body, "../b"), true)
		})
	}
}

func TestAWorkersObjectIsAppliedWholeOrNotAtAll(t *testing.T) {
	env, weir := start(t, noCompaction)
	id, key := objectkey.NewTransaction(env.Table("t").ID, objectkey.ReadMark{At: time.Now()})
	env.Put(env.Stores.Own(key), []byte(`{"formatVersion": 1, "commits": [`+
		queued("unfit", `"add": [{"path": "../a", "size": 1, "rows": 1}]`)+`,`+
		queued("follower", `"follows": true, "add": [{"path": "b", "size": 1, "rows": 1}]`)+`]}`))
	weir.Do("POST /tables/t/transactions", weirtest.JSON(api.Transaction{ID: id, Object: key})).WantProblem(400, "invalid_request", "none was applied")
	equal(t, "version", weir.Table("t").Version, 0)
}

func TestAReplicaStopsOnceANewerReleaseHasTakenOver(t *testing.T) {
	env, weir := start(t, noCompaction)
	env.Exec(fmt.Sprint(`CREATE OR REPLACE FUNCTION required_level() RETURNS integer LANGUAGE sql STABLE RETURN `, pgpool.Level+1))
	weirtest.Eventually(t, "the replica is not ready", func() bool { return weir.Do("GET /readyz", "").Status == 503 })
	weir.Do("GET /readyz", "").WantProblem(503, "unavailable", "newer release")
	weir.Do("PATCH /tables/t", `{}`).Want(503)
}
