package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/server"
	"github.com/weir/weir/internal/test/weirtest"
)

const tight = `{"throttle": {"slowFiles": 20, "stopFiles": 40}}`

func TestATableSlowsAndThenStopsAlone(t *testing.T) {
	_, weir := start(t, tight)
	weir.Create("other", tight)
	first := weir.Add("t", "first", 19)
	var stages []string
	for i := 0; len(stages) < 3 && i < 300; i++ {
		if stage := weir.Drained("t").Admission; len(stages) == 0 || stage != stages[len(stages)-1] {
			stages = append(stages, stage)
		}
		weir.Do("POST /tables/t/commits?wait=0.5", adding("", fmt.Sprint("f", i)))
	}
	equal(t, "stages", stages, []string{"open", "slow", "stopped"})

	refused := weir.Do("POST /tables/t/commits?wait=0.1", adding("new", "new")).WantProblem(429, "throttled", "stopFiles")
	equal(t, "Retry-After", refused.Header.Get("Retry-After"), "1")
	weir.Do("GET /tables/t/commits/new", "").WantProblem(404, "commit_not_found")
	equal(t, "a resend", weir.Add("t", "first", 19), first)
	weir.Do("POST /tables/t/commits", adding(first.ID, "different")).WantProblem(422, "id_reused")
	equal(t, "a mixed request", bulk(weir.Client, "?wait=1", `{"commits": [
		{"table": "t", "add": [{"path": "x", "size": 1, "rows": 1}]},
		{"table": "other", "add": [{"path": "x", "size": 1, "rows": 1}]}]}`)[0], "refused throttled")
	weir.Commit("t", api.Commit{Offsets: []api.OffsetMove{{Source: "s", To: 1}}})
	weir.Add("other", "f", 5)
	equal(t, "the other table", fmt.Sprint(weir.Table("other").Admission, weir.Table("other").Files), "open6")
	equal(t, "the metric", weir.Metric(`weir_admission{table="t"}`), 2)
}

func TestEveryWayOutReopensTheTable(t *testing.T) {
	patch := func(settings string) func(*weirtest.Client) {
		return func(c *weirtest.Client) { c.Patch("t", settings) }
	}
	paths := weirtest.Paths(weirtest.Files("f", 40))
	for name, relieve := range map[string]func(*weirtest.Client){
		"a result":          func(c *weirtest.Client) { c.Complete(c.Lease()).Want(200) },
		"quarantine":        func(c *weirtest.Client) { c.Fail(c.Lease(), api.Failure{BadInputs: paths[:35]}) },
		"removing files":    func(c *weirtest.Client) { c.Commit("t", api.Commit{Remove: paths[:30]}) },
		"removing all":      func(c *weirtest.Client) { c.Commit("t", api.Commit{RemovePartitions: []api.Partition{{}}}) },
		"higher limits":     patch(`{"throttle": {"slowFiles": 42, "stopFiles": 43}}`),
		"no limit":          patch(`{"throttle": {"stopFiles": 0}}`),
		"no compaction":     patch(noCompaction),
		"a smaller target":  patch(`{"compaction": {"targetBytes": 2000}}`),
		"a higher minFiles": patch(`{"compaction": {"minFiles": 50}, "throttle": {"slowFiles": 50, "stopFiles": 50}}`),
	} {
		t.Run(name, func(t *testing.T) {
			env, weir := start(t, tight)
			other := env.Start()
			weir.Add("t", "f", 40)
			equal(t, "admission", other.Table("t").Admission, "stopped")
			held := weirtest.Later(func() weirtest.Reply { return other.Do("POST /tables/t/commits?wait=25", adding("", "held")) })
			relieve(weir.Client)
			held().Want(200)
			weirtest.Eventually(t, "the table is open", func() bool { return other.Table("t").Admission == "open" })
		})
	}
}

