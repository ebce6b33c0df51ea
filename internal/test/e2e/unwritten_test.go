package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/server"
	"github.com/weir/weir/internal/service/rowwriter"
	"github.com/weir/weir/internal/test/weirtest"
)

// These test rows between their commit and their files.

// longWindow keeps rows unwritten until somebody needs them.
const longWindow = `{"ingest": {"windowMs": 60000}}`

func startUnwritten(t *testing.T) (*weirtest.Env, *weirtest.Replica) {
	t.Helper()
	env, weir := start(t, rowTable)
	weir.Patch("t", longWindow)
	return env, weir
}

func rowsObjects(env *weirtest.Env) []string {
	return slices.DeleteFunc(env.Keys(env.Stores.Own("_weir/")), func(key string) bool { return !strings.HasSuffix(key, ".rows") })
}

// awaitNoRowsObjects has clean-up visit the table t.
func awaitNoRowsObjects(t *testing.T, env *weirtest.Env, weir *weirtest.Client) {
	t.Helper()
	weir.Patch("t", `{"retention": {"commitSeconds": 1}}`)
	weirtest.Eventually(t, "no rows object is left", func() bool { return len(rowsObjects(env)) == 0 })
}

// snapshotView is what these tests read of Iceberg's metadata.
type snapshotView struct {
	ID      int64             `json:"snapshot-id"`
	Summary map[string]string `json:"summary"`
}

func newestSnapshot(weir *weirtest.Client) snapshotView {
	var loaded struct {
		Metadata struct{ Snapshots []snapshotView }
	}
	_ = json.Unmarshal(weir.Do("GET /iceberg/v1/namespaces/default/tables/t", "").Want(200).Body, &loaded)
	snapshots := loaded.Metadata.Snapshots
	return snapshots[len(snapshots)-1]
}

// transactOne commits past the queue, and returns the version.
func transactOne(weir *weirtest.Client, commit api.Commit) int64 {
	body := fmt.Sprintf(`{"id": %q, "commits": [%s]}`, commit.ID, weirtest.JSON(commit))
	return weirtest.As[api.TransactionResult](weir.Do("POST /tables/t/transactions", body).Want(200)).Results[0].Version
}

func TestRowsAreAnsweredBeforeTheyAreWritten(t *testing.T) {
	env, weir := startUnwritten(t)
	other := env.Start()
	weir.Append("t", "id=a", row(0)+row(1))
	weir.Patch("t", `{`+strings.Replace(rowColumns, "]", `, {"name": "late", "type": "date"}]`, 1)+`}`)
	last := other.Append("t", "id=b", `{"id": 2, "k": 0, "late": "2026-01-01"}`)
	now := weir.Table("t")
	equal(t, "rows, unwritten rows and files", [3]int64{now.Rows, now.UnwrittenRows, now.Files}, [3]int64{3, 3, 0})
	equal(t, "their age shows", now.OldestUnwrittenSeconds > 0 && weir.Metric(`weir_unwritten_oldest_seconds{table="t"}`) > 0, true)
	weirtest.Eventually(t, "Delta has the new column", func() bool { return len(env.Keys(env.Table("t").Location.Join("_delta_log/"))) > 0 })
	equal(t, "the published version", weir.Table("t").PublishedVersion, 0)

	listing := weirtest.As[api.FilePage](weir.Do(fmt.Sprint("GET /tables/t/files?limit=1&version=", last.Version), "").Want(200))
	equal(t, "the listing's version", listing.Version, last.Version+1)
	weir.Do(fmt.Sprintf("GET /tables/t/files?version=%d&cursor=%s", last.Version, *listing.NextCursor), "").Want(200)
	equal(t, "ids", weir.IDs("t"), upTo(3))
	log := readLog(weir.Client, "")
	write := log[3].Commits[0]
	equal(t, "the rows of the first commit", log[0].Commits[0].Rows, 2)
	equal(t, "the write", fmt.Sprint(write.Kind, " ", write.By, " ", *write.RowsOf, " ", len(write.Added)), "append weir {1 3} 2")
	equal(t, "the published version", weir.AwaitPublished("t"), 4)
	weirtest.Eventually(t, "the writer has deleted the rows objects", func() bool { return len(rowsObjects(env)) == 0 })
}

