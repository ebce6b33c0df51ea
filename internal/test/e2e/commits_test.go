package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weir/weir/api"
	"github.com/weir/weir/batching/flush"
	"github.com/weir/weir/internal/server"
	"github.com/weir/weir/internal/test/weirtest"
)

// batchOf holds a table's queue until it has this many commits.
func batchOf(n int) string {
	return fmt.Sprintf(`{"batching": {"windowMs": 60000, "maxCommits": %d}}`, n)
}

func TestManyWritersNeverConflict(t *testing.T) {
	_, weir := start(t, noCompaction)
	for _, err := range together(32, func(writer int) error {
		for i := range 1000 {
			commit := api.Commit{ID: fmt.Sprintf("w%d-%d", writer, i), Add: weirtest.Files(fmt.Sprintf("w%d-%d-", writer, i), 1)}
			if _, err := weir.Conn.CommitAndWait(t.Context(), "t", commit); err != nil {
				return err
			}
		}
		return nil
	}) {
		weirtest.Must(t, err)
	}
	after := weir.Table("t")
	equal(t, "files", []int64{after.Files, int64(len(weir.List("t"))), after.Rows}, []int64{32_000, 32_000, 320_000})
	if after.Version > 32_000/4 {
		t.Errorf("32,000 commits took %d versions", after.Version)
	}
}

func TestABatchIsJudgedCommitByCommit(t *testing.T) {
	_, weir := start(t, batchOf(3))
	equal(t, "outcomes", bulk(weir.Client, "", `{"commits": [
		{"table": "t", "id": "good", "add": [{"path": "a", "size": 1, "rows": 1}]},
		{"table": "t", "id": "bad", "add": [{"path": "b", "size": 1, "rows": 1}], "remove": ["missing"]},
		{"table": "t", "id": "builds-on-good", "add": [{"path": "c", "size": 1, "rows": 1}], "remove": ["a"]}]}`),
		[]string{"committed", "rejected file_not_found", "committed"})
	entries := readLog(weir.Client, "")
	equal(t, "versions", len(entries), 1)
	equal(t, "logged commits", []string{entries[0].Commits[0].ID, entries[0].Commits[1].ID}, []string{"good", "builds-on-good"})
	equal(t, "files", weirtest.Paths(weir.List("t")), []string{"c"})

	equal(t, "outcomes", bulk(weir.Client, "", `{"commits": [
		{"table": "t", "add": [{"path": "c", "size": 2, "rows": 2}]},
		{"table": "t", "add": [{"path": "a", "size": 2, "rows": 2}]},
		{"table": "t", "remove": ["a"]}]}`),
		[]string{"rejected file_exists", "rejected file_exists", "rejected file_not_found"})
	equal(t, "version after a batch with nothing valid", weir.Table("t").Version, 1)
}

func TestAResendGetsTheFirstVerdict(t *testing.T) {
	env, weir := start(t, pairs)
	other := env.Start()
	replicas := []*weirtest.Replica{weir, other}
	replies := together(20, func(i int) weirtest.Reply { return replicas[i%2].Do("POST /tables/t/commits", adding("one", "a")) })
	first := receipt(replies[0].Want(200))
	for _, reply := range replies {
		equal(t, "a concurrent resend", receipt(reply.Want(200)), first)
	}
	weir.Do("POST /tables/t/commits", `{"id": "early", "remove": ["b"]}`).WantProblem(409, "file_not_found")
	weir.Do("POST /tables/t/commits", adding("", "b")).Want(200)
	weir.Do("POST /tables/t/commits", `{"id": "early", "remove": ["b"]}`).WantProblem(409, "file_not_found")
	weir.Complete(weir.Lease()).Want(200)

	reordered := `{"add": [{"rows": 10, "size": 1000, "path": "a"}]}`
	equal(t, "after compaction", receipt(other.Do("POST /tables/t/commits?wait=0", reordered, "Idempotency-Key: one").Want(200)), first)
	equal(t, "without an id", receipt(other.Do("POST /tables/t/commits", adding("", "b")).Want(200)).Version, 2)
	equal(t, "looked up", receipt(other.Do("GET /tables/t/commits/one", "").Want(200)), first)
	equal(t, "a rejection looked up", receipt(other.Do("GET /tables/t/commits/early", "").Want(200)).Status, "rejected")
	equal(t, "version", weir.Table("t").Version, 3)
	other.Do("POST /tables/t/commits", adding("one", "z")).WantProblem(422, "id_reused")
	other.Do("GET /tables/t/commits/never", "").WantProblem(404, "commit_not_found")
}

