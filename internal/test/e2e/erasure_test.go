package e2e

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/test/weirtest"
)

const (
	mailColumns = `"schema": [{"name": "id", "type": "long"}, {"name": "mail", "type": "string"}]`
	eraseAnn    = `{"where": {"mail": ["ann@example.com"]}}`
	eraseAnnNow = `{"where": {"mail": ["ann@example.com"]}, "graceSeconds": 0}`
)

func mailRow(id int64, name string) string {
	return fmt.Sprintf(`{"id": %d, "mail": "%s@example.com"}`, id, name)
}

// addFile gives rows a file of their own, and returns the version that has it.
func addFile(weir *weirtest.Replica, rows ...string) int64 {
	weir.Append("t", "", strings.Join(rows, "\n"))
	weir.List("t")
	return weir.Table("t").Version
}

func TestAnErasureIsRefusedByName(t *testing.T) {
	_, weir := start(t, `{"schema": [{"name": "id", "type": "long"}, {"name": "x", "type": "double"}]}`)
	weir.Create("opaque", `{}`)
	weir.Create("kept", `{`+mailColumns+`, "retention": {"deleteFiles": false}}`)
	for _, c := range [][3]string{
		{"t", `{}`, "from 1 to 10 columns"},
		{"t", `{"where": {"mail": ["a"]}}`, "no column"},
		{"t", `{"where": {"id": []}}`, "from 1 to 10000 values"},
		{"t", `{"where": {"id": 1}}`, "where"},
		{"t", `{"where": {"id": [1, "two"]}}`, "value 2"},
		{"t", `{"where": {"id": [null]}}`, "value 1"},
		{"t", `{"where": {"x": [1.5]}}`, "is a double"},
		{"t", `{"where": {"id": [1]}, "graceSeconds": -1}`, "graceSeconds"},
		{"opaque", eraseAnn, "no schema"},
		{"kept", eraseAnn, "deleteFiles"},
	} {
		weir.Do("POST /tables/"+c[0]+"/erasures", c[1]).WantProblem(400, "invalid_request", c[2])
	}
	weir.Do("GET /tables/t/erasures/none", "").WantProblem(404, "erasure_not_found")
}

func TestNeitherUndoNorATagKeepsErasedRows(t *testing.T) {
	env, weir := start(t, `{`+mailColumns+`}`)
	catalog := newAppender(t, env, weir.Client, "t")
	before := addFile(weir, mailRow(1, "bo"))
	catalog.send(tagging("before", catalog.load().Current().ID)).Want(200)
	with := addFile(weir, mailRow(2, "ann"), mailRow(3, "joann"))
	catalog.send(tagging("with", catalog.load().Current().ID)).Want(200)
	// This file is only in the past.
	removedIn := addFile(weir, mailRow(4, "ann"))
	weir.Do("POST /tables/t/restore", fmt.Sprintf(`{"version": %d}`, with)).Want(200)

	id := weir.Erase("t", eraseAnnNow)
	weir.AwaitErasure("t", id, "waiting for a compactor")
	equal(t, "jobs for a compactor that would keep the rows", len(weir.Poll("worker=old&wait=0")), 0)
	job := weir.Poll("worker=careless&wait=25&deletionVectors=true")[0]
	equal(t, "rows to leave out", job.Inputs[0].DeletedRows, 1)
	weir.Patch("t", `{"verifyFiles": false}`)
	weir.Complete(job).WantProblem(409, "row_count_mismatch")
	weir.Patch("t", `{"verifyFiles": true}`)

	defer weir.Compactor()()
	record := weir.AwaitErasure("t", id, "erased")
	equal(t, "rows, files and deleted objects", []int64{record.Rows, record.Files, record.DeletedObjects}, []int64{1, 1, 2})
	equal(t, "removed tags", record.RemovedTags, []string{"with"})
	equal(t, "tags", len(weir.Table("t").Tags), 1)
	equal(t, "rows", weir.IDs("t"), []int64{1, 3})
	equal(t, "the first version with a vector", env.Table("t").VectorsFrom, 0)
	equal(t, "records with the value", env.Count(`SELECT count(*) FROM erasures WHERE strpos(record::text, 'ann@') > 0`), 0)
	last := weirtest.As[api.LogPage](weir.Do(fmt.Sprintf("GET /tables/t/log?after=%d", record.Version-1), "")).Entries[0]
	equal(t, "what followers are told", last.Commits[0].Kind, "change")

	for _, version := range []int64{with, removedIn, with - 1} {
		for _, dryRun := range []bool{true, false} {
			weir.Do("POST /tables/t/restore", fmt.Sprintf(`{"version": %d, "dryRun": %t}`, version, dryRun)).WantProblem(409, "erased", id)
		}
	}
	weir.Do("POST /tables/t/revert", fmt.Sprintf(`{"fromVersion": %d, "toVersion": %[1]d}`, removedIn+1)).WantProblem(409, "erased")
	weir.Do("POST /tables/t/restore", fmt.Sprintf(`{"version": %d}`, before)).Want(200)
	equal(t, "rows of a version without them", weir.IDs("t"), []int64{1})
	wantSound(env, "t")
}

