package contain

import (
	"bytes"
	"fmt"
	"log/slog"
	"math"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/server"
	"github.com/weir/weir/internal/service/repair"
	"github.com/weir/weir/internal/test/weirtest"
)

const briefRetention = `{"compaction": {"enabled": false}, "retention": {"removedFileSeconds": 1}}`

func TestOneFileCannotFillATablesCounts(t *testing.T) {
	_, c := start(newEnv(t), noCompaction)
	for field, file := range map[string]api.File{"size": {Path: "a", Size: math.MaxInt64}, "rows": {Path: "b", Rows: math.MaxInt64}} {
		c.Do("POST /tables/t/commits", weirtest.JSON(api.Commit{Add: []api.File{file}})).WantProblem(400, "invalid_request", field, "limit")
	}
	c.Add("t", "innocent", 1)
}

// commitAndRemove leaves files for clean-up, all in one of its steps.
func commitAndRemove(c *weirtest.Client, paths ...string) {
	var commit api.Commit
	for _, path := range paths {
		commit.Add = append(commit.Add, api.File{Path: path, Size: 1, Rows: 1})
	}
	c.Commit("t", commit)
	c.Commit("t", api.Commit{Remove: paths})
}

func TestANameThatTheStoreCannotHoldStopsNoCleanUp(t *testing.T) {
	env := newEnv(t)
	_, c := start(env, briefRetention, "--upload-life", "1")
	long := strings.Repeat("n", 300)
	c.Do("POST /tables/t/uploads", weirtest.JSON(api.UploadRequest{Paths: []string{long + "-upload"}})).Want(200)
	env.Put(place(env, "plain"), []byte("x"))
	commitAndRemove(c, long, "plain")
	weirtest.Eventually(t, "both files and the upload are done with", func() bool {
		return env.Count(`SELECT (SELECT count(*) FROM removed_files WHERE gone_at IS NULL) + (SELECT count(*) FROM leftovers)`) == 0
	})
	weirtest.Equal(t, "objects", env.Keys(place(env, "")), nil)
	awaitFiles(t, c, 0)
}

func TestAnObjectThatTheStoreKeepsIsSetAside(t *testing.T) {
	env := newEnv(t)
	refuse(env, func(r *http.Request, body string) (int, string) {
		if r.Method == http.MethodDelete && strings.HasSuffix(r.URL.Path, "/locked") || r.URL.Query().Has("delete") && strings.Contains(body, "/locked") {
			return http.StatusForbidden, "AccessDenied"
		}
		return 0, ""
	})
	_, c := start(env, briefRetention)
	for _, path := range []string{"locked", "plain", "later"} {
		env.Put(place(env, path), []byte("x"))
	}
	commitAndRemove(c, "locked", "plain")
	weirtest.Eventually(t, "the object is reported", func() bool { return len(c.DeadLetters("t")) == 1 })
	weirtest.Equal(t, "the dead letter", c.DeadLetters("t")[0].Body, place(env, "locked").Key)
	commitAndRemove(c, "later")
	weirtest.Eventually(t, "only that object is left", func() bool {
		return slices.Equal(env.Keys(place(env, "")), []string{place(env, "locked").Key})
	})
	awaitFiles(t, c, 0)
}

func TestALostTransactionObjectStopsNeitherPublishingNorSnapshots(t *testing.T) {
	env := newEnv(t)
	var objects atomic.Int64
	var lost atomic.Value
	refuse(env, func(r *http.Request, _ string) (int, string) {
		if r.Method == http.MethodPut && strings.Contains(r.URL.Path, "/w-") && objects.Add(1) == 2 {
			lost.Store(r.URL.Path)
		}
		if r.Method == http.MethodGet && r.URL.Path == lost.Load() {
			return http.StatusNotFound, "NoSuchKey"
		}
		return 0, ""
	})
	_, c := start(env, withSchema, "--snapshot-entries", "3")
	c.Add("t", "p=a/first", 2)
	c.Commit("t", api.Commit{Add: weirtest.Files("p=a/lost", 3), Remove: []string{"p=a/first000000"}})
	c.Add("t", "p=a/last", 1)
	c.AwaitPublished("t")
	weirtest.Eventually(t, "the publisher and the snapshot have reported it", func() bool { return len(c.DeadLetters("t")) == 2 })
	awaitFiles(t, c, 5)
	weirtest.Equal(t, "files in the Delta log", deltaFiles(env), 5)
}

