package e2e

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/api"
	"github.com/weir/weir/batching/flush"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/server"
	"github.com/weir/weir/internal/service/checkpoint"
	"github.com/weir/weir/internal/service/cleanup"
	"github.com/weir/weir/internal/service/repair"
	"github.com/weir/weir/internal/test/weirtest"
)

const forgetful = `{"retention": {"removedFileSeconds": 1, "commitSeconds": 1, "logSeconds": 1}}`

// store commits files of the given paths, with objects behind them.
func store(env *weirtest.Env, c *weirtest.Client, name string, paths ...string) {
	var commit api.Commit
	location := env.Table(name).Location
	for _, path := range paths {
		env.Put(location.Join(path), []byte("data"))
		commit.Add = append(commit.Add, api.File{Path: path, Size: 4, Rows: 1})
	}
	c.Commit(name, commit)
}

// objects lists the data objects under a table's location.
func objects(env *weirtest.Env, name string) (paths []string) {
	location := env.Table(name).Location
	for _, key := range env.Keys(location) {
		if path := strings.TrimPrefix(key, location.Key); !strings.HasPrefix(path, "_") {
			paths = append(paths, path)
		}
	}
	return paths
}

func awaitObjects(t *testing.T, env *weirtest.Env, name string, want ...string) {
	t.Helper()
	weirtest.Eventually(t, fmt.Sprint("the objects are ", want), func() bool { return slices.Equal(objects(env, name), want) })
}

func verify(t *testing.T, env *weirtest.Env, name string) []string {
	t.Helper()
	report, err := repair.Verify(t.Context(), env.Stores.ForRepair(), name, repair.Options{})
	weirtest.Must(t, err)
	return report.Faults
}

func TestChangedRetentionCleansUpOnlyWhatIsTheTables(t *testing.T) {
	env, weir := start(t, noCompaction)
	weir.Create("t2", noCompaction)
	weir.Create("adopted", `{"location": "s3://`+env.Config.Bucket+`/lake"}`)
	for _, name := range []string{"t", "t2", "adopted"} {
		store(env, weir.Client, name, "kept", "removed")
		env.Put(env.Table(name).Location.Join("stranger"), nil)
		weir.Commit(name, api.Commit{Remove: []string{"removed"}})
	}
	equal(t, "the past version", len(filePage(weir.Client, "version=1").Files), 2)
	weir.Patch("adopted", forgetful)
	weir.Patch("t", forgetful)

	awaitObjects(t, env, "t", "kept", "stranger")
	weir.Do("GET /tables/t/files?version=1", "").WantProblem(410, "version_expired")
	for _, name := range []string{"t", "adopted"} {
		weirtest.Eventually(t, "the removed path is forgotten", func() bool {
			return weir.Do("POST /tables/"+name+"/commits", adding(ident.FreshID(), "removed")).Status == 200
		})
	}
	equal(t, "the other table", objects(env, "t2"), []string{"kept", "removed", "stranger"})
	equal(t, "the adopted table", objects(env, "adopted"), []string{"kept", "removed", "stranger"})
}

func TestNothingIsDeletedWhileTheLiveSetCannotBeRead(t *testing.T) {
	env, weir := start(t, noCompaction)
	store(env, weir.Client, "t", "kept", "removed")
	weir.Commit("t", api.Commit{Remove: []string{"removed"}})
	env.Exec(`ALTER TABLE live_files RENAME TO hidden`)
	weir.Patch("t", forgetful)
	weirtest.Eventually(t, "clean-up has condemned the file and failed", func() bool {
		return env.Table("t").OldestVersion == 2 && strings.Contains(weir.Table("t").LastError, "cleaning up")
	})
	failures := weir.Metric(`weir_cleanup_runs_total{success="false"}`)
	weirtest.Eventually(t, "it has tried again", func() bool { return weir.Metric(`weir_cleanup_runs_total{success="false"}`) > failures })
	equal(t, "objects", objects(env, "t"), []string{"kept", "removed"})
	env.Exec(`ALTER TABLE hidden RENAME TO live_files`)
	awaitObjects(t, env, "t", "kept")
}