func TestAnErasureEndsBesideWritersAndCompaction(t *testing.T) {
	for name, key := range map[string]string{"without a key": "", "keyed": `, "key": ["id"]`} {
		t.Run(name, func(t *testing.T) {
			env, weir := start(t, `{`+mailColumns+key+`, "ingest": {"windowMs": 20}, "compaction": {"ratio": 1, "minFiles": 2}}`)
			defer weir.Compactor()()
			var want []int64
			for id := int64(0); id < 30; id += 2 {
				weir.Append("t", "", mailRow(id, "bo")+mailRow(id+1, "ann"))
				want = append(want, id)
			}
			var stop atomic.Bool
			var writer sync.WaitGroup
			writer.Go(func() {
				for id := int64(100); !stop.Load(); id++ {
					rows := mailRow(id, "cy")
					if key == "" {
						rows += mailRow(-id, "ann") // later rows of hers are new ones
					} else {
						rows += mailRow(2*(id%15), "bo")
					}
					weir.Append("t", "", rows)
					want = append(want, id)
				}
			})
			record := weir.AwaitErasure("t", weir.Erase("t", eraseAnn), "hidden")
			stop.Store(true)
			writer.Wait()
			equal(t, "rows", slices.DeleteFunc(weir.IDs("t"), func(id int64) bool { return id < 0 }), want)
			equal(t, "it has counted hers", record.Rows >= 15, true)
			wantSound(env, "t")
		})
	}
}

func TestAnErasureWaitsForARunningJobHoweverItEnds(t *testing.T) {
	for name, end := range map[string]func(*weirtest.Client, api.Job){
		"failed": func(c *weirtest.Client, job api.Job) { c.Fail(job, api.Failure{}) },
		"cancelled": func(c *weirtest.Client, job api.Job) {
			c.Do("POST /tables/t/commits", fmt.Sprintf(`{"remove": [%q]}`, job.Inputs[1].Path)).Want(200)
		},
	} {
		t.Run(name, func(t *testing.T) {
			env, weir := start(t, `{`+mailColumns+`}`)
			addFile(weir, mailRow(1, "ann"), mailRow(2, "bo"))
			addFile(weir, mailRow(3, "ann"), mailRow(2, "bo"))
			weir.Do("POST /tables/t/compactions", "").Want(202)
			job := weir.Poll("worker=slow&wait=25")[0]
			id := weir.Erase("t", eraseAnn)
			weir.AwaitErasure("t", id, "waiting for another job")
			end(weir.Client, job)
			weir.AwaitErasure("t", id, "waiting for a compactor")
			jobs := weir.Poll("worker=slow&wait=25&deletionVectors=true&max=2")
			weir.AwaitErasure("t", id, "a compactor is rewriting")
			for _, job := range jobs {
				weir.Fail(job, api.Failure{})
			}
			defer weir.Compactor()()
			weir.AwaitErasure("t", id, "hidden")
			equal(t, "rows", weir.IDs("t"), map[string][]int64{"failed": {2, 2}, "cancelled": {2}}[name])
			wantSound(env, "t")
		})
	}
}

