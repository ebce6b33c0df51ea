package e2e

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/service/repair"
	"github.com/weir/weir/internal/test/weirtest"
)

const keyedTable = `{"schema": [{"name": "id", "type": "long"}, {"name": "n", "type": "long"}], "key": ["id"]}`

func upsertIDs(weir *weirtest.Replica, n int, ids ...int) api.Receipt {
	body := ""
	for _, id := range ids {
		body += fmt.Sprintf(`{"id": %d, "n": %d}`, id, n)
	}
	sent := weir.Append("t", "", body)
	weir.List("t")
	return sent
}

func TestWhatAKeyedTableCannotDoIsRefusedByName(t *testing.T) {
	_, weir := start(t, keyedTable)
	weir.Create("plain", `{"schema": [{"name": "id", "type": "long"}]}`)
	const columns = `{"schema": [{"name": "id", "type": "long"}, {"name": "x", "type": "double"}], `
	for _, c := range [][3]string{
		{"PUT /tables/u", columns + `"key": ["x"]}`, "float"},
		{"PUT /tables/u", columns + `"key": ["y"]}`, "not in schema"},
		{"PUT /tables/u", columns + `"sequenceBy": "id"}`, "needs a key"},
		{"PUT /tables/u", columns + `"key": ["id"], "sequenceBy": "x"}`, "sequenceBy must name"},
		{"PUT /tables/u", columns + `"key": ["id"], "delta": {"features": "basic"}}`, "deletion vectors"},
		{"PATCH /tables/t", `{"key": ["n"]}`, "cannot change"},
		{"PATCH /tables/plain", `{"key": ["id"]}`, "cannot change"},
		{"POST /iceberg/v1/namespaces/default/tables/t", `{"requirements": [], "updates": [{"action": "remove-properties", "removals": ["weir.key"]}]}`, "cannot change"},
		{"POST /tables/t/alter", `{"changes": [{"drop": "id"}]}`, "is the key"},
		{"POST /tables/t/alter", `{"changes": [{"nullable": "id"}]}`, "is the key"},
		{"PUT /tables/t/stages/s", `{}`, "no stages"},
		{"POST /tables/t/rows?op=merge", `{"id": 1}`, "none of upsert"},
		{"POST /tables/plain/rows?op=delete", `{"id": 1}`, "has no key"},
		{"POST /tables/plain/rows", `{"id": 1, "_op": "delete"}`, "has no key"},
		{"POST /tables/t/rows", `{"id": 1, "_op": "remove"}`, "none of upsert"},
		{"POST /tables/t/rows", `{"n": 1}`, "not nullable"},
		{"POST /tables/t/row-files", `{"id": 1, "_op": "delete"}`, "deletes and patches must"},
		{"POST /tables/t/commits", `{"remove": ["a"], "resolution": {}}`, "resolution"},
	} {
		weirtest.WantWords(t, string(weir.Do(c[0], c[1]).Want(400).Body), c[2])
	}
	weir.Patch("t", `{"schema": [{"name": "id", "type": "long"}, {"name": "n", "type": "long"}, {"name": "more", "type": "long"}]}`)
	equal(t, "events without a key or an op", *receipt(weir.Do("POST /tables/t/events", `{"n": 1} {"id": 1, "_op": "remove"} {"id": 2}`).Want(200)).DeadLetters, 2)
	equal(t, "rows", weir.IDs("t"), []int64{2})
}

func TestTheGoClientUpsertsDeletesAndPatches(t *testing.T) {
	_, weir := start(t, keyedTable)
	_, err := weir.Conn.UpsertRows(t.Context(), "t", api.Rows{Data: []byte(`{"id": 1, "n": 1} {"id": 2, "n": 2}`)})
	weirtest.Must(t, err)
	_, err = weir.Conn.DeleteRows(t.Context(), "t", api.Rows{Data: []byte(`{"id": 2}`)})
	weirtest.Must(t, err)
	_, err = weir.Conn.PatchRows(t.Context(), "t", api.Rows{Data: []byte(`{"id": 1}`)})
	weirtest.Must(t, err)
	equal(t, "rows", weir.Rows("t"), []string{`{"id":1,"n":1}`})
}

