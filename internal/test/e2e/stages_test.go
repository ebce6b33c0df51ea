package e2e

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"pgregory.net/rapid"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/client/put"
	"github.com/weir/weir/internal/format/parquet/sample"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/server"
	"github.com/weir/weir/internal/service/stages"
	"github.com/weir/weir/internal/test/deltatest"
	"github.com/weir/weir/internal/test/weirtest"
)

const staged = "/tables/t/stages/s"

func change(c *weirtest.Client, change api.StageChange) weirtest.Reply {
	return c.Do("POST "+staged+"/changes", weirtest.JSON(change))
}

func readStage(c *weirtest.Client) api.Stage {
	return weirtest.As[api.Stage](c.Do("GET "+staged, "").Want(200))
}

func stageFiles(c *weirtest.Client, query string) (files []api.File) {
	for cursor := new(""); cursor != nil; {
		page := weirtest.As[api.FilePage](c.Do("GET "+staged+"/files?"+query+"&cursor="+*cursor, "").Want(200))
		files, cursor = append(files, page.Files...), page.NextCursor
	}
	return files
}

func diff(c *weirtest.Client) (changes []string) {
	for _, d := range weirtest.As[api.DiffPage](c.Do("GET "+staged+"/diff", "").Want(200)).Changes {
		changes = append(changes, d.Path+" "+d.Type)
	}
	return changes
}

// sizes is the plain map that a stage must behave like: from path to size.
type sizes map[string]int64

func sizesOf(files []api.File) sizes {
	all := sizes{}
	for _, file := range files {
		all[file.Path] = file.Size
	}
	return all
}

// diffFrom is how diff shows the way from base to s.
func (s sizes) diffFrom(base sizes) (changes []string) {
	for path := range s {
		if base[path] == 0 {
			changes = append(changes, path+" added")
		}
	}
	for path := range base {
		if s[path] == 0 {
			changes = append(changes, path+" removed")
		}
	}
	slices.Sort(changes)
	return changes
}

func (s sizes) remove(prefix string) {
	maps.DeleteFunc(s, func(path string, _ int64) bool { return strings.HasPrefix(path, prefix) })
}

// playStage makes random changes to a stage and its table, and holds every answer against plain maps.
func playStage(r *rapid.T, weir *weirtest.Client, betweenSteps func()) {
	weir.Create("t", `{"partitionBy": ["p"], "compaction": {"enabled": false}, "stages": {"foldRemovals": 1}}`)
	defer weir.Do("DELETE /tables/t", "")
	weir.Commit("t", api.Commit{Add: slices.Concat(weirtest.Files("p=0/", 5), weirtest.Files("p=1/", 5))})
	weir.Do("PUT "+staged, "").Want(201)
	base := sizesOf(weir.List("t"))
	stage, live, used := maps.Clone(base), maps.Clone(base), maps.Clone(base)
	for step := range rapid.Int64Range(5, 40).Draw(r, "steps") {
		partition := fmt.Sprint(rapid.IntRange(0, 2).Draw(r, "partition"))
		path := fmt.Sprintf("p=%s/%06d", partition, rapid.IntRange(0, 9).Draw(r, "file"))
		id, file := ident.FreshID(), []api.File{{Path: path, Size: step + 1}}
		var reply weirtest.Reply
		var sound bool
		switch rapid.IntRange(0, 15).Draw(r, "action") {
		case 0:
			if reply, sound = weir.Do("POST /tables/t/commits", weirtest.JSON(api.Commit{ID: id, Add: file})), used[path] == 0; sound {
				live[path], used[path] = step+1, 1
			}
		case 1:
			reply, sound = weir.Do("POST /tables/t/commits", weirtest.JSON(api.Commit{Remove: []string{path}})), live[path] != 0
			delete(live, path)
		case 2:
			reply, sound = change(weir, api.StageChange{RemovePartitions: []api.Partition{{"p": &partition}}}), true
			stage.remove("p=" + partition)
		case 3, 4, 5, 6, 7, 8:
			reply, sound = change(weir, api.StageChange{ID: id, Remove: []string{path}}), stage[path] != 0
			delete(stage, path)
		default:
			if reply, sound = change(weir, api.StageChange{ID: id, Add: file}), stage[path] == 0 && used[path] == 0; sound {
				stage[path] = step + 1
			}
		}
		betweenSteps()
		listed, want := stageFiles(weir, "limit=7"), map[bool]int{true: 200, false: 409}[sound]
		if reply.Status != want || !maps.Equal(sizesOf(listed), stage) || !slices.IsSorted(weirtest.Paths(listed)) || !slices.Equal(diff(weir), stage.diffFrom(base)) {
			r.Fatalf("after %d %s the stage lists %v with the diff %v, want %d and %v", reply.Status, reply.Body, listed, diff(weir), want, stage)
		}
	}
	published, want := maps.Clone(live), 200
	for _, line := range stage.diffFrom(base) {
		path, kind, _ := strings.Cut(line, " ")
		if kind == "added" && used[path] != 0 || kind == "removed" && live[path] == 0 {
			published, want = live, 409
			break
		}
		if published[path] = stage[path]; kind == "removed" {
			delete(published, path)
		}
	}
	if reply := weir.Do("POST "+staged+"/publish", ""); reply.Status != want || !maps.Equal(sizesOf(weir.List("t")), published) {
		r.Fatalf("publishing gave %d %s and %v, want %d and %v", reply.Status, reply.Body, weir.List("t"), want, published)
	}
}

