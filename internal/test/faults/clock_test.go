package faults

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/format/batch"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/rules/normalize"
	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/weirtest"
)

const twoDays = 48 * time.Hour

// raiseFencesAhead has clean-up raise the fences of so many tables to Postgres's time, which must be ahead. It gives every table
// a record that is past its retention by both clocks.
func raiseFencesAhead(env *weirtest.Env, tables int64) {
	env.T.Helper()
	env.Exec(`INSERT INTO transactions SELECT id || 'aged', id, '', NULL, '{}', 'epoch' FROM tables`)
	weirtest.Eventually(env.T, "clean-up raises the fence", func() bool {
		return env.Count(`SELECT count(*) FROM tables WHERE (head::json->>'fence')::timestamptz > $1`, time.Now().Add(time.Minute)) >= tables
	})
}

func TestATableRecoversFromAStepOfTheClock(t *testing.T) {
	t.Parallel()
	env, clock := weirtest.NewWithClock(t)
	first, c := proctest.Current.Serve(env, "first", "--snapshot-entries", "2")
	created := createTable(c, "t", "")
	c.Patch("t", `{"verifyFiles": false}`)
	// commit resends, since a batch that meets a step is written again and may take longer than one request waits.
	commit := func(commit api.Commit) (version int64) {
		t.Helper()
		commit.ID = ident.NewID()
		weirtest.Eventually(t, "the table flushes", func() bool {
			reply := c.Do("POST /tables/t/commits?wait=1", weirtest.JSON(commit))
			if reply.Status == http.StatusOK {
				version = weirtest.As[api.Receipt](reply).Version
			}
			return version > 0
		})
		return version
	}
	commit(api.Commit{Add: weirtest.Files("day=0/early", 1)})
	readBefore := objectkey.ReadMark{At: time.Now()}

	weirtest.Must(t, clock.Set(twoDays))
	raiseFencesAhead(env, 1)
	commit(api.Commit{Add: weirtest.Files("day=1/", 4)})
	job := c.Lease()
	weirtest.Eventually(t, "a checkpoint is dated ahead", func() bool {
		return env.Count(`SELECT count(*) FROM publications WHERE (state::json->'checkpoint'->>'at')::timestamptz > $1`,
			time.Now().Add(time.Hour)) == 1
	})
	commit(api.Commit{Add: weirtest.Files("day=2/", 1)})
	c.AwaitPublished("t")
	// Its holds on clean-up and on the Delta log now end in two days, as does the job's lease.
	weirtest.Must(t, first.Kill())

	weirtest.Must(t, clock.Set(0))
	_, c = proctest.Current.Serve(env, "second", "--snapshot-entries", "2")
	commit(api.Commit{Add: weirtest.Files("day=3/", 1)})
	env.Migrate()

	// A worker that has stalled since before the step comes back, and so does one that read while the clock was ahead.
	stored := env.Table("t")
	late := func(read objectkey.ReadMark) weirtest.Reply {
		stalled, err := normalize.For(stored).Commit(txlog.Draft{ID: "stalled", Change: txlog.Change{Remove: []string{"day=0/early000000"}}}, ident.FreshID)
		weirtest.Must(t, err)
		id, key := objectkey.NewTransaction(stored.ID, read)
		env.Put(objectkey.Location{Bucket: env.Config.Bucket, Key: key}, batch.Encode([]txlog.Commit{stalled}))
		return c.Do("POST /tables/t/transactions", weirtest.JSON(api.Transaction{ID: id, Object: key}))
	}
	for _, read := range []objectkey.ReadMark{readBefore, {At: time.Now().Add(twoDays)}, stored.MarkRead(time.Now().Add(twoDays))} {
		late(read).WantProblem(http.StatusServiceUnavailable, "unavailable", "must be written again")
	}
	weirtest.Equal(t, "live files", len(c.List("t")), 7)
	location, err := objectkey.ParseLocation(created.Location)
	weirtest.Must(t, err)
	env.Put(location.Join("day=0/early000000"), []byte("rows"))
	late(stored.MarkRead(time.Now())).Want(http.StatusOK)
	weirtest.Equal(t, "live files", len(c.List("t")), 6)

	weirtest.Equal(t, "the job that is leased again", c.Lease().ID, job.ID)
	commit(api.Commit{Add: weirtest.Files("day=4/", 1)})
	version := commit(api.Commit{Add: weirtest.Files("day=5/", 1)})
	weirtest.Equal(t, "the published version", c.AwaitPublished("t"), version)
	weirtest.Eventually(t, "snapshots go on", func() bool { return env.Table("t").Checkpoints.Through >= version-1 })
	weirtest.Eventually(t, "clean-up deletes the removed file", func() bool { return len(env.Keys(location.Join("day=0/"))) == 0 })
	versions := func() []string {
		return slices.DeleteFunc(env.Keys(location.Join("_delta_log/")), func(key string) bool { return !strings.HasSuffix(key, ".json") })
	}
	weirtest.Eventually(t, "the Delta log is trimmed to its last version", func() bool { return len(versions()) == 1 })
}