func TestCSVPatchesOnlyItsColumnsAndAPatchWithoutARowIsKept(t *testing.T) {
	_, weir := start(t, `{"schema": [{"name": "a", "type": "string"}, {"name": "b", "type": "date"}, {"name": "kind", "type": "string", "nullable": false},
		{"name": "n", "type": "long"}, {"name": "note", "type": "string"}], "key": ["a", "b"]}`)
	weir.Append("t", "", `{"a": "x", "b": "2026-01-01", "kind": "k", "n": 1, "note": "old"} {"a": "x", "b": "2026-01-02", "kind": "k", "n": 2, "note": "old"}`)
	weir.List("t")
	weir.Append("t", "op=patch", "B,a,n\n2026-01-01,x,\n2026-01-02,x,5\n2026-01-03,x,\n", "Content-Type: text/csv")
	equal(t, "rows", weir.Rows("t"), []string{`{"a":"x","b":"2026-01-01","kind":"k","note":"old"}`, `{"a":"x","b":"2026-01-02","kind":"k","n":5,"note":"old"}`})
	letters := weir.DeadLetters("t")
	equal(t, "dead letters", len(letters), 1)
	equal(t, "its body", letters[0].Body, `{"a":"x","b":"2026-01-03","n":null,"_op":"patch"}`)
}

func TestNoOlderProgramIsGivenAFileWithDeletedRows(t *testing.T) {
	_, weir := start(t, keyedTable)
	upsertIDs(weir, 1, 1, 2)
	weir.Do("GET /tables/t/files", "").Want(200)
	upsertIDs(weir, 2, 2)
	weir.Do("GET /tables/t/files", "").WantProblem(400, "invalid_request", "deletionVectors=true")
	weir.Do("POST /tables/t/compactions", "{}").Want(202)
	equal(t, "an older compactor's jobs", len(weir.Poll("wait=0&fieldIds=true")), 0)
	equal(t, "a newer one's", len(weir.Poll("wait=0&deletionVectors=true")), 1)

	first := slices.MaxFunc(weir.List("t"), func(a, b api.File) int { return int(a.DeletedRows - b.DeletedRows) })
	copied := weirtest.As[api.FileList](weir.Do("POST /tables/t/row-files", `{"id": 1, "n": 1} {"id": 2, "n": 1}`).Want(200)).Files
	weirtest.WantWords(t, string(weir.Do("POST /tables/t/commits", weirtest.JSON(api.Commit{Add: copied, Remove: []string{first.Path}})).Body), "has deleted rows")
	equal(t, "rows", weir.Rows("t"), []string{`{"id":1,"n":1}`, `{"id":2,"n":2}`})
}

func TestRowsThatAreReplacedWhileAJobRunsStayReplaced(t *testing.T) {
	env, weir := start(t, keyedTable)
	upsertIDs(weir, 1, 1, 2, 3)
	upsertIDs(weir, 2, 3, 4)
	weir.Do("POST /tables/t/compactions", "{}").Want(202)
	// The second input loses all its rows.
	upsertIDs(weir, 3, 1, 3, 4)
	defer weir.Compactor()()
	weirtest.Eventually(t, "the job has finished", func() bool { return len(weir.Jobs("t", "finished")) == 1 })
	equal(t, "rows", weir.Rows("t"), []string{`{"id":1,"n":3}`, `{"id":2,"n":1}`, `{"id":3,"n":3}`, `{"id":4,"n":3}`})
	equal(t, "cancelled jobs", len(weir.Jobs("t", "cancelled")), 0)
	wantSound(env, "t")

	env.Exec(`DELETE FROM vectors`)
	_, err := repair.Rebuild(t.Context(), env.Stores.ForRepair(), "t", io.Discard)
	weirtest.Must(t, err)
	equal(t, "rows after a rebuild", weir.IDs("t"), []int64{1, 2, 3, 4})
	wantSound(env, "t")
}

func TestAFileThatIsAThirdDeletedGetsAJob(t *testing.T) {
	_, weir := start(t, keyedTable)
	ids := make([]int, 36_000)
	for i := range ids {
		ids[i] = i
	}
	send := func(op string, ids []int) {
		var body strings.Builder
		for _, id := range ids {
			fmt.Fprintf(&body, `{"id": %d}`, id)
		}
		weir.Append("t", "op="+op, body.String())
		weir.List("t")
	}
	send("upsert", ids)
	send("delete", ids[:11_999])
	equal(t, "jobs before", len(weir.Jobs("t", "queued")), 0)
	send("delete", ids[11_999:12_000])
	defer weir.Compactor()()
	weirtest.Eventually(t, "the file is rewritten", func() bool { return weir.List("t")[0].Rows == 24_000 })
}