func TestAnotherBodyUnderAQueuedIdIsReported(t *testing.T) {
	_, weir := start(t, batchOf(3))
	accepted := weir.Do("POST /tables/t/commits?wait=0", adding("one", "a")).Want(202)
	location := accepted.Header.Get("Location")
	equal(t, "before the flush", receipt(weir.Do("GET "+location+"&wait=0.05", "").Want(200)).Status, "accepted")
	equal(t, "queued", weir.Table("t").Queued, 1)
	weir.Do("POST /tables/t/commits?wait=0", adding("one", "b")).WantProblem(422, "id_reused")

	verdict := weirtest.Later(func() weirtest.Reply { return weir.Do("GET "+location, "") })
	weir.Add("t", "fills-the-batch", 1)
	equal(t, "after the flush", receipt(verdict().Want(200)).Status, "committed")
	weir.Do("GET /tables/t/commits/one?digest="+strings.Repeat("0", 64), "").WantProblem(422, "id_reused")
	equal(t, "files", weirtest.Paths(weir.List("t")), []string{"a", "fills-the-batch000000"})
}

func TestAWindowEndsByItself(t *testing.T) {
	_, weir := start(t, `{"batching": {"windowMs": 1500}}`)
	weir.Do("POST /tables/t/commits?wait=0", adding("", "a")).Want(202)
	weir.Add("t", "b", 1)
	equal(t, "files", weir.Table("t").Files, 2)
}

func TestOverwritingAPartitionAndMovingOffsets(t *testing.T) {
	_, weir := start(t, `{"verifyFiles": false, "schema": [{"name": "n", "type": "long"}, {"name": "v", "type": "long"}], "partitionBy": ["n"]}`)
	weir.Add("t", "n=1/old", 3)
	weir.Add("t", "n=__HIVE_DEFAULT_PARTITION__/null", 1)
	overwrite := `{"removePartitions": [{"n": "01"}], "add": [{"path": "new", "size": 7, "rows": 1, "partition": {"n": "+1"}}],
		"offsets": [{"source": "clicks", "from": 5, "to": 9}]}`
	weir.Do("POST /tables/t/commits", overwrite).Want(200)
	equal(t, "removed in the log", readLog(weir.Client, "after=2")[0].Commits[0].Removed, []string{"n=1/old000000", "n=1/old000001", "n=1/old000002"})
	equal(t, "partitions", string(weir.Do("GET /tables/t/partitions", "").Body),
		`{"partitions":[{"bytes":7,"files":1,"partition":{"n":"1"},"rows":1},{"bytes":1000,"files":1,"partition":{"n":null},"rows":10}]}`+"\n")

	weir.Do("POST /tables/t/commits", `{"offsets": [{"source": "clicks", "from": 5, "to": 9}], "remove": ["new"]}`).WantProblem(409, "offset_conflict", "9")
	weir.Do("POST /tables/t/commits", `{"offsets": [{"source": "clicks", "from": 9, "to": 12}]}`).Want(200)
	equal(t, "offsets", weirtest.As[api.OffsetPage](weir.Do("GET /tables/t/offsets", "")).Offsets, []api.Offset{{Source: "clicks", Offset: 12}})
	equal(t, "files", weir.Table("t").Files, 2)
}