// endFoldLeases does what ten seconds would: it lets another fold take over from one that crashed.
func endFoldLeases(env *weirtest.Env) {
	env.Exec(`UPDATE stages SET record = convert_to(regexp_replace(convert_from(record, 'UTF8'), '"busyUntil":"\d+', '"busyUntil":"2000'), 'UTF8')`)
}

func TestAStageBehavesLikeAMap(t *testing.T) {
	_, _ = flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "20")
	t.Parallel()
	env := weirtest.New(t)
	var steps atomic.Int64
	var crashed atomic.Bool
	weir := env.Start(func(c *server.Config) {
		c.Hook = func(step string) error {
			if strings.HasPrefix(step, "fold") && steps.Add(1)%7%4 == 0 {
				crashed.Store(true)
				return errCrash
			}
			return nil
		}
	})
	rapid.Check(t, func(r *rapid.T) {
		playStage(r, weir.Client, func() {
			if rapid.Bool().Draw(r, "takeover") && crashed.Swap(false) {
				endFoldLeases(env)
			}
		})
	})
	if weir.Metric(`weir_fold_runs_total{success="true"}`) < 1 || weir.Metric(`weir_fold_runs_total{success="false"}`) < 1 {
		t.Error("the histories did not mix folds and crashes")
	}
}

func TestAFoldBlocksNothingAndRunsAlone(t *testing.T) {
	env, weir, fold := startPaused(t, stages.FoldSealed, noCompaction)
	replicas := []*weirtest.Replica{weir, env.Start(func(c *server.Config) { c.Hook = fold.check })}
	weir.Add("t", "f", 6000)
	weir.Do("PUT "+staged, "").Want(201)
	paths := weirtest.Paths(weir.List("t"))
	for i := range 10 {
		if change(replicas[i%2].Client, api.StageChange{Remove: paths[i*500 : (i+1)*500]}).Want(200); i == 1 {
			<-fold.reached
		}
	}
	during := readStage(weir.Client)
	equal(t, "folds and sealed layers after five thresholds", []int64{during.Folds, during.SealedLayers}, []int64{0, 1})
	equal(t, "the listing", weirtest.Paths(stageFiles(weir.Client, "")), paths[5000:])
	weir.Do("POST "+staged+"/publish", "").Want(200)
	equal(t, "files", weir.Table("t").Files, 1000)

	fold.release()
	weirtest.Eventually(t, "nothing is left of the stage", func() bool {
		return env.Count(`SELECT count(*) FROM stage_changes`) == 0 && len(env.Keys(env.Stores.Own(objectkey.Records(env.Table("t").ID)+"stages/"))) == 0
	})
}