func TestAStopHoldsUntilTheBacklogIsATenthLower(t *testing.T) {
	_, weir := start(t, `{"throttle": {"slowFiles": 40, "stopFiles": 40}, "compaction": {"ratio": 1000}}`)
	weir.Add("t", "f", 40)
	equal(t, "the job, though no run passes the ratio", weir.Lease().Kind, "emergency")
	paths := weirtest.Paths(weir.List("t"))
	weir.Commit("t", api.Commit{Remove: paths[:3]})
	equal(t, "at 37", weir.Drained("t").Admission, "stopped")
	equal(t, "the next job", weir.Lease().Kind, "emergency")
	weir.Commit("t", api.Commit{Remove: paths[3:4]})
	equal(t, "at 36", weir.Drained("t").Admission, "open")
}

func TestAFullQueueKeepsRoomForResults(t *testing.T) {
	t.Parallel()
	weir := weirtest.New(t).Start(func(c *server.Config) { c.MaxQueuedCommits = 4 })
	weir.Create("t", pairs)
	weir.Add("t", "f", 2)
	job := weir.Lease()
	weir.Patch("t", batchOf(100))
	weir.Drained("t")
	for i := range 4 {
		weir.Do("POST /tables/t/commits?wait=0", adding("", fmt.Sprint(i))).Want(202)
	}
	weir.Do("POST /tables/t/commits", adding("", "over")).WantProblem(429, "queue_full")
	weir.Do("POST /tables/t/commits?wait=0", adding("", "0")).Want(202)
	weir.Do("POST /jobs/"+job.ID+"/complete?wait=0", weirtest.JSON(weirtest.Result(job))).Want(202)
	weir.Patch("t", `{"batching": {"windowMs": 0}}`)
	weir.Complete(job).Want(200)
	equal(t, "files", weir.Table("t").Files, 5)
}

func TestAQueuedOrderedRequestIsNeverReportedAsThrottled(t *testing.T) {
	_, weir := start(t, `{"throttle": {"slowFiles": 10, "stopFiles": 10}, "batching": {"windowMs": 60000}}`)
	list := api.CommitList{Ordered: true}
	for _, prefix := range []string{"a", "b", "c"} {
		list.Commits = append(list.Commits, api.TableCommit{Table: "t", Add: weirtest.Files(prefix, 6)})
	}
	for range 2 {
		equal(t, "outcomes", bulk(weir.Client, "?wait=0", weirtest.JSON(list)), []string{"accepted", "accepted", "accepted"})
	}
}

func TestAResendIsNotRefusedWhileItsVerdictCannotBeRead(t *testing.T) {
	env, weir := start(t, tight)
	weir.Add("t", "f", 40)
	env.Exec(`ALTER TABLE verdicts RENAME TO hidden`)
	weir.Do("POST /tables/t/commits?wait=0", weirtest.JSON(api.Commit{Add: weirtest.Files("f", 40)})).WantProblem(503, "unavailable", "stopFiles")
}

func TestARemovalOpensTheTableForTheAddsBehindIt(t *testing.T) {
	_, weir := start(t, tight)
	weir.Add("t", "f", 40)
	equal(t, "outcomes", bulk(weir.Client, "", `{"ordered": true, "commits": [
		{"table": "t", "removePartitions": [{}]}, {"table": "t", "add": [{"path": "a", "size": 1, "rows": 1}]}]}`), []string{"committed", "committed"})
	equal(t, "files", weirtest.Paths(weir.List("t")), []string{"a"})
}

func TestHeldWritersCannotCrowdOutOtherTables(t *testing.T) {
	_, weir := start(t, tight)
	weir.Create("other", noCompaction)
	weir.Add("t", "f", 40)
	large := func(i int) string {
		return weirtest.JSON(api.Commit{Add: weirtest.Files(fmt.Sprint(strings.Repeat("x", 200), i, "-"), 10_000)})
	}
	refused := make(chan weirtest.Reply, 4)
	writers := weirtest.Later(func() []bool {
		return together(4, func(i int) bool { refused <- weir.Do("POST /tables/t/commits?wait=25", large(i)); return true })
	})
	(<-refused).WantProblem(429, "throttled")
	weir.Do("POST /tables/other/commits", large(0)).Want(200)
	weir.Patch("t", noCompaction)
	writers()
	equal(t, "the held writers' files", weir.Table("t").Files, 30_040)
}
