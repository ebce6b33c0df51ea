package put_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/client/put"
	"github.com/weir/weir/internal/test/weirtest"
)

const salesTable = `{"schema": [{"name": "id", "type": "long"}, {"name": "k", "type": "long"}], "partitionBy": ["k"]}`

// writeSales writes the ids from 0 on, in three partitions, and returns them.
func (w *world) writeSales(count int) (ids []int64) {
	text := "id,k\n"
	for id := range int64(count) {
		text += fmt.Sprintf("%d,%d\n", id, id%3)
		ids = append(ids, id)
	}
	w.writeBytes("sales.csv", []byte(text))
	return ids
}

// forgetLog makes later runs see a log that starts after the table's version.
func (w *world) forgetLog() {
	var err error
	w.conn, err = api.Connect(w.server.URL, api.WithDoer(trimmedLog{func(*http.Request) {}, int(w.describe().Version)}))
	weirtest.Must(w.t, err)
}

func TestAfterAnyHistoryAPutLeavesEachRowOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	defer w.server.Compactor()()
	steps := rapid.SliceOfN(rapid.IntRange(0, 599), 14, 14)
	for seed := range 4 {
		w.table = fmt.Sprint("t", seed)
		w.server.Create(w.table, salesTable)
		count := 4
		ids := w.writeSales(count)
		w.mustPut(w.dir)
		for _, step := range steps.Example(seed) {
			version, files := w.describe().Version, w.files()
			some := 1 + int64(step/6)%version
			switch step % 6 {
			case 0:
				count += 1 + step/6%4
				ids = w.writeSales(count)
			case 1:
				w.server.Commit(w.table, api.Commit{Remove: []string{files[step/6%len(files)].Path}})
			case 2:
				w.server.Commit(w.table, api.Commit{RemovePartitions: []api.Partition{{"k": new(fmt.Sprint(step / 6 % 3))}}})
			case 3:
				w.server.CompactTo(w.table, 3)
			case 4: // it may be refused
				w.server.Do("POST /tables/"+w.table+"/revert", fmt.Sprintf(`{"fromVersion": %d, "toVersion": %[1]d, "idPrefix": "put-"}`, some))
			case 5:
				w.server.Do("POST /tables/"+w.table+"/restore", fmt.Sprintf(`{"version": %d}`, some)).Want(200)
			}
			w.mustPut(w.dir)
			weirtest.Equal(t, fmt.Sprintf("ids after the step %d of the seed %d", step, seed), w.server.IDs(w.table), ids)
			weirtest.Equal(t, "files of another run", w.mustPut(w.dir).Files, 0)
		}
	}
}

func TestAFileIsKnownAfterTheLogHasForgottenIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.server.Create(w.table, salesTable)
	defer w.server.Compactor()()
	for _, count := range []int{3, 6} {
		w.writeSales(count)
		w.mustPut(w.dir)
	}
	w.server.CompactTo(w.table, 3)
	w.forgetLog()
	weirtest.Equal(t, "files of the same input", w.mustPut(w.dir).Files, 0)

	w.writeBytes("sales.csv", []byte("id,k\n0,0\n77,1\n"))
	_, err := w.put(w.dir)
	wantError(t, err, "has changed", "--id")

	for _, count := range []int{7, 9} {
		ids := w.writeSales(count)
		w.mustPut(w.dir)
		weirtest.Equal(t, "ids", w.server.IDs(w.table), ids)
	}
}

func TestRunsThatSeeAFileAtDifferentLengthsDoubleNoRows(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.server.Create(w.table, salesTable)
	w.writeSales(3)
	var ids []int64
	slow := w.connect(func(req *http.Request) {
		if strings.HasSuffix(req.URL.Path, "/commits") && ids == nil {
			ids = w.writeSales(5)
			w.mustPut(w.dir)
		}
	})
	_, err := put.Run(t.Context(), put.Options{Client: slow, Table: w.table, Paths: []string{w.dir}})
	wantError(t, err, "changed while it was being put")
	weirtest.Equal(t, "ids", w.server.IDs(w.table), ids)
}

func TestAFileGrowsInAStage(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.server.Create(w.table, salesTable)
	w.writeSales(3)
	w.mustPut(w.dir)
	w.server.Do("PUT /tables/events/stages/s", `{}`).Want(201)
	w.server.Do("POST /tables/events/stages/s/changes", `{"removePartitions": [{"k": "1"}]}`).Want(200)
	var ids []int64
	for _, count := range []int{4, 4, 8} {
		ids = w.writeSales(count)
		_, err := put.Run(t.Context(), put.Options{Client: w.conn, Table: w.table, Stage: "s", Paths: []string{w.dir}})
		weirtest.Must(t, err)
	}
	w.server.Do("POST /tables/events/stages/s/publish", "").Want(200)
	weirtest.Equal(t, "files of a run after that", w.mustPut(w.dir).Files, 0)
	weirtest.Equal(t, "ids", w.server.IDs(w.table), ids)
}

func TestRowsThatACommitHasRewrittenAreNotPutAgain(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.server.Create(w.table, salesTable)
	w.writeSales(3)
	w.mustPut(w.dir)
	old := w.files()[0]
	rewritten := old
	rewritten.Path = "k=0/rewritten.parquet"
	w.env.Put(w.locate(rewritten), w.env.Get(w.locate(old)))
	w.server.Commit(w.table, api.Commit{Remove: []string{old.Path}, Add: []api.File{rewritten}})
	_, err := w.put(w.dir)
	wantError(t, err, "sales.csv", "rewritten", "--id")

	ids := w.writeSales(5)
	w.mustPut(w.dir)
	weirtest.Equal(t, "ids", w.server.IDs(w.table), ids)
}

func TestAnIDDecidesForParquetToo(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.rowsPerFile = 1
	w.write("a.parquet")
	for i, id := range []string{"one", "one", "", "two", "two"} {
		if i == 4 {
			w.write("b.parquet")
		}
		result, err := put.Run(t.Context(), put.Options{Client: w.conn, Table: w.table, ID: id, Paths: []string{w.dir}})
		weirtest.Must(t, err)
		weirtest.Equal(t, fmt.Sprint("whether run ", i, " adds files"), result.Files > 0, slices.Contains([]int{0, 3}, i))
	}
}

func TestRowsThatTheLogHasForgottenAreNotTakenForPresentAfterARemoval(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.server.Create(w.table, salesTable)
	defer w.server.Compactor()()
	for _, count := range []int{3, 6} {
		w.writeSales(count)
		w.mustPut(w.dir)
	}
	w.server.CompactTo(w.table, 3)
	w.forgetLog()
	w.server.Do("POST /tables/events/commits", `{"removePartitions": [{"k": "1"}]}`).Want(200)
	_, err := w.put(w.dir)
	wantError(t, err, "removed", "--id")
}

func TestAFileThatHasOnlyGainedAColumnIsRefused(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.writeBytes("q.csv", []byte("id,v\n1,a\n2,b\n"))
	w.mustPut(w.dir)
	w.writeBytes("q.csv", []byte("id,w,v\n1,x,a\n2,x,b\n"))
	_, err := w.put(w.dir)
	wantError(t, err, "has changed", "--id")
}