func TestAnInterruptedFoldIsFinishedByAnother(t *testing.T) {
	t.Parallel()
	env := weirtest.New(t)
	doomed := env.Start(func(c *server.Config) { c.Hook = failAt(stages.FoldWritten) })
	doomed.Create("t", `{"compaction": {"enabled": false}, "stages": {"foldRemovals": 2}}`)
	doomed.Add("t", "f", 4)
	doomed.Do("PUT "+staged, "").Want(201)
	change(doomed.Client, api.StageChange{Remove: []string{"f000000", "f000002"}}).Want(200)
	weirtest.Eventually(t, "the fold has crashed", func() bool { return doomed.Metric(`weir_fold_runs_total{success="false"}`) > 0 })
	doomed.Stop()

	weir := env.Start()
	weirtest.Eventually(t, "one manifest and one chunk are left", func() bool {
		return readStage(weir.Client).Folds == 1 && len(env.Keys(env.Stores.Own(objectkey.Records(env.Table("t").ID)+"stages/"))) == 2
	})
	equal(t, "sealed layers", readStage(weir.Client).SealedLayers, 0)
	equal(t, "the listing", weirtest.Paths(stageFiles(weir.Client, "limit=1")), []string{"f000001", "f000003"})
	equal(t, "with a prefix", weirtest.Paths(stageFiles(weir.Client, "prefix=f000001")), []string{"f000001"})
}

func TestAddingAndRemovingLeavesNothingToPublish(t *testing.T) {
	_, weir := start(t, noCompaction)
	weir.Do("PUT "+staged, "").Want(201)
	for i := range 10 {
		change(weir.Client, api.StageChange{Add: weirtest.Files(fmt.Sprint(i, "-"), 10_000)}).Want(200)
	}
	for i := range 10 {
		change(weir.Client, api.StageChange{Remove: weirtest.Paths(weirtest.Files(fmt.Sprint(i, "-"), 10_000))}).Want(200)
	}
	equal(t, "changes and files", len(diff(weir.Client))+len(stageFiles(weir.Client, "")), 0)
	published := receipt(weir.Do("POST "+staged+"/publish", "").Want(200))
	equal(t, "the verdict", receipt(weir.Do("GET /tables/t/commits/"+published.ID, "").Want(200)), published)
	equal(t, "version", weir.Table("t").Version, 0)
}

func TestAChangeDuringAPublishIsRefusedAndTheNameCanBeUsedAgain(t *testing.T) {
	env, weir, publish := startPaused(t, stages.Frozen, noCompaction)
	weir.Do("PUT "+staged, `{}`).Want(201)
	weir.Do("PUT "+staged, `{}`).Want(200)
	weir.Do("PUT "+staged, `{"ttlSeconds": 5}`).WantProblem(409, "stage_exists")
	first := api.StageChange{ID: "one", Add: weirtest.Files("a", 1)}
	for _, repeatable := range []api.StageChange{first, first, {Add: first.Add}} {
		change(weir.Client, repeatable).Want(200)
	}
	change(weir.Client, api.StageChange{ID: "one", Add: weirtest.Files("b", 1)}).WantProblem(422, "id_reused")

	slow := weirtest.Later(func() weirtest.Reply { return weir.Do("POST "+staged+"/publish", "") })
	<-publish.reached
	change(weir.Client, api.StageChange{Add: weirtest.Files("late", 1)}).WantProblem(409, "stage_frozen")
	change(weir.Client, first).Want(200)
	published := receipt(env.Start().Do("POST "+staged+"/publish", "").Want(200))
	publish.release()
	equal(t, "the slower publish", receipt(slow().Want(200)), published)
	equal(t, "a repeat", receipt(weir.Do("POST "+staged+"/publish", "")), published)
	weir.Do("GET "+staged, "").WantProblem(404, "stage_not_found")

	weir.Do("PUT "+staged, "").Want(201)
	change(weir.Client, api.StageChange{ID: "one", Add: weirtest.Files("b", 1)}).Want(200)
	equal(t, "the second version", receipt(weir.Do("POST "+staged+"/publish", "").Want(200)).Version, 2)
	equal(t, "files", weirtest.Paths(weir.List("t")), []string{"a000000", "b000000"})
}

