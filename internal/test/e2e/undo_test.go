package e2e

import (
	"slices"
	"testing"
	"time"

	"github.com/weir/weir/api"
	"github.com/weir/weir/batching/flush"
	"github.com/weir/weir/internal/test/weirtest"
)

func TestALargeRestoreGoesInParts(t *testing.T) {
	env, weir := start(t, noCompaction)
	weir.Add("t", "b", 6000)
	before := time.Now()
	weir.Commit("t", api.Commit{RemovePartitions: []api.Partition{{}}, Add: slices.Concat(weirtest.Files("a", 3000), weirtest.Files("c", 3000))})
	at := before.UTC().Format(time.RFC3339Nano)
	equal(t, "the version of a time", weirtest.As[api.FilePage](weir.Do("GET /tables/t/files?limit=1&at="+at, "")).Version, 1)
	done := receipt(weir.Do("POST /tables/t/restore", `{"id": "u", "at": "`+at+`"}`).Want(200))
	equal(t, "counts", [2]int64{*done.Added, *done.Removed}, [2]int64{6000, 6000})
	equal(t, "files", weirtest.Paths(weir.List("t")), weirtest.Paths(weirtest.Files("b", 6000)))
	weir.Do("POST /tables/t/restore", `{"id": "u", "version": 1}`).WantProblem(422, "id_reused")
	weir.Do("POST /tables/t/restore", `{}`).WantProblem(400, "invalid_request", "version or at")
	weir.Do("POST /tables/t/commits", `{"undo": {}}`).WantProblem(400, "invalid_request", "undo")
	weir.Do("POST /tables/t/revert", `{"fromVersion": 3}`).Want(200)
	equal(t, "files after the undo was undone", weir.List("t")[0].Path, "a000000")
	equal(t, "kinds", readLog(weir.Client, "kind=change&after=2")[0].Commits[0].Kind, "change")
	equal(t, "appends among them", len(readLog(weir.Client, "kind=append&after=2")[0].Commits), 0)

	weir.Patch("t", `{"retention": {"removedFileSeconds": 1}}`)
	weirtest.Eventually(t, "clean-up has passed", func() bool { return env.Table("t").OldestVersion == 4 })
	weir.Do("POST /tables/t/restore", `{"version": 1}`).WantProblem(410, "version_expired")
	weir.Do("POST /tables/t/revert", `{"fromVersion": 4}`).WantProblem(410, "version_expired")
}

func TestARevertNamesTheCommitInTheWay(t *testing.T) {
	_, weir := start(t, rowTable)
	weir.Patch("t", `{"ingest": {"windowMs": 60000}}`)
	weir.Append("t", "id=bad-0", row(0))
	first := weir.List("t")[0].Path
	weir.Commit("t", api.Commit{ID: "rewrite", Remove: []string{first}, Add: weirtest.Files("k=0/", 1)})
	weir.Do("POST /tables/t/revert", `{"fromVersion": 1, "toVersion": 1}`).WantProblem(409, "cannot_revert", `"rewrite"`)
	equal(t, "version", weir.Table("t").Version, 3)
}

func TestUndeleteBringsAllBack(t *testing.T) {
	env, weir := start(t, rowTable)
	other := env.Start()
	first := weir.Append("t", "id=a&source=s&from=0&to=5", row(0))
	weir.Do("PUT /tables/t/stages/s", "").Want(201)
	weir.Do("DELETE /tables/t", "").Want(204)
	other.Do("GET /tables/t", "").Want(404)
	weir.Create("t", "{}")
	weir.Do("POST /tables/t/undelete", "").WantProblem(409, "table_exists", "rename")
	weir.Do("DELETE /tables/t?purge=true", "").Want(204)

	back := weirtest.As[api.Table](weir.Do("POST /tables/t/undelete", "").Want(200))
	equal(t, "a setting", *back.Compaction.Enabled, false)
	equal(t, "the verdict", other.Append("t", "id=a&source=s&from=0&to=5", row(0)), first)
	other.Do("POST /tables/t/rows?source=s&from=0&to=1", row(1)).WantProblem(409, "offset_conflict")
	weir.Do("GET /tables/t/stages/s", "").Want(200)
	equal(t, "the published version", weir.AwaitPublished("t"), 2)
	other.Append("t", "source=s&from=5&to=6", row(1))
	equal(t, "ids", weir.IDs("t"), upTo(2))

	place := `{"location": "s3://` + env.Config.Bucket + `/place/"}`
	weir.Create("opaque", place)
	weir.Do("DELETE /tables/opaque", "").Want(204)
	weir.Create("heir", place)
	weir.Do("POST /tables/opaque/undelete", "").WantProblem(409, "location_in_use")
	weir.Do("POST /tables/never/undelete", "").WantProblem(404, "table_not_found")
}

func TestPartitionsExpire(t *testing.T) {
	_, weir := start(t, `{"verifyFiles": false, "schema": [{"name": "id", "type": "long"}, {"name": "ts", "type": "timestamp"}], "partitionBy": ["day(ts)"]}`)
	weir.Append("t", "", `{"id": 0, "ts": "2001-01-01"} {"id": 1} {"id": 2, "ts": "`+time.Now().Add(time.Hour).Format(time.RFC3339)+`"}`)
	weir.Do("PATCH /tables/t", `{"retention": {"expire": {"partition": "ts", "afterSeconds": 1}}}`).WantProblem(400, "invalid_request", "ts_day")
	weir.Patch("t", `{"retention": {"expire": {"partition": "ts_day", "afterSeconds": 1}}}`)
	equal(t, "by", readLog(weir.Client, "after=2")[0].Commits[0].By, "weir")
	equal(t, "ids", weir.IDs("t"), []int64{1, 2})
	weir.Patch("t", `{"retention": {"expire": null}}`)
	equal(t, "the setting", weir.Table("t").Retention.Expire, nil)
}

func TestARevertThatCouldBringDeletedRowsBackIsRefused(t *testing.T) {
	_, weir := start(t, `{"partitionBy": ["k"], "compaction": {"allowRowChange": true}}`)
	weir.Add("t", "k=0/old", 1)
	weir.Commit("t", api.Commit{Remove: []string{"k=0/old000000"}, Add: weirtest.Files("k=0/new", 1)})
	weir.Commit("t", api.Commit{ID: "mixed", Remove: []string{"k=0/new000000"}, RemovePartitions: []api.Partition{{"k": new("1")}}})
	weir.Do("POST /tables/t/revert", `{"fromVersion": 2, "toVersion": 2}`).WantProblem(409, "cannot_revert", `"mixed"`)

	weir.Add("t", "k=2/", 10)
	weir.Complete(weir.Lease()).Want(200)
	weir.Do("POST /tables/t/revert", `{"fromVersion": 4, "toVersion": 4}`).WantProblem(409, "cannot_revert", "allowRowChange")
}

func TestAStalledFlushDoesNotOutliveADeletion(t *testing.T) {
	env, weir, worker := startPaused(t, flush.Written, noCompaction)
	weir.Do("POST /tables/t/commits?wait=0", adding("", "before")).Want(202)
	<-worker.reached
	// A deletion gives up only on a queue whose flushing fails.
	env.Exec(`UPDATE tables SET revision = revision + 1, head = (head::jsonb || '{"troubles": {"flushing": "stalled"}}')::json`)
	weir.Do("DELETE /tables/t", "").Want(204)
	weir.Do("POST /tables/t/undelete", "").Want(200)
	worker.release()
	weir.Do("POST /tables/t/commits", adding("", "after")).Want(200)
	equal(t, "files", weirtest.Paths(weir.List("t")), []string{"after"})
}