func TestWhatAnUnseenStepLeavesBehindIsPulledBack(t *testing.T) {
	t.Parallel()
	env := weirtest.New(t)
	weir := env.Start()
	createTable(weir.Client, "t", "")
	weir.Patch("t", `{"verifyFiles": false, "compaction": {"leaseSeconds": 600}}`)
	weir.Add("t", "day=0/", 4)
	weir.Lease()
	weirtest.Equal(t, "the published version", weir.AwaitPublished("t"), 1)
	for _, held := range []struct{ rows, column, holder string }{
		{"jobs", "expires_at", ""}, {"cleaner", "until", ", replica = 'dead'"}, {"publications", "held_until", ", holder = 'dead'"},
	} {
		// The clock was ahead only between two checks, for this one statement.
		env.Exec("UPDATE " + held.rows + " SET " + held.column + " = now() + interval '2 days'" + held.holder)
		weirtest.Eventually(t, held.rows+" are pulled back", func() bool {
			return env.Count("SELECT count(*) FROM "+held.rows+" WHERE "+held.column+" < now() + interval '1 hour'") == 1
		})
	}
}

func TestAnErasureOutlastsAStepOfTheClock(t *testing.T) {
	t.Parallel()
	for _, waitsFor := range []string{"a compactor", "the stage"} {
		t.Run(waitsFor, func(t *testing.T) {
			t.Parallel()
			env, clock := weirtest.NewWithClock(t)
			weirtest.Must(t, clock.Set(time.Hour))
			first, c := proctest.Current.Serve(env, "first")
			c.Create("t", `{"schema": [{"name": "id", "type": "long"}]}`)
			c.Append("t", "id=a", `{"id": 1} {"id": 2}`)
			request := `{"where": {"id": [1]}}`
			if waitsFor == "the stage" {
				c.Do("PUT /tables/t/stages/s", `{}`).Want(http.StatusCreated)
				request = `{"where": {"id": [1]}, "graceSeconds": 5}`
			}
			id := c.Erase("t", request)
			c.AwaitErasure("t", id, "waiting for "+waitsFor)
			weirtest.Must(t, first.Kill())

			weirtest.Must(t, clock.Set(0))
			_, c = proctest.Current.Serve(env.Migrate(), "second")
			c.Compactor()
			c.AwaitErasure("t", id, "hidden")
			weirtest.Equal(t, "ids", c.IDs("t"), []int64{2})
		})
	}
}

func TestAnUploadLastsAsLongAsItsURLWhilePostgresIsBehind(t *testing.T) {
	t.Parallel()
	env, clock := weirtest.NewWithClock(t)
	weirtest.Must(t, clock.Set(-twoDays))
	_, c := proctest.Current.Serve(env, "replica")
	c.Create("t", `{}`)
	c.Do("POST /tables/t/uploads", `{"paths": ["a.parquet"]}`).Want(http.StatusOK)
	weirtest.Equal(t, "uploads that are open", env.Count(`SELECT count(*) FROM leftovers WHERE closed_at > $1`, time.Now()), 1)
}