func TestHeldFilesAreKeptUntilTheStageExpires(t *testing.T) {
	env, weir := start(t, `{"partitionBy": ["p"], "compaction": {"ratio": 1, "minFiles": 2}, "retention": {"removedFileSeconds": 1}}`)
	store(env, weir.Client, "t", "p=held/a", "p=held/b", "p=held/c", "p=other/a")
	job := weir.Lease()
	weir.Do("PUT "+staged, `{"partitions": [{"p": "held"}], "ttlSeconds": 10}`).Want(201)
	equal(t, "the job and the backlog", fmt.Sprint(weir.Job(job.ID).State, weir.Drained("t").Backlog), "cancelled0")
	change(weir.Client, api.StageChange{Remove: []string{"p=other/a"}}).WantProblem(409, "file_not_found", "does not hold")
	weir.Do("POST "+staged+"/changes", `{"removePartitions": [{"p": "other"}]}`).WantProblem(409, "file_not_found", "does not hold")
	env.Put(env.Table("t").Location.Join("p=held/staged"), nil)
	weir.Commit("t", api.Commit{Remove: []string{"p=held/c"}})

	keepOpen := func() { change(weir.Client, api.StageChange{Add: []api.File{{Path: "p=held/staged"}}}).Want(200) }
	weirtest.Eventually(t, "the base version is beyond retention", func() bool { keepOpen(); return weir.Do("GET /tables/t/files?version=1", "").Status == 410 })
	runs := weir.Metric(`weir_cleanup_runs_total{success="true"}`)
	weirtest.Eventually(t, "clean-up has run twice", func() bool {
		keepOpen()
		return weir.Metric(`weir_cleanup_runs_total{success="true"}`) > runs+1
	})
	equal(t, "the stage's files all have objects", weirtest.Paths(stageFiles(weir.Client, "")), objects(env, "t"))
	equal(t, "objects and jobs", fmt.Sprint(len(objects(env, "t")), len(weir.Poll("wait=0"))), "5 0")

	equal(t, "the job after expiry", weir.Lease().Inputs, job.Inputs[:2])
	weir.Do("GET "+staged, "").WantProblem(404, "stage_not_found")
	awaitObjects(t, env, "t", "p=held/a", "p=held/b", "p=other/a")
}

func TestOverwritingADayOfFlightsWhileAppendsAndCompactionRun(t *testing.T) {
	flights := weirtest.Data(t, "flights")
	t.Parallel()
	env := weirtest.New(t)
	weir := env.Start()
	putFiles := func(stage, path string) {
		_, err := put.Run(t.Context(), put.Options{Client: weir.Conn, Table: "t", Stage: stage, Paths: []string{path}})
		weirtest.Must(t, err)
	}
	// Sample files have ids, which tell their rows from the flights'.
	day := func(name string, firstID int64) string {
		var data bytes.Buffer
		folder := filepath.Join(t.TempDir(), "day=2001-01-02")
		weirtest.Must(t, errors.Join(sample.Write(&data, firstID, 100), os.Mkdir(folder, 0o700)))
		weirtest.Must(t, os.WriteFile(filepath.Join(folder, name+".parquet"), data.Bytes(), 0o600))
		return folder
	}
	putFiles("", flights)
	weir.Compactor()
	weir.Do("PUT "+staged, `{"partitions": [{"day": "2001-01-02"}]}`).Want(201)
	weir.Do("POST "+staged+"/changes", `{"removePartitions": [{"day": "2001-01-02"}]}`).Want(200)
	for i := range int64(24) {
		putFiles("", day(fmt.Sprint("append", i), 1000+100*i))
		switch i {
		case 3, 4, 5:
			putFiles("s", day(fmt.Sprint("new", i%2), 100*(i%2)))
		case 15:
			weir.Do("POST "+staged+"/publish", "").Want(200)
		}
	}
	weirtest.Eventually(t, "compaction has caught up", func() bool { return weir.Table("t").Backlog == 0 })
	deltatest.Await(env, "t")

	const oldDay, newDay, otherDays, appended = 16_850, 200, 14_828 + 16_948, 2400
	for _, version := range deltatest.ReadEach(env, "t", deltatest.Query{})[1:] {
		// Appends come in hundreds and stay far below a day of flights, so the rest tells which day is there.
		if extra := version.Rows - otherDays; version.Rows > 0 && (extra < oldDay || extra%100 != oldDay%100) && (extra%100 != 0 || extra < newDay+1600 || extra > newDay+appended) {
			t.Errorf("Delta version %d has %d rows", version.Version, version.Rows)
		}
	}
	equal(t, "rows", deltatest.Read(env, "t", deltatest.Query{}).Rows, otherDays+newDay+appended)
	equal(t, "new rows", deltatest.Read(env, "t", deltatest.Query{Where: `col("id") < 1000`}).Rows, newDay)
}