func TestDeletesThatRaceAnErasureAreCarriedOver(t *testing.T) {
	env, weir := start(t, `{`+mailColumns+`, "key": ["id"]}`)
	addFile(weir, mailRow(1, "ann"), mailRow(2, "bo"), mailRow(3, "cy"), mailRow(4, "di"), mailRow(5, "ann"))
	addFile(weir, mailRow(2, "new"))
	id := weir.Erase("t", eraseAnn)
	weir.AwaitErasure("t", id, "waiting for a compactor")
	// The patch copies her row into another file.
	addFile(weir, `{"id": 1, "_op": "patch"}`, `{"id": 3, "_op": "delete"}`)
	defer weir.Compactor()()
	weir.AwaitErasure("t", id, "hidden")
	equal(t, "rows", weir.Rows("t"), []string{`{"id":2,"mail":"new@example.com"}`, `{"id":4,"mail":"di@example.com"}`})
	weirtest.Eventually(t, "no index of an old file is left", func() bool { return weir.Metric("weir_key_index_bytes") == 0 })
	wantSound(env, "t")
}

func TestAStageHasTheGracePeriodToBePublished(t *testing.T) {
	env, weir := start(t, `{`+mailColumns+`}`)
	defer weir.Compactor()()
	stage := func(name string, rows string) string {
		weir.Do("PUT /tables/t/stages/"+name, `{}`).Want(201)
		files := weirtest.As[api.FileList](weir.Do("POST /tables/t/row-files", rows).Want(200)).Files
		weir.Do("POST /tables/t/stages/"+name+"/changes", weirtest.JSON(api.Commit{Add: files})).Want(200)
		return env.Table("t").Location.Join(files[0].Path).Key
	}
	stage("prompt", mailRow(1, "ann")+mailRow(2, "bo"))
	id := weir.Erase("t", eraseAnn)
	weir.AwaitErasure("t", id, `the stage "prompt"`)
	weir.Do("POST /tables/t/stages/prompt/publish", "").Want(200)
	weir.AwaitErasure("t", id, "hidden")
	equal(t, "rows", weir.IDs("t"), []int64{2})

	stage("other", mailRow(3, "cy"))
	addFile(weir, mailRow(4, "ann"))
	stage("holding", mailRow(5, "di"))
	late := stage("late", mailRow(6, "ann"))
	record := weir.AwaitErasure("t", weir.Erase("t", eraseAnnNow), "erased")
	equal(t, "dropped stages", slices.Sorted(slices.Values(record.DroppedStages)), []string{"holding", "late"})
	equal(t, "the staged file is there", slices.Contains(env.Keys(env.Table("t").Location), late), false)
	weir.Do("POST /tables/t/stages/other/publish", "").Want(200)
	equal(t, "rows", weir.IDs("t"), []int64{2, 3})
}

func TestAnErasureReachesRescuedValuesAndDeadLetters(t *testing.T) {
	_, weir := start(t, `{"schema": [{"name": "id", "type": "long", "nullable": false},
		{"name": "user", "type": {"type": "struct", "fields": [{"name": "mail", "type": "string"}]}}]}`)
	defer weir.Compactor()()
	weir.Do("POST /tables/t/events", `{"id": 1, "user": {"mail": "ann@example.com"}}
{"id": 2, "user": {"mail": "joann@example.com"}, "referrer": {"mail": "ann@example.com"}}
{"id": 3}
{"user": {"mail": "ann\u0040example.com"}}
{"user": {"mail": "bo@example.com"}}
{"id": 4, "user": {"mail": "ann@example.com`).Want(200)
	record := weir.AwaitErasure("t", weir.Erase("t", `{"where": {"user.mail": ["ann@example.com"]}}`), "hidden")
	equal(t, "rows", weir.IDs("t"), []int64{2, 3})
	letters := weir.DeadLetters("t")
	equal(t, "dead letters that are gone, and left", []int64{record.DeadLetters, int64(len(letters))}, []int64{2, 1})
	weirtest.WantWords(t, letters[0].Body, "bo@")
}

