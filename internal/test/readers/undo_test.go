package readers

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/test/deltatest"
	"github.com/weir/weir/internal/test/weirtest"
)

const idTable = `{"schema": [{"name": "id", "type": "long"}, {"name": "mail", "type": "string"}], "ingest": {"windowMs": 20},
	"compaction": {"ratio": 1, "minFiles": 4}}`

func TestABadWriterIsRevertedUnderLoad(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	guarded := l.env.Start(l.env.WithTokens("writer good name=good\nwriter bad name=bad"))
	l.Create("t", idTable)
	py := l.pyIceberg()
	l.Compactor()
	// write sends rows, and every third time a file of them.
	write := func(token string, next func() int64) (stop func()) {
		conn := l.env.Client(guarded.URL, token).Conn
		return l.env.Background(func(ctx context.Context) (err error) {
			for n := 0; ctx.Err() == nil && err == nil; n++ {
				body := fmt.Sprintf(`{"id": %d}`, next())
				if n%3 > 0 {
					_, err = conn.AppendRows(t.Context(), "t", api.Rows{Data: []byte(body)})
					continue
				}
				var list api.FileList
				list, err = api.Value(conn.WriteRowFilesWithBodyWithResponse(t.Context(), "t", nil, api.FormatJSON, strings.NewReader(body)))
				if err == nil {
					_, err = conn.CommitAndWait(t.Context(), "t", api.Commit{Add: list.Files})
				}
			}
			return err
		})
	}
	var good atomic.Int64
	stopGood := write("good", func() int64 { return good.Add(1) })
	stopBad := write("bad", func() int64 { return -1 })
	awaitJobs := func() {
		goal := len(l.Jobs("t", "finished")) + 6
		weirtest.Eventually(t, "outputs are merged again", func() bool { return len(l.Jobs("t", "finished")) >= goal })
	}
	awaitJobs()
	stopBad()
	weirtest.Equal(t, "bad rows have landed", len(py.IDs("t", "id < 0")) > 0, true)
	awaitJobs()
	l.Do("POST /tables/t/revert", `{"fromVersion": 1, "by": "bad"}`).Want(200)
	awaitJobs()
	stopGood()
	rows := good.Load()
	weirtest.Equal(t, "PyIceberg's rows", py.IDs("t", ""), span(1, rows+1))
	deltatest.Await(l.env, "t")
	totals := deltatest.Read(l.env, "t", deltatest.Query{Sum: "id"})
	weirtest.Equal(t, "delta-rs's totals", [2]int64{totals.Rows, totals.Sum}, [2]int64{rows, rows * (rows + 1) / 2})
}

func TestAReleasedTableTakesOtherWriters(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	l.Create("t", idTable)
	l.Patch("t", `{"ingest": {"windowMs": 1000}}`)
	l.Append("t", "", `{"id": 1}`)
	l.Do("POST /tables/t/rows?wait=0", `{"id": 2}`).Want(202)
	released := weirtest.As[api.Release](l.Do("POST /tables/t/release", "").Want(200))
	weirtest.Equal(t, "a resend", weirtest.As[api.Release](l.Do("POST /tables/t/release", "").Want(200)), released)
	l.Do("POST /tables/t/undelete", "").Want(404)
	l.call("append_and_delete", released.Location)
	l.call("want_rows", released.Location, `[{"id": 2}, {"id": 3}]`)
	weirtest.Equal(t, "rows of the last Iceberg metadata", l.pyIceberg().Run("read_static", released.IcebergMetadata), "[1, 2]")
}