func TestTwoPodsWithOneTokenAreToldApart(t *testing.T) {
	env, weir := startUnwritten(t)
	together(40, func(i int) api.Receipt { return weir.Append("t", fmt.Sprint("id=pod", i%4, "-", i), row(i)) })
	equal(t, "files", len(weir.List("t")), 2)
	without := func(pods ...int64) []int64 {
		return slices.DeleteFunc(upTo(40), func(id int64) bool { return slices.Contains(pods, id%4) })
	}
	weir.Do("POST /tables/t/revert", `{"fromVersion": 1, "idPrefix": "pod1"}`).Want(200)
	equal(t, "ids", weir.IDs("t"), without(1))
	weir.Do("POST /tables/t/rows?id=pod1-1", row(1)).WantProblem(409, "reverted")
	weir.Append("t", "id=pod3-3", row(3))
	stop := weir.Compactor()
	weir.Append("t", "id=pod3-late", row(41))
	weir.CompactTo("t", 2)
	stop()
	second := receipt(weir.Do("POST /tables/t/revert", `{"fromVersion": 1, "idPrefix": "pod3"}`).Want(200))
	equal(t, "ids after a second revert", weir.IDs("t"), without(1, 3))
	equal(t, "the log's account", readLog(weir.Client, fmt.Sprint("after=", second.Version-1))[0].Commits[0].Undo.Revert.IDPrefix, "pod3")
	weir.AwaitPublished("t")
	weirtest.WantWords(t, string(env.Get(env.Table("t").Location.Join("_delta_log/00000000000000000000.json"))), `"minReaderVersion":1`)
	equal(t, "faults", verify(t, env, "t"), nil)

	weir.Do("POST /tables/t/revert", `{"fromTime": "2099-01-01T00:00:00Z"}`).WantProblem(400, "invalid_request", "no version")
	weir.Do("POST /tables/t/revert", `{"fromVersion": 1, "fromTime": "2020-01-01T00:00:00Z"}`).WantProblem(400, "invalid_request", "not as both")
	weir.Do("POST /tables/t/revert", `{}`).WantProblem(400, "invalid_request", "fromVersion")
}

func TestClientsCannotClaimToHaveWrittenRows(t *testing.T) {
	_, weir := startUnwritten(t)
	weir.Append("t", "", row(0))
	weir.Do("POST /tables/t/commits", `{"write": {"first": 1, "last": 1, "rows": 1}}`).WantProblem(400, "invalid_request", "write")
	weir.Do("POST /tables/t/commits", `{"add": [{"path": "k=0/a", "size": 1, "rows": 1, "lineage": "AQAB"}]}`).WantProblem(400, "invalid_request", "lineage")
}

func TestAVeryWideTablesRowsAreSplitAndReverted(t *testing.T) {
	const columns, each = 3000, 1400
	schema := `{"name": "id", "type": "long"}`
	for i := range columns {
		schema += fmt.Sprintf(`, {"name": "c%d", "type": "long"}`, i)
	}
	_, weir := start(t, `{"ingest": {"windowMs": 60000}, "schema": [`+schema+`]}`)
	for id, first := range []int{0, 0, columns - each, columns - each} {
		body := fmt.Sprint(`{"id": `, id)
		for i := range each {
			body += fmt.Sprintf(`, "c%d": 1`, first+i)
		}
		weir.Append("t", fmt.Sprint("id=r", id), body+"}")
	}
	equal(t, "files", len(weir.List("t")), 2)
	weir.Do("POST /tables/t/revert", `{"fromVersion": 2, "toVersion": 3}`).Want(200)
	equal(t, "ids", weir.IDs("t"), []int64{0, 3})
}