func TestAnErasureFollowsChangesAfterItsStart(t *testing.T) {
	env, weir := start(t, `{`+mailColumns+`, "delta": {"features": "auto"}}`)
	defer weir.Compactor()()
	addFile(weir, mailRow(1, "ann"), mailRow(2, "bo"))
	staged := weirtest.As[api.FileList](weir.Do("POST /tables/t/row-files", mailRow(3, "ann")).Want(200)).Files
	weir.Do("POST /tables/t/alter", `{"changes": [{"rename": "mail", "to": "email"}]}`).Want(200)
	weir.Do("POST /tables/t/events", mailRow(4, "ann")).Want(200)
	id := weir.Erase("t", `{"where": {"email": ["ann@example.com"]}, "graceSeconds": 6}`)
	weir.AwaitErasure("t", id, "hidden")
	equal(t, "rows, without the one that was rescued under the first name", weir.IDs("t"), []int64{2})
	weir.Do("PUT /tables/t/stages/late", `{}`).Want(201)
	weir.Do("POST /tables/t/stages/late/changes", weirtest.JSON(api.Commit{Add: staged})).Want(200)
	weir.Do("POST /tables/t/alter", `{"changes": [{"drop": "email"}]}`).Want(200)
	equal(t, "dropped stages", weir.AwaitErasure("t", id, "erased").DroppedStages, []string{"late"})
	isData := func(key string) bool {
		return strings.HasSuffix(key, ".parquet") && !strings.Contains(key, "_delta_log")
	}
	equal(t, "data objects", len(slices.DeleteFunc(env.Keys(env.Table("t").Location), func(key string) bool { return !isData(key) })), 1)
}

func TestOneTableCannotTakeAllWorkersForErasures(t *testing.T) {
	_, weir := start(t, `{`+mailColumns+`}`)
	addFile(weir, mailRow(1, "ann"))
	for range 16 {
		weir.Erase("t", eraseAnn)
	}
	weir.Do("POST /tables/t/erasures", eraseAnn).WantProblem(429, "throttled", "16 erasures")
	weir.Create("u", `{`+mailColumns+`}`)
	weir.AwaitErasure("u", weir.Erase("u", eraseAnn), "hidden")
	defer weir.Compactor()()
	var rows int64
	for _, record := range weirtest.As[api.ErasurePage](weir.Do("GET /tables/t/erasures", "")).Erasures {
		rows += weir.AwaitErasure("t", record.ID, "hidden").Rows
	}
	equal(t, "rows that they have counted together", rows, 1)
}

func TestAnErasureFailsWhereItCannotBeSure(t *testing.T) {
	env, weir := start(t, `{`+mailColumns+`}`)
	defer weir.Compactor()()
	addFile(weir, mailRow(1, "ann"))
	at := env.Table("t").Location
	file := at.Join(weir.List("t")[0].Path)
	sound := env.Get(file)
	env.Put(file, make([]byte, len(sound)))
	weirtest.WantWords(t, weir.AwaitErasure("t", weir.Erase("t", eraseAnn), "failed").Detail, "cannot be read")

	env.Put(file, sound)
	env.Put(at.Join("mail=ann/copy"), sound)
	weirtest.WantWords(t, weir.AwaitErasure("t", weir.Erase("t", eraseAnnNow), "failed").Detail, `"copy"`, "never the table's")
	equal(t, "somebody else's object", env.Get(at.Join("mail=ann/copy")), sound)
	equal(t, "rows", weir.IDs("t"), nil)
	equal(t, "records", len(weirtest.As[api.ErasurePage](weir.Do("GET /tables/t/erasures", "")).Erasures), 2)
	equal(t, "records with the value", env.Count(`SELECT count(*) FROM erasures WHERE strpos(record::text, 'ann@') > 0`), 0)
}
