package compat

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/weirtest"
)

// adds is the member of a commit that adds one file.
func adds(path string) string {
	return fmt.Sprintf(`"add": [{"path": %q, "size": 1000, "rows": 10}]`, path)
}

func TestVerdictsStand(t *testing.T) {
	onEachRelease(t, func(t *testing.T, release proctest.Weir) {
		const commit = "POST /tables/t/commits"
		old := startReleased(t, release)
		old.Create("t", `{"partitionBy": ["day"]}`)
		before := transcript{to: old}
		// Between them the bodies use every member that a digest covers.
		before.do(http.StatusOK, commit, `{"id": "rich", "offsets": [{"source": "s", "from": 0, "to": 5}], "add": [
		{"path": "é <&>", "size": 1, "rows": 2, "partition": {"day": null}, "stats": {"minValues": {"z": 1.50, "a": "x"}}},
		{"path": "day=1/a", "size": 3, "rows": 4}, {"path": "day=2/b", "size": 5, "rows": 6}]}`)
		before.do(http.StatusOK, commit, `{`+adds("day=3/named-by-digest")+`}`)
		before.do(http.StatusOK, commit, `{"id": "removal", "remove": ["day=1/a"], "removePartitions": [{"day": "2"}]}`)
		before.do(http.StatusConflict, commit, `{"id": "rejected", "remove": ["day=4/late"]}`).WantProblem(http.StatusConflict, "file_not_found")
		// If it were judged again, the rejected commit would now apply.
		before.do(http.StatusOK, "POST /commits", `{"commits": [{"table": "t", "id": "late", `+adds("day=4/late")+`}]}`)
		before.do(http.StatusOK, "POST /tables/t/transactions", `{"id": "import", "commits": [{`+adds("day=5/c")+`}, {"remove": ["day=5/none"]}]}`)
		for _, path := range []string{"/commits/rich", "/commits/rejected", "/files", "/files?version=1", "/log", "/offsets", "/partitions"} {
			before.do(http.StatusOK, "GET /tables/t"+path, "")
		}
		weirtest.Equal(t, "the version before the upgrade", old.Drained("t").Version, 5)
		drained := transcript{to: old}
		drained.do(http.StatusOK, "GET /tables/t", "")

		current := old.upgrade()
		before.wantSameFrom(current)
		current.Drained("t")
		drained.wantSameFrom(current)
		for _, id := range []string{"rich", "rejected"} {
			current.Do(commit, `{"id": "`+id+`", `+adds("day=6/other")+`}`).WantProblem(http.StatusUnprocessableEntity, "id_reused")
		}
		next := current.Commit("t", api.Commit{Offsets: []api.OffsetMove{{Source: "s", From: 5, To: 6}}})
		weirtest.Equal(t, "the next version", next.Version, 6)
	})
}

func TestQueuedCommitsAreJudged(t *testing.T) {
	onEachRelease(t, func(t *testing.T, release proctest.Weir) {
		old := startReleased(t, release)
		old.Create("t", `{"compaction": {"leaseSeconds": 3600}}`)
		old.Add("t", "small", 10)
		job := old.Lease()
		old.Drained("t")
		// The window keeps the release from flushing.
		old.Patch("t", `{"batching": {"windowMs": 60000}}`)
		queue := func(path, body string) api.Receipt {
			return weirtest.As[api.Receipt](old.Do("POST "+path+"?wait=0", body).Want(http.StatusAccepted))
		}
		single := queue("/tables/t/commits", `{"id": "single", "offsets": [{"source": "s", "from": 0, "to": 5}], `+adds("single")+`}`)
		clash := queue("/tables/t/commits", `{"id": "clash", `+adds("single")+`}`)
		result := queue("/jobs/"+job.ID+"/complete", weirtest.JSON(weirtest.Result(job)))
		ordered := weirtest.As[api.ReceiptList](old.Do("POST /commits?wait=0", `{"ordered": true, "commits": [
		{"table": "t", "id": "first", `+adds("first")+`},
		{"table": "t", "id": "failing", "remove": ["none"]},
		{"table": "t", "id": "skipped", `+adds("skipped")+`}]}`).Want(http.StatusOK)).Results
		last := queue("/tables/t/commits", `{"id": "last", `+adds("last")+`}`)
		weirtest.Equal(t, "queued commits", old.Table("t").Queued, 7)
		old.process.Terminate()
		weirtest.Equal(t, "the version that the release left", old.env.Count(`SELECT version FROM tables`), 1)

		current := serve(old.env, proctest.Current)
		current.Patch("t", `{"batching": {"windowMs": 0}}`)
		current.Drained("t")
		for _, accepted := range []api.Receipt{single, result, ordered[0], last} {
			weirtest.Equal(t, accepted.ID, current.verdict(accepted), "committed")
		}
		weirtest.Equal(t, "clash", current.verdict(clash), "file_exists")
		weirtest.Equal(t, "failing", current.verdict(ordered[1]), "file_not_found")
		current.Do("GET /tables/t/commits/skipped?wait=0", "").WantProblem(http.StatusNotFound, "commit_not_found")
		weirtest.Equal(t, "files", weirtest.Paths(current.List("t")), []string{job.OutputPrefix + "0.parquet", "first", "last", "single"})
		offsets := weirtest.As[api.OffsetPage](current.Do("GET /tables/t/offsets", "").Want(http.StatusOK))
		weirtest.Equal(t, "offsets", offsets.Offsets, []api.Offset{{Source: "s", Offset: 5}})
	})
}

// verdict follows up a receipt, and returns its status or the code of its rejection.
func (r replica) verdict(accepted api.Receipt) string {
	r.env.T.Helper()
	request := fmt.Sprintf("GET /tables/%s/commits/%s?digest=%s", accepted.Table, accepted.ID, accepted.Digest)
	receipt := weirtest.As[api.Receipt](r.Do(request, "").Want(http.StatusOK))
	if receipt.Error != nil {
		return receipt.Error.Code
	}
	return receipt.Status
}