func TestBadCommitsNameTheirFieldAndQueueNothing(t *testing.T) {
	_, weir := start(t, `{"verifyFiles": false, "schema": [{"name": "day", "type": "date"}, {"name": "v", "type": "long"}], "partitionBy": ["day"]}`)
	file := func(fields string) string { return `{"add": [{` + fields + `}]}` }
	path := func(path string) string { return file(`"path": "` + path + `", "size": 1, "rows": 1`) }
	const sound = `"path": "day=2001-01-01/a", "size": 1, "rows": 1`
	const huge = `"size": 9223372036854775807, "rows": 1`
	const largest = `"size": 70368744177664, "rows": 8796093022208`
	for body, field := range map[string]string{
		`{}`: "no change", `{"add": [`: "ends too early", `{"adds": []}`: "adds", `{"add": {}}`: "add must be a list",
		`{"id": "a b", "remove": ["a"]}`: "id", `{"remove": ["a", "a"]}`: "remove[1]", `{"remove": [1]}`: "remove[0]",
		`{"removePartitions": [{}]}`: "day", `{"offsets": [{"source": "s", "to": 1}]}`: "offsets[0].from",
		`{"job": {"id": "a", "token": "b"}}`: "job", `{"follows": true}`: "follows",
		`{"remove": ["a",]}`: "comma", `{"offsets": [{"source": "s", "from": null, "to": 1}]}`: "offsets[0].from",
		file(`"path": "a", "size": 1, "rows": null`): "add[0].rows", "\xff\xfe{\x00}\x00": "UTF-16",
		path("../a"): "add[0].path", path("/a"): "add[0].path", path("_a"): "add[0].path", path(`a\u0000`): "NUL",
		path("a\xff"): "add[0].path", path(strings.Repeat("a", 1024)): "1024", path("a"): "add[0].partition", path("day=x/a"): "date",
		file(`"path": "a", "rows": 1`): "add[0].size", file(`"path": "a", "size": 1, "rows": -1`): "add[0].rows",
		file(`"path": "a", "size": 1.5, "rows": 1`): "add[0].size", file(sound + `, "partition": {"day": 1}`): "partition.day",
		file(sound + `, "stats": {"min": {}}`): "min", file(sound + `}, {` + sound): "twice",
		file(`"path": "day=2001-01-01/a", ` + huge + `}, {"path": "day=2001-01-01/b", ` + huge): "the limit is",
	} {
		weir.Do("POST /tables/t/commits", body).WantProblem(400, "invalid_request", field)
	}
	weir.Do("POST /tables/t/commits?wait=-1", file(sound)).WantProblem(400, "invalid_request", "wait")
	weir.Do("POST /tables/t/commits", weirtest.JSON(api.Commit{Add: weirtest.Files("day=2001-01-01/", 10_001)})).WantProblem(413, "too_large")
	weir.Do("POST /tables/t/commits", strings.Repeat(" ", 8<<20+1)).WantProblem(413, "too_large")
	weir.Do("POST /tables/u/commits", file(sound)).WantProblem(404, "table_not_found")
	equal(t, "the first version", receipt(weir.Do("POST /tables/t/commits", file(`"path": "day=2001-01-01/big", `+largest))).Version, 1)
	equal(t, "the version after the largest file", receipt(weir.Do("POST /tables/t/commits", file(sound))).Version, 2)
}

func TestBulkItemsFailOneByOne(t *testing.T) {
	for _, maxCommits := range []int{1, 2, 10_000} {
		t.Run(fmt.Sprint("maxCommits ", maxCommits), func(t *testing.T) {
			_, weir := start(t, fmt.Sprintf(`{"batching": {"maxCommits": %d}}`, maxCommits))
			weir.Create("u", `{}`)
			add := func(table, path string) string {
				return `{"table": "` + table + `", "add": [{"path": "` + path + `", "size": 1, "rows": 1}]}`
			}
			list := func(ordered bool, items ...string) string {
				return fmt.Sprintf(`{"ordered": %v, "commits": [%s]}`, ordered, strings.Join(items, ","))
			}
			const missing, malformed = `{"table": "t", "remove": ["missing"]}`, `{"table": "t", "add": 1, "add": 2}`
			equal(t, "unordered", bulk(weir.Client, "", list(false, add("t", "a"), malformed, add("nowhere", "a"), missing, `7`, add("t", "b"))),
				[]string{"committed", "refused invalid_request", "refused table_not_found", "rejected file_not_found", "refused invalid_request", "committed"})
			equal(t, "ordered", bulk(weir.Client, "", list(true, add("t", "c"), missing, add("u", "a"), add("t", "d"), malformed, add("t", "e"))),
				[]string{"committed", "rejected file_not_found", "committed", "refused skipped", "refused skipped", "refused skipped"})
			equal(t, "ordered after a refusal", bulk(weir.Client, "", list(true, malformed, add("t", "f"))), []string{"refused invalid_request", "refused skipped"})
			equal(t, "a skipped item sent again", bulk(weir.Client, "", list(true, add("t", "d"))), []string{"committed"})
			equal(t, "files", weirtest.Paths(weir.List("t")), []string{"a", "b", "c", "d"})
			for _, entry := range readLog(weir.Client, "") {
				if len(entry.Commits) > maxCommits {
					t.Errorf("version %d has %d commits", entry.Version, len(entry.Commits))
				}
			}
		})
	}
}

