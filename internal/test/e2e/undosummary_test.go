package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/test/weirtest"
)

func startWithWriters(t *testing.T, settings string) (weir *weirtest.Client, send func(writer, id string, rows ...int)) {
	env := weirtest.New(t)
	weir = env.Start().Client
	guarded := env.Start(env.WithTokens("writer ann-secret name=ann\nwriter bo-secret name=bo\n"))
	weir.Create("t", `{"schema": [{"name": "id", "type": "long"}]`+settings+`}`)
	return weir, func(writer, id string, rows ...int) {
		body := ""
		for _, n := range rows {
			body += fmt.Sprintf(`{"id": %d}`, n)
		}
		env.Client(guarded.URL, writer+"-secret").Do("POST /tables/t/rows?id="+id, body).Want(200)
	}
}

func summaryOf(reply weirtest.Reply) string {
	r := weirtest.As[api.Receipt](reply.Want(200))
	return fmt.Sprintf("%d commits by %v: %d out, %d back", *r.Commits, r.Writers, *r.RowsRemoved, *r.RowsRestored)
}

func TestAnUndoCountsRowsCommitsAndWriters(t *testing.T) {
	t.Parallel()
	weir, send := startWithWriters(t, `, "ingest": {"windowMs": 60000}`)
	send("ann", "a1", 1, 2, 3)
	send("bo", "b1", 4)
	weir.List("t")
	send("bo", "b2", 5)
	weir.List("t")
	defer weir.Compactor()()
	weir.CompactTo("t", 1)
	for _, c := range [][3]string{
		{"revert", `"fromVersion": 1, "by": "bo"`, "2 commits by [bo]: 2 out, 0 back"},
		{"revert", `"fromVersion": 1`, "3 commits by [ann bo]: 5 out, 0 back"},
		{"revert", `"fromVersion": 1, "by": "bob"`, "0 commits by []: 0 out, 0 back"},
		{"restore", `"version": 1`, "2 commits by [bo]: 2 out, 0 back"},
	} {
		weirtest.Equal(t, c[1], summaryOf(weir.Do("POST /tables/t/"+c[0], `{"dryRun": true, `+c[1]+`}`)), c[2])
	}
	for _, what := range []string{"the revert", "its resend"} {
		weirtest.Equal(t, what, summaryOf(weir.Do("POST /tables/t/revert", `{"id": "u", "fromVersion": 1, "by": "ann"}`)), "1 commits by [ann]: 3 out, 0 back")
	}
	weirtest.Equal(t, "rows", weir.IDs("t"), []int64{4, 5})
}

func TestAnUndoOfUpsertsCountsWhatComesBack(t *testing.T) {
	t.Parallel()
	weir, send := startWithWriters(t, `, "key": ["id"]`)
	send("ann", "a1", 1, 2, 3)
	weir.Do("GET /tables/t/rows", "").Want(200)
	send("bo", "b1", 3, 4)
	weirtest.Equal(t, "summary", summaryOf(weir.Do("POST /tables/t/revert", `{"fromVersion": 1, "by": "bo"}`)), "1 commits by [bo]: 2 out, 1 back")
}

func TestARestoreCanRefuseLaterCommits(t *testing.T) {
	t.Parallel()
	weir, send := startWithWriters(t, ``)
	send("ann", "good", 1)
	send("bo", "bad", 2)
	restore := func(seen int64) weirtest.Reply {
		return weir.Do("POST /tables/t/restore", fmt.Sprintf(`{"version": 1, "ifVersion": %d}`, seen))
	}
	dryRun := func() int64 {
		return weirtest.As[api.Receipt](weir.Do("POST /tables/t/restore", `{"version": 1, "dryRun": true}`)).Version
	}
	seen := dryRun()
	send("ann", "later", 3)
	restore(seen).WantProblem(409, "version_changed", `"later"`)
	restore(1000).WantProblem(409, "version_changed", "no version 1000")
	weirtest.Equal(t, "rows", weir.IDs("t"), []int64{1, 2, 3})

	seen = dryRun()
	defer weir.Compactor()()
	weir.CompactTo("t", 1)
	restore(seen).Want(200)
	weirtest.Equal(t, "rows after only compaction came between", weir.IDs("t"), []int64{1})
}

func TestTheLogIsFiltered(t *testing.T) {
	t.Parallel()
	weir, send := startWithWriters(t, `, "ingest": {"windowMs": 60000}`)
	send("ann", "x1", 1)
	send("bo", "x2", 2)
	send("ann", "y3", 3)
	second := weirtest.As[api.LogPage](weir.Do("GET /tables/t/log", "")).Entries[1].CommittedAt
	for query, want := range map[string]string{"by=ann": "x1y3", "idPrefix=x": "x1x2", "by=bo&idPrefix=y": "", "since=" + second.UTC().Format(time.RFC3339Nano): "x2y3"} {
		got := ""
		for _, entry := range weirtest.As[api.LogPage](weir.Do("GET /tables/t/log?"+query, "")).Entries {
			for _, commit := range entry.Commits {
				got += commit.ID
			}
		}
		weirtest.Equal(t, query, got, want)
	}
}

func TestOnlyAMendedFileLeavesQuarantineWhenChecked(t *testing.T) {
	t.Parallel()
	weir, send := startWithWriters(t, `, "verifyFiles": false`)
	send("ann", "a", 1)
	sound := weir.List("t")[0].Path
	weir.Add("t", "missing", 2)
	weir.Do("POST /tables/t/compactions", "").Want(202)
	job := weir.Lease()
	weir.Fail(job, api.Failure{Reason: "torn", BadInputs: weirtest.Paths(weir.List("t"))})
	release := func(query string) (paths []string) {
		for _, file := range weirtest.As[api.QuarantinePage](weir.Do("DELETE /tables/t/quarantine?"+query, "")).Files {
			paths = append(paths, file.Path)
		}
		return paths
	}
	weirtest.Equal(t, "checked", release("check=true"), []string{sound})
	weirtest.Equal(t, "by path", release("path=missing000001"), []string{"missing000001"})
	weirtest.Equal(t, "left", *weir.Table("t").Quarantined, 1)
}