func TestDeadOutputsAndAbandonedUploadsAreDeleted(t *testing.T) {
	t.Parallel()
	env := weirtest.New(t)
	weir := env.Start(func(c *server.Config) { c.UploadLife = 5 * time.Second })
	weir.Create("t", pairs)
	location := env.Table("t").Location
	store(env, weir.Client, "t", "a", "b")
	dead := weir.Lease()
	env.Put(location.Join(dead.OutputPrefix+"x"), nil)
	weir.Fail(dead, api.Failure{})
	running := weir.Lease()
	env.Put(location.Join(running.OutputPrefix+"x"), nil)
	upload(t, weir.Client, "abandoned", []byte("data"))
	upload(t, weir.Client, "committed", []byte("data"))
	weir.Do("POST /tables/t/commits", adding("", "committed")).Want(200)

	weir.Patch("t", `{"retention": {"removedFileSeconds": 1}}`)
	awaitObjects(t, env, "t", "a", "b", running.OutputPrefix+"x", "committed")
	weir.Do("POST /tables/t/commits", adding("", "abandoned")).WantProblem(409, "file_not_found")
}

func TestAnOrphanThatASlowWorkerCommitsIsKept(t *testing.T) {
	t.Parallel()
	env := weirtest.New(t)
	worker, cleaner := newPause(t, flush.Written), newPause(t, cleanup.FoundOrphans)
	weir := env.Start(func(c *server.Config) {
		c.Hook = func(step string) error { return errors.Join(worker.check(step), cleaner.check(step)) }
	})
	weir.Create("t", `{"retention": {"commitSeconds": 1}}`)
	weir.Do("POST /tables/t/commits?wait=0", adding("slow", "a")).Want(202)
	<-cleaner.reached
	worker.release()
	equal(t, "the commit", receipt(weir.Do("GET /tables/t/commits/slow", "")).Version, 1)
	runs := weir.Metric(`weir_cleanup_runs_total{success="true"}`)
	cleaner.release()
	weirtest.Eventually(t, "clean-up has ended", func() bool { return weir.Metric(`weir_cleanup_runs_total{success="true"}`) > runs })
	equal(t, "the log, read from its object", readLog(weir.Client, "")[0].Commits[0].ID, "slow")
}

func TestAWorkerThatStallsAcrossATrimChangesNothing(t *testing.T) {
	t.Parallel()
	env := weirtest.New(t)
	worker := newPause(t, flush.Written)
	stalled := env.Start(func(c *server.Config) { c.Hook = worker.check })
	stalled.Create("t", forgetful)
	stalled.Do("POST /tables/t/commits?wait=0", `{"removePartitions": [{}]}`).Want(202)
	<-worker.reached

	// The other replica takes over, and in time forgets both the verdict and the log.
	weir := env.Start()
	store(env, weir.Client, "t", "a")
	weirtest.Eventually(t, "all is forgotten", func() bool {
		return env.Count(`SELECT (SELECT count(*) FROM verdicts) + (SELECT count(*) FROM log)`) == 0 &&
			len(env.Keys(env.Stores.Own(objectkey.Transactions(env.Table("t").ID)))) == 0
	})
	version := weir.Table("t").Version
	worker.release()
	weirtest.Eventually(t, "the stalled flush is refused", func() bool { return stalled.Metric(`weir_flush_runs_total{success="false"}`) == 1 })
	equal(t, "the table", fmt.Sprint(weir.Table("t").Version, weirtest.Paths(weir.List("t"))), fmt.Sprint(version, []string{"a"}))
	weir.Do("GET /tables/t/log?after=0", "").WantProblem(410, "version_expired")
	equal(t, "a follower at the head", len(readLog(weir.Client, fmt.Sprint("wait=0&after=", version))), 0)
}