func TestAKeyedTableIsNotRestoredToTheMiddleOfAWrite(t *testing.T) {
	_, weir := start(t, keyedTable)
	weir.Patch("t", `{"ingest": {"windowMs": 60000}}`)
	first, second := weir.Append("t", "", `{"id": 1, "n": 1}`), weir.Append("t", "", `{"id": 1, "n": 2}`)
	weir.List("t")
	upsertIDs(weir, 3, 1)
	restore := func(version int64) weirtest.Reply {
		return weir.Do("POST /tables/t/restore", fmt.Sprintf(`{"version": %d}`, version))
	}
	restore(first.Version).WantProblem(409, "cannot_revert", fmt.Sprint("or to version ", second.Version))
	restore(second.Version).Want(200)
	equal(t, "rows", weir.Rows("t"), []string{`{"id":1,"n":2}`})
}

func TestCleanUpLeavesOnlyTheVectorsThatAreLive(t *testing.T) {
	t.Parallel()
	env := weirtest.New(t)
	weir := env.Start(weirtest.Brisk)
	weir.Create("t", keyedTable)
	upsertIDs(weir, 1, 1, 2, 3, 4)
	for id := range 3 {
		upsertIDs(weir, 2, 1+id)
		weir.Do("GET /iceberg/v1/namespaces/default/tables/t", "").Want(200)
	}
	stored := env.Table("t")
	folder := stored.Location.Join(objectkey.VectorFolder(stored.ID) + "/")
	equal(t, "vectors and their copies", len(env.Keys(folder)), 6)
	equal(t, "rows objects, which a backup may need", len(rowsObjects(env)), 4)
	weir.Patch("t", `{"retention": {"removedFileSeconds": 1, "commitSeconds": 1}}`)
	weirtest.Eventually(t, "one of each is left", func() bool { return len(env.Keys(folder)) == 2 })
	awaitNoRowsObjects(t, env, weir.Client)
	equal(t, "rows", weir.IDs("t"), []int64{1, 2, 3, 4})
	wantSound(env, "t")
}

func TestAReplacementCannotLowerASequence(t *testing.T) {
	_, weir := start(t, `{"schema": [{"name": "id", "type": "long"}, {"name": "n", "type": "long"}], "key": ["id"], "sequenceBy": "n"}`)
	upsertIDs(weir, 5, 1)
	replace := func(row string) weirtest.Reply {
		files := weirtest.As[api.FileList](weir.Do("POST /tables/t/row-files", row).Want(200)).Files
		return weir.Do("POST /tables/t/commits", weirtest.JSON(api.Commit{Add: files, Remove: weirtest.Paths(weir.List("t"))}))
	}
	weirtest.WantWords(t, string(replace(`{"id": 1, "n": 4}`).Body), "sequenceBy forbids")
	replace(`{"id": 1, "n": 6}`).Want(200)
	equal(t, "rows", weir.Rows("t"), []string{`{"id":1,"n":6}`})
}

func TestAKeyedTableRecoversFromALostFile(t *testing.T) {
	env, weir := start(t, keyedTable)
	upsertIDs(weir, 1, 1, 2)
	lost, stored := weir.List("t")[0].Path, env.Table("t")
	weirtest.Must(t, env.Stores.Objects.Delete(t.Context(), stored.Location.Bucket, []string{stored.Location.Join(lost).Key}))
	weir.Append("t", "", `{"id": 2, "n": 2}`)
	weir.AwaitLastError("t", lost)
	weir.Commit("t", api.Commit{Remove: []string{lost}})
	weirtest.Eventually(t, "the row is written", func() bool { return weir.Table("t").UnwrittenRows == 0 })
	equal(t, "rows", weir.Rows("t"), []string{`{"id":2,"n":2}`})
}

func TestAWaitingJobKeepsTheVectorsThatItWasPlannedWith(t *testing.T) {
	t.Parallel()
	env := weirtest.New(t)
	weir := env.Start(weirtest.Brisk)
	weir.Create("t", keyedTable)
	upsertIDs(weir, 1, 1, 2, 3)
	upsertIDs(weir, 2, 1)
	weir.Do("POST /tables/t/compactions", "{}").Want(202)
	upsertIDs(weir, 3, 2)
	version := weir.Patch("t", `{"retention": {"removedFileSeconds": 1, "commitSeconds": 1}}`).Version
	weirtest.Eventually(t, "the first vector's versions have expired", func() bool { return env.Table("t").OldestVersion >= version })
	time.Sleep(time.Second) // for the steps of clean-up that follow
	equal(t, "vectors that are kept", env.Count(`SELECT count(*) FROM vectors`), 2)
	defer weir.Compactor()()
	weirtest.Eventually(t, "the job has finished", func() bool { return len(weir.Jobs("t", "finished")) > 0 })
	equal(t, "rows", weir.IDs("t"), []int64{1, 2, 3})
}

