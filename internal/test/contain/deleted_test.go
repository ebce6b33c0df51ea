package contain

import (
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/test/deltatest"
	"github.com/weir/weir/internal/test/weirtest"
)

const readRows = `
def rows_or_error(url):
    import deltalake, polars
    outcomes = []
    for read in (lambda: deltalake.DeltaTable(url, storage_options=storage).to_pyarrow_table(), lambda: polars.read_delta(url, storage_options=storage)):
        try:
            outcomes.append(str(len(read())))
        except Exception as error:
            outcomes.append("deleted" if "weirTableWasDeleted" in str(error) else str(error))
    return outcomes
`

// wantAtPlainPath holds what delta-rs and Polars make of the default location of t.
func wantAtPlainPath(env *weirtest.Env, want string) {
	env.T.Helper()
	weirtest.Equal(env.T, "the plain path", deltatest.Call[[]string](env, readRows, "rows_or_error", place(env, "").String()), []string{want, want})
}

func TestThePathOfADeletedTableServesNoRowsOnceItsNameIsTaken(t *testing.T) {
	env := newEnv(t)
	_, c := start(env, idTable)
	c.Append("t", "", `[{"id": 1}, {"id": 2}]`)
	c.Do("DELETE /tables/t", "").Want(204)
	wantAtPlainPath(env, "2")
	c.Create("t", idTable)
	wantAtPlainPath(env, "deleted")
	c.Do("PUT /tables/t", idTable).Want(200)

	c.Do("DELETE /tables/t?purge=true", "").Want(204)
	c.Do("POST /tables/t/undelete", "").Want(200)
	wantAtPlainPath(env, "2")
	c.Append("t", "", `{"id": 3}`)
	c.AwaitPublished("t")
	wantAtPlainPath(env, "3")
}

func TestAReleasedTableIsLeftAloneByANewOneOfItsName(t *testing.T) {
	env := newEnv(t)
	_, c := start(env, idTable)
	c.Append("t", "", `{"id": 1}`)
	c.Do("POST /tables/t/release", "").Want(200)
	c.Create("t", idTable)
	wantAtPlainPath(env, "1")
}

func TestPurgingDeletesTheObjectsAndFreesThePath(t *testing.T) {
	env := newEnv(t)
	_, c := start(env, idTable)
	c.Create("t2", idTable)
	c.Append("t2", "", `{"id": 1}`)
	c.Append("t", "", `[{"id": 1}, {"id": 2}]`)
	c.AwaitPublished("t")
	env.Put(place(env, "data/never-committed"), []byte("rows"))
	c.Do("DELETE /tables/t?purge=true", "").Want(204)
	weirtest.Equal(t, "objects", env.Keys(place(env, "")), nil)

	weirtest.Equal(t, "the new location", c.Create("t", idTable).Location, place(env, "").String())
	c.Append("t", "", `{"id": 3}`)
	c.AwaitPublished("t")
	wantAtPlainPath(env, "1")
	weirtest.WantWords(t, subject.Output(env, "verify", "t2"), "sound")
}

func TestPurgingLeavesWhatIsNotTheTables(t *testing.T) {
	env := newEnv(t)
	_, c := subject.Serve(env, "replica")
	for _, deleteFiles := range []bool{false, true} {
		at := objectkey.Location{Bucket: env.Config.Bucket, Key: fmt.Sprint(deleteFiles, "/")}
		c.Create("t", fmt.Sprintf(`{"location": %q, "retention": {"deleteFiles": %t}}`, at, deleteFiles))
		c.Do("POST /tables/t/uploads", `{"paths": ["uploaded"]}`).Want(200)
		all := []string{"foreign", "live000000", "removed000000", "staged000000", "uploaded"}
		for i, path := range all {
			env.Put(at.Join(path), []byte("rows"))
			all[i] = at.Key + path
		}
		c.Add("t", "live", 1)
		c.Add("t", "removed", 1)
		c.Commit("t", api.Commit{Remove: []string{"removed000000"}})
		c.Do("PUT /tables/t/stages/s", "").Want(201)
		c.Do("POST /tables/t/stages/s/changes", weirtest.Adding("staged")).Want(200)
		c.Do("DELETE /tables/t?purge=true", "").Want(204)
		if deleteFiles {
			all = all[:1]
		}
		weirtest.Equal(t, "objects", env.Keys(at), all)
	}
}

func TestAReleaseKeepsEveryAcceptedCommit(t *testing.T) {
	env := newEnv(t)
	_, c := start(env, idTable)
	_, other := subject.Serve(env, "other")
	var accepted atomic.Int64
	var writers sync.WaitGroup
	for range 4 {
		writers.Go(func() {
			for range 5000 {
				status := other.Do("POST /tables/t/rows?wait=0", `{"id": 1}`).Status
				if status != http.StatusOK && status != http.StatusAccepted {
					return
				}
				accepted.Add(1)
			}
		})
	}
	weirtest.Eventually(t, "the writers are at work", func() bool { return accepted.Load() > 100 })
	c.Do("POST /tables/t/release", "").Want(200)
	writers.Wait()
	weirtest.Equal(t, "the release has stopped the writers", accepted.Load() < 20_000, true)
	wantAtPlainPath(env, fmt.Sprint(accepted.Load()))
}

func TestThePathOfADeletedTableIsClosedHoweverItsNameIsTaken(t *testing.T) {
	for way, take := range map[string]func(*weirtest.Env, *weirtest.Client){
		"own location": func(env *weirtest.Env, c *weirtest.Client) {
			c.Create("t", fmt.Sprintf(`{"location": "s3://%s/elsewhere"}`, env.Config.Bucket))
		},
		"rename": func(_ *weirtest.Env, c *weirtest.Client) {
			c.Create("next", idTable)
			c.Do("POST /iceberg/v1/tables/rename",
				`{"source": {"namespace": ["default"], "name": "next"}, "destination": {"namespace": ["default"], "name": "t"}}`).Want(204)
		},
	} {
		t.Run(way, func(t *testing.T) {
			env := newEnv(t)
			_, c := start(env, idTable)
			c.Append("t", "", `{"id": 1}`)
			c.Do("DELETE /tables/t", "").Want(204)
			take(env, c)
			wantAtPlainPath(env, "deleted")
		})
	}
}

func TestADeletionWaitsForASlowQueue(t *testing.T) {
	env := newEnv(t)
	_, c := start(env, `{"batching": {"windowMs": 4000}}`)
	c.Do("POST /tables/t/commits?wait=0", weirtest.Adding("a")).Want(202)
	c.Do("DELETE /tables/t", "").Want(204)
	c.Do("POST /tables/t/undelete", "").Want(200)
	weirtest.Equal(t, "files", c.Table("t").Files, 1)
}

func TestPurgingLeavesAnotherTableInTheSameFolder(t *testing.T) {
	env := newEnv(t)
	_, c := subject.Serve(env, "replica")
	others := []string{"2025/_delta_log/00000000000000000000.json", "2025/a.parquet"}
	for i, path := range others {
		env.Put(place(env, path), []byte("another table's"))
		others[i] = place(env, path).Key
	}
	c.Create("t", idTable)
	c.Append("t", "", `{"id": 1}`)
	c.Do("DELETE /tables/t?purge=true", "").Want(204)
	weirtest.Equal(t, "objects", env.Keys(place(env, "")), others)
}