func TestTransactionsAnswerTheSameOnEveryRepeat(t *testing.T) {
	env, weir := start(t, `{}`)
	const commits = `[{"add": [{"path": "a", "size": 1, "rows": 1}]}, {"remove": ["missing"]}, {"add": [{"path": ".."}]}]`
	inline := `{"id": "one", "commits": ` + commits + `}`
	replies := together(4, func(int) weirtest.Reply { return weir.Do("POST /tables/t/transactions", inline) })
	first := weirtest.As[api.TransactionResult](replies[0].Want(200))
	equal(t, "outcomes", outcomes(first.Results), []string{"committed", "rejected file_not_found", "refused invalid_request"})
	for _, reply := range replies {
		equal(t, "a repeat", string(reply.Body), string(replies[0].Body))
	}
	weir.Do("POST /tables/t/transactions", `{"id": "one", "commits": [{"remove": ["a"]}]}`).WantProblem(422, "id_reused")

	key := weir.Table("t").TransactionPrefix + "mine.json"
	byObject := weirtest.JSON(api.Transaction{ID: "two", Object: key})
	weir.Do("POST /tables/t/transactions", byObject).WantProblem(400, "invalid_request", "does not exist")
	env.Put(env.Stores.Own(key), []byte(`{"formatVersion": 99, "commits": [{"remove": ["a"]}]}`))
	weir.Do("POST /tables/t/transactions", byObject).WantProblem(400, "invalid_request", "formatVersion")
	env.Put(env.Stores.Own(key), []byte(`{"formatVersion": 1, "commits": [{"remove": ["a"]}]}`))
	second := weir.Do("POST /tables/t/transactions", byObject).Want(200)
	env.Put(env.Stores.Own(key), []byte(`overwritten`))
	equal(t, "a repeat", string(weir.Do("POST /tables/t/transactions", byObject).Body), string(second.Body))
	entries := readLog(weir.Client, "")
	equal(t, "the log", []string{entries[0].ID, entries[1].ID, entries[1].Commits[0].Removed[0]}, []string{"one", "two", "a"})
	weir.Do("POST /tables/t/transactions", `{"id": "three", "object": "elsewhere"}`).WantProblem(400, "invalid_request", "transactionPrefix")
}

func TestFlushingThroughTheCommitURL(t *testing.T) {
	t.Parallel()
	env := weirtest.New(t)
	// The committer never flushes, so every version must come through its transactions route.
	committer := env.Start(func(c *server.Config) { c.Hook = failAt(flush.Claimed) })
	weir := env.Start(func(c *server.Config) { c.CommitURL = committer.URL })
	weir.Create("t", `{"partitionBy": ["p"], "compaction": {"ratio": 1, "minFiles": 2}}`)
	weir.Add("t", "p=<é>/", 2)
	weir.Do("POST /tables/t/commits", `{"remove": ["missing"]}`).WantProblem(409, "file_not_found")
	weir.Complete(weir.Lease()).Want(200)
	for _, entry := range readLog(weir.Client, "") {
		equal(t, "the logged object is the worker's own", *entry.Object, weir.Table("t").TransactionPrefix+entry.ID+".json")
	}
	equal(t, "files", weir.Table("t").Files, 1)
	equal(t, "transactions that came over HTTP", env.Count(`SELECT count(*) FROM transactions WHERE reply IS NOT NULL`), 3)
}

func TestLargeBatchesKeepTheOrderOfTheQueue(t *testing.T) {
	_, weir, worker := startPaused(t, flush.Written, `{"batching": {"maxCommits": 1000}, "compaction": {"enabled": false}}`)
	// Each commit applies only directly after the one before it.
	const requests, commits = 8, 600
	for request := range int64(requests) {
		var list api.CommitList
		for at := request * commits; at < (request+1)*commits; at++ {
			list.Commits = append(list.Commits, api.TableCommit{Table: "t", Offsets: []api.OffsetMove{{Source: "s", From: at, To: at + 1}}})
		}
		weir.Do("POST /commits?wait=0", weirtest.JSON(list)).Want(200)
	}
	worker.release()
	equal(t, "commits applied", weir.Drained("t").Commits, requests*commits)
}

func TestAResendOfASkippedCommitStaysKnownWhileItIsQueued(t *testing.T) {
	_, weir := start(t, batchOf(100))
	const b = `{"table": "t", "id": "b", "add": [{"path": "b", "size": 1, "rows": 1}]}`
	bulk(weir.Client, "?wait=0", `{"ordered": true, "commits": [{"table": "t", "id": "a", "remove": ["missing"]}, `+b+`]}`)
	bulk(weir.Client, "?wait=0", `{"commits": [`+b+`]}`)
	weir.Patch("t", batchOf(2))
	weirtest.Eventually(t, "the ordered request is flushed", func() bool { return weir.Table("t").Queued == 1 })
	equal(t, "the resend", receipt(weir.Do("GET /tables/t/commits/b?wait=0", "").Want(200)).Status, "accepted")
}