func TestAFileThatAwaitsAJobForItsDeletesIsInTheBacklog(t *testing.T) {
	_, weir := start(t, keyedTable)
	ids := make([]int, 24_000)
	for i := range ids {
		ids[i] = i
	}
	upsertIDs(weir, 1, ids...)
	upsertIDs(weir, 2, ids[:9_000]...)
	equal(t, "the backlog with few deletes", weir.Table("t").Backlog, 0)
	upsertIDs(weir, 3, ids[9_000:12_000]...)
	equal(t, "the backlog with half of a file deleted", weir.Table("t").Backlog, 1)
	defer weir.Compactor()()
	weirtest.Eventually(t, "the backlog is gone", func() bool { return weir.Table("t").Backlog == 0 })
	equal(t, "rows", len(weir.IDs("t")), len(ids))
}

func TestATruncationGoesBySequence(t *testing.T) {
	for _, window := range []int{1, 60_000} {
		t.Run(fmt.Sprint("written every ", window), func(t *testing.T) {
			env, weir := start(t, fmt.Sprintf(`{"schema": [{"name": "id", "type": "long"}, {"name": "n", "type": "long"}, {"name": "x", "type": "long"}],
				"key": ["id"], "sequenceBy": "n", "ingest": {"windowMs": %d}}`, window))
			weir.Append("t", "", `{"id": 1, "n": 1, "x": 1} {"id": 2, "n": 9} {"id": 3, "n": 5}`)
			weir.List("t")
			before := weir.Table("t").Version
			for _, request := range [][2]string{
				{"", `{"id": 4, "n": 2} {"id": 5, "n": 7}`}, {"op=truncate", `{"n": 5}`}, {"op=truncate", `{"n": 2}`},
				{"", `{"id": 6, "n": 4} {"id": 7, "n": 5} {"id": 1, "n": 6, "_op": "patch"}`},
			} {
				weir.Append("t", request[0], request[1])
				if window == 1 {
					weir.List("t")
				}
			}
			equal(t, "rows", weir.Rows("t"), []string{`{"id":1,"n":6}`, `{"id":2,"n":9}`, `{"id":5,"n":7}`, `{"id":7,"n":5}`})
			weir.Do("POST /tables/t/restore", fmt.Sprintf(`{"version": %d}`, before)).Want(200)
			weir.Append("t", "", `{"id": 8, "n": 1}`)
			equal(t, "rows once it is undone", weir.IDs("t"), []int64{1, 2, 3, 8})
			wantSound(env, "t")
		})
	}
}

func TestATruncationIsARequestOfAWriter(t *testing.T) {
	_, as := startGuarded(t)
	as("admin").Create("t", keyedTable)
	as("sender").Append("t", "", `{"id": 1} {"id": 2}`)
	as("sender").Do("POST /tables/t/rows", `{"id": 1, "_op": "truncate"}`).WantProblem(400, "invalid_row", "of its own")
	as("appender").Do("POST /tables/t/events?op=truncate", `{}`).Want(403)
	as("writer").Append("t", "op=truncate", `{}`)
	as("sender").Append("t", "", `{"id": 3}`)
	equal(t, "rows", as("reader").IDs("t"), []int64{3})
}

func TestPatchesOfMoreRowsThanFitInMemoryAllApply(t *testing.T) {
	_, weir := start(t, `{"schema": [{"name": "id", "type": "long"}, {"name": "n", "type": "long"}, {"name": "text", "type": "string"}], "key": ["id"]}`)
	const rows, rowsPerRequest = 24, 2
	text, patches := strings.Repeat("a", 7<<19), ""
	for first := 0; first < rows; first += rowsPerRequest {
		body := ""
		for id := first; id < first+rowsPerRequest; id++ {
			body += fmt.Sprintf(`{"id": %d, "text": %q}`, id, text)
			patches += fmt.Sprintf(`{"id": %d, "n": 1}`, id)
		}
		weir.Append("t", "", body)
	}
	weir.Append("t", "op=patch", patches)
	patched := slices.DeleteFunc(weir.Rows("t"), func(row string) bool { return !strings.HasSuffix(row, `"n":1,"text":"`+text+`"}`) })
	equal(t, "patched rows, all rows and dead letters", []int{len(patched), int(weir.Table("t").Rows), len(weir.DeadLetters("t"))}, []int{rows, rows, 0})
}