func TestARollbackGivesTheSnapshotsRows(t *testing.T) {
	_, weir := startUnwritten(t)
	weir.Append("t", "", row(0))
	first := newestSnapshot(weir.Client)
	weir.Append("t", "id=later", row(1))
	rollBack := fmt.Sprintf(`{"requirements": [{"type": "assert-ref-snapshot-id", "ref": "main", "snapshot-id": %d}],
		"updates": [{"action": "set-snapshot-ref", "ref-name": "main", "type": "branch", "snapshot-id": %d}]}`, newestSnapshot(weir.Client).ID, first.ID)
	weir.Do("POST /iceberg/v1/namespaces/default/tables/t", rollBack).Want(200)
	equal(t, "ids", weir.IDs("t"), []int64{0})
	weir.Do("POST /tables/t/rows?id=later", row(1)).WantProblem(409, "reverted")
}

func TestDeletingOrReleasingATableWritesItsRows(t *testing.T) {
	env, weir := startUnwritten(t)
	weir.Append("t", "", row(0))
	location := env.Table("t").Location
	weir.Do("DELETE /tables/t", "").Want(204)
	equal(t, "files after a deletion", len(env.Keys(location.Join("k=0/"))), 1)
	weir.Do("POST /tables/t/undelete", "").Want(200)
	weir.Append("t", "", row(1))
	weir.Do("POST /tables/t/release", "").Want(200)
	var log []byte
	for _, key := range env.Keys(location.Join("_delta_log/")) {
		log = append(log, env.Get(objectkey.Location{Bucket: location.Bucket, Key: key})...)
	}
	weirtest.WantWords(t, string(log), "k=0/r-", "k=1/r-")
}

func TestARestoreAndARemovalGetTheirTurnsBesideBusySenders(t *testing.T) {
	env, weir := start(t, rowTable)
	var stopped atomic.Bool
	var next atomic.Int64
	var sent sync.Map
	senders := weirtest.Later(func() []int {
		return together(4, func(int) int {
			for !stopped.Load() {
				id := next.Add(1)
				sent.Store(id, weir.Append("t", "", row(int(id))).Version)
			}
			return 0
		})
	})
	progress := func() int64 {
		goal := next.Load() + 20
		weirtest.Eventually(t, "rows go on", func() bool { return next.Load() > goal })
		return weir.Table("t").Version
	}
	other, kept := env.Start(), progress()
	progress()
	restored := receipt(other.Do("POST /tables/t/restore", fmt.Sprintf(`{"version": %d}`, kept)).Want(200)).Version
	progress()
	removed := transactOne(other.Client, api.Commit{ID: "x", RemovePartitions: []api.Partition{{"k": new("1")}}})
	progress()
	stopped.Store(true)
	senders()
	var want []int64
	for id, version := range sent.Range {
		id, version := id.(int64), version.(int64)
		if (version <= kept || version > restored) && (id%2 == 0 || version > removed) {
			want = append(want, id)
		}
	}
	slices.Sort(want)
	equal(t, "ids", weir.IDs("t"), want)
}

func TestASlowWriteIsNotDoneTwice(t *testing.T) {
	t.Parallel()
	env := weirtest.New(t)
	endpoint := env.FrontS3(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, ".parquet") {
			time.Sleep(2500 * time.Millisecond)
		}
		return false
	})
	var replicas []*weirtest.Replica
	for range 3 {
		replicas = append(replicas, env.Start(func(c *server.Config) { c.S3.Endpoint = endpoint }))
	}
	replicas[0].Create("t", rowTable)
	var body strings.Builder
	for k := range 32 {
		fmt.Fprintf(&body, `{"id": %d, "k": %[1]d}`, k)
	}
	replicas[0].Append("t", "", body.String())
	equal(t, "files that each lists", together(3, func(i int) int { return len(replicas[i].List("t")) }), []int{32, 32, 32})
	equal(t, "files that were stored", len(objects(env, "t")), 32)
}