func TestVerifyAndRebuildAfterATrim(t *testing.T) {
	env, weir := start(t, `{"partitionBy": ["p"], "retention": {"logSeconds": 1}, "compaction": {"ratio": 1, "minFiles": 2}}`)
	store(env, weir.Client, "t", "p=1/a", "p=1/b", "p=2/c", "p=3/gone")
	weirtest.Eventually(t, "the log is trimmed", func() bool { return weir.Do("GET /tables/t/log", "").Status == 410 })
	weir.Patch("t", `{"retention": {"logSeconds": 1000}}`)
	store(env, weir.Client, "t", "p=4/d")
	weir.Do("POST /tables/t/commits", `{"removePartitions": [{"p": "3"}]}`).Want(200)
	job := weir.Lease()
	equal(t, "faults", verify(t, env, "t"), nil)
	files, partitions := weir.List("t"), weir.Do("GET /tables/t/partitions", "").Body

	env.Exec(`DELETE FROM live_files WHERE key LIKE '%/a'`)
	env.Exec(`UPDATE live_files SET key = key || 'x' WHERE key LIKE '%/c'`)
	env.Exec(`UPDATE live_files SET rows = 7 WHERE key LIKE '%/d'`)
	env.Exec(`DELETE FROM partitions`)
	equal(t, "faults", verify(t, env, "t"), []string{
		`"p=1/a" is in the log, but has no row`, `"p=2/c" is in the log, but has no row`,
		`"p=2/cx" has a row, but the log does not hold it`, `the row of "p=4/d" differs from the log`,
	})
	_, err := repair.Rebuild(t.Context(), env.Stores.ForRepair(), "t", io.Discard)
	weirtest.Must(t, err)
	equal(t, "the listing", weir.List("t"), files)
	equal(t, "the partitions", string(weir.Do("GET /tables/t/partitions", "").Body), string(partitions))
	equal(t, "faults", verify(t, env, "t"), nil)
	equal(t, "the job, planned again", weir.Lease().Inputs, job.Inputs)

	weirtest.Must(t, env.Stores.Objects.Delete(t.Context(), env.Config.Bucket, []string{env.Table("t").Location.Key + "p=4/d"}))
	equal(t, "faults", verify(t, env, "t"), []string{`the object of "p=4/d" is missing`})
	env.Put(env.Stores.Own(*readLog(weir.Client, "after=2")[0].Object), []byte(`{"formatVersion":1,"commits":[]}`))
	equal(t, "a changed transaction object", strings.Contains(verify(t, env, "t")[0], "digest"), true)
}

func TestCountsTriggerSnapshots(t *testing.T) {
	t.Parallel()
	env := weirtest.New(t)
	weir := env.Start(func(c *server.Config) { c.CheckpointEntries, c.CheckpointRemovals = 3, 10_000 })
	weir.Create("t", noCompaction)
	chunks := func(version int64) []checkpoint.Chunk {
		weirtest.Eventually(t, "there is a snapshot", func() bool { return env.Table("t").Checkpoints.Through == version })
		manifest, err := env.Stores.ForRepair().Checkpoints.Manifest(t.Context(), env.Table("t").Checkpoints.Installed)
		weirtest.Must(t, err)
		return manifest.Chunks
	}
	for _, prefix := range []string{"a", "b", "c"} {
		weir.Add("t", prefix, 10_000)
	}
	before := chunks(3)
	weir.Commit("t", api.Commit{Remove: weirtest.Paths(weirtest.Files("b", 10_000))})
	after, files := chunks(4), 0
	for _, chunk := range after {
		files += chunk.Files
	}
	equal(t, "files, with no tombstones", files, 20_000)
	equal(t, "the untouched first chunk", after[0], before[0])
}

func TestChurnLeavesNothingBehind(t *testing.T) {
	env, weir := start(t, `{"compaction": {"ratio": 1, "minFiles": 2}, "retention": {"removedFileSeconds": 1, "commitSeconds": 1, "logSeconds": 1}}`)
	const rows = `SELECT (SELECT count(*) FROM log) + (SELECT count(*) FROM verdicts) + (SELECT count(*) FROM transactions) +
		(SELECT count(*) FROM removed_files) + (SELECT count(*) FROM live_files) + (SELECT count(*) FROM jobs) + (SELECT count(*) FROM leftovers)`
	store(env, weir.Client, "t", "first")
	for round := range 2 {
		for i := range 20 {
			store(env, weir.Client, "t", fmt.Sprint(round, "-", i))
			weir.Fail(weir.Lease(), api.Failure{Release: true})
			job := weir.Lease()
			env.Put(env.Table("t").Location.Join(job.OutputPrefix+"0.parquet"), nil)
			weir.Complete(job).Want(200)
		}
		// One live file, its row, a snapshot's manifest and chunk, and the probe.
		weirtest.Eventually(t, "objects and rows are back at their level", func() bool {
			return len(env.Keys(env.Stores.Own(""))) == 4 && env.Count(rows) == 1
		})
	}
	equal(t, "rows of data", weir.Table("t").Rows, 41)

	weir.Do("DELETE /tables/t?purge=true", "").Want(204)
	weirtest.Eventually(t, "only the probe is left", func() bool {
		return len(env.Keys(env.Stores.Own(""))) == 1 && env.Count(rows+` + (SELECT count(*) FROM tables)`) == 0
	})
}