// deltaFiles is how many files the actions in the table's Delta log leave.
func deltaFiles(env *weirtest.Env) (files int) {
	for _, key := range env.Keys(place(env, "_delta_log/")) {
		if strings.HasSuffix(key, ".json") {
			version := env.Get(objectkey.Location{Bucket: env.Config.Bucket, Key: key})
			files += bytes.Count(version, []byte(`{"add":`)) - bytes.Count(version, []byte(`{"remove":`))
		}
	}
	return files
}

func TestCommitAfterCommitFailingRaisesTheAlarmAndRejectsNone(t *testing.T) {
	env := newEnv(t)
	_, c := start(env, noCompaction)
	env.Exec(`ALTER TABLE live_files ADD CONSTRAINT faulty CHECK (false)`)
	var list api.CommitList
	for i := range 5 {
		list.Commits = append(list.Commits, api.TableCommit{Table: "t", Add: weirtest.Files(fmt.Sprint(i), 1)})
	}
	c.Do("POST /commits?wait=0", weirtest.JSON(list)).Want(200)
	c.AwaitLastError("t", "commit after commit fails")
	weirtest.Equal(t, "dead letters", len(c.DeadLetters("t")), 0)

	env.Exec(`ALTER TABLE live_files DROP CONSTRAINT faulty`)
	awaitFiles(t, c, 5)
}

func TestAnOperatorCanRejectTheCommitAtWhichFlushingHasStopped(t *testing.T) {
	env := newEnv(t)
	_, c := start(env, noCompaction)
	env.Exec(`ALTER TABLE live_files ADD CHECK (key NOT LIKE '%bad%')`)
	c.Do("POST /tables/t/commits", weirtest.Adding("bad1")).WantProblem(400, "invalid_request", "dead letter")
	c.Do("POST /tables/t/commits", weirtest.Adding("bad2")).WantProblem(400, "invalid_request", "dead letter")
	c.Do("POST /tables/t/commits?wait=0", weirtest.Adding("bad3")).Want(202)
	c.Do("POST /tables/t/commits?wait=0", weirtest.Adding("good")).Want(202)
	c.AwaitLastError("t", "weir reject t bad3")

	stores, err := server.OpenStores(t.Context(), env.Config.StoreConfig, slog.Default())
	weirtest.Must(t, err)
	defer stores.Close()
	err = repair.Reject(t.Context(), stores.ForRepair(), "t", "good")
	if err == nil || !strings.Contains(err.Error(), "has not stopped at") {
		t.Fatalf("rejecting an innocent commit gave %v", err)
	}
	subject.Output(env, "reject", "t", "bad3")
	awaitFiles(t, c, 1)
	weirtest.Equal(t, "dead letters", len(c.DeadLetters("t")), 3)
	c.Do("POST /tables/t/commits", weirtest.Adding("bad3")).WantProblem(400, "invalid_request", "operator")
}

func TestRemovingAReplacedFileSaysWhatBecameOfIt(t *testing.T) {
	_, c := start(newEnv(t), `{"compaction": {"ratio": 1, "minFiles": 2}}`)
	c.Add("t", "f", 2)
	job := c.Lease()
	c.Complete(job).Want(200)
	c.Do("POST /tables/t/commits", `{"remove": ["f000000"]}`).WantProblem(409, "file_not_found", "compaction has merged it", "stage")

	output := weirtest.Paths(weirtest.Result(job).Outputs)
	c.Commit("t", api.Commit{ID: "once", Remove: output})
	c.Do("POST /tables/t/commits", weirtest.JSON(api.Commit{ID: "twice", Remove: output})).WantProblem(409, "file_not_found", "removed already")
}