func TestAnotherReplicaWritesWhatADeadOneHasCommitted(t *testing.T) {
	t.Parallel()
	env := weirtest.New(t)
	idle := env.Start(func(c *server.Config) { c.Hook = failAt(rowwriter.Started) })
	names := strings.Split("tabcdefghijklmno", "")
	for _, name := range names {
		idle.Create(name, rowTable)
	}
	requests := 0
	weirtest.Eventually(t, "tables have shared an object", func() bool {
		together(len(names), func(i int) api.Receipt { return idle.Append(names[i], "", row(requests)) })
		requests++
		return len(env.Keys(env.Stores.Own(objectkey.SharedRows))) > 0
	})
	idle.Do("GET /tables/t/files", "").WantProblem(503, "unavailable", "cannot be written")
	idle.Stop()

	// This one dies before it deletes any rows object.
	weir := env.Start(func(c *server.Config) { c.Hook = failAt(rowwriter.Committed) })
	for _, name := range names {
		weirtest.Eventually(t, "the rows are written", func() bool { return weir.Table(name).UnwrittenRows == 0 })
		equal(t, "ids", weir.IDs(name), upTo(requests))
		weir.Patch(name, `{"retention": {"commitSeconds": 3600}}`)
	}
	weirtest.Eventually(t, "one visit of clean-up has deleted the rows objects", func() bool { return len(rowsObjects(env)) == 0 })
}

func TestALostRowsObjectStopsNoOtherRows(t *testing.T) {
	env, weir := startUnwritten(t)
	for id := range 3 {
		weir.Append("t", "", row(id))
	}
	weir.Restart()
	keys := rowsObjects(env)
	env.Put(env.Stores.Own(keys[0]), []byte("damaged"))
	weirtest.Must(t, env.Stores.Objects.Delete(t.Context(), env.Config.Bucket, keys[1:2]))
	equal(t, "ids", weir.IDs("t"), []int64{2})
	weirtest.Eventually(t, "both are reported", func() bool { return len(weir.DeadLetters("t")) == 2 })
	weirtest.WantWords(t, weir.DeadLetters("t")[0].Reason, "rows of version", "lost")
	equal(t, "rows", weir.Table("t").Rows, 1)
}

// whileSending runs do beside a sender, and returns how many rows were committed.
func whileSending(weir *weirtest.Replica, do func()) (committed int64) {
	var done atomic.Bool
	var rows atomic.Int64
	var senders sync.WaitGroup
	for range 4 {
		senders.Go(func() {
			for !done.Load() {
				if weir.Do("POST /tables/t/rows", row(1)).Status == 200 {
					rows.Add(1)
				}
			}
		})
	}
	for rows.Load() < 20 {
		time.Sleep(time.Millisecond)
	}
	do()
	done.Store(true)
	senders.Wait()
	return rows.Load()
}

func TestAStageHasTheFilesOfItsBaseVersion(t *testing.T) {
	_, weir := startUnwritten(t)
	var stage api.Stage
	whileSending(weir, func() { stage = weirtest.As[api.Stage](weir.Do("PUT /tables/t/stages/s", "").Want(201)) })
	list := func(route string) []string {
		return weirtest.Paths(weirtest.As[api.FilePage](weir.Do("GET /tables/t/"+route, "").Want(200)).Files)
	}
	equal(t, "files", list("stages/s/files"), list(fmt.Sprint("files?version=", stage.BaseVersion)))
}

func TestAPurgeThatKeepsTheFilesKeepsEveryCommittedRow(t *testing.T) {
	env, weir := startUnwritten(t)
	weir.Patch("t", `{"retention": {"deleteFiles": false}}`)
	id := env.Table("t").ID
	committed := whileSending(weir, func() { weir.Do("DELETE /tables/t?purge=true", "").Want(204) })
	publication, err := env.Stores.DB.Publication(t.Context(), id, table.DeltaCursor)
	weirtest.Must(t, err)
	equal(t, "rows in files", publication.Table.Rows, committed)
}
