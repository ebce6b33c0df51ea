package put_test

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/client/put"
	"github.com/weir/weir/internal/test/weirtest"
)

func TestFlightsArePutAndCompacted(t *testing.T) {
	t.Parallel()
	flights := weirtest.Data(t, "flights")
	w := newWorld(t)
	got := w.mustPut(flights)
	if !got.Created || got.Files != 180 || got.Rows != 48_626 || got.Version != 1 {
		t.Fatalf("got %+v", got)
	}
	check := func() {
		t.Helper()
		want := map[string][3]int64{
			"2001-01-01": {14_828, 239_194, 11_178_970},
			"2001-01-02": {16_850, 251_787, 12_271_885},
			"2001-01-03": {16_948, 246_361, 12_362_665},
		}
		totals := map[string][3]int64{}
		for _, file := range w.files() {
			rows, delay := w.sum(file, "delay")
			_, distance := w.sum(file, "distance")
			day := totals[*file.Partition["day"]]
			totals[*file.Partition["day"]] = [3]int64{day[0] + rows, day[1] + delay, day[2] + distance}
		}
		if !maps.Equal(totals, want) {
			t.Fatalf("got %v, want %v", totals, want)
		}
	}
	check()
	w.compactTo(36)
	check()
	if got := w.mustPut(flights); got.Files != 0 || got.Skipped != 180 {
		t.Errorf("the second run: got %+v", got)
	}
}

func TestFilesOfOtherWritersKeepTheirRows(t *testing.T) {
	t.Parallel()
	names := weirtest.Glob(t, weirtest.Data(t, "parquet-testing"), "*.parquet")
	w := newWorld(t)
	for i, name := range names {
		w.table = fmt.Sprintf("t%d", i)
		first, err := w.put(name)
		if err != nil {
			t.Error(err)
			continue
		}
		if again := w.mustPut(name); first.Files != 1 || again.Skipped != 1 {
			t.Errorf("%s: got %+v, then %+v", name, first, again)
		}
		if stored, err := w.inspect(w.files()[0]); err != nil || stored.Quirks != nil || stored.Rows != first.Rows {
			t.Errorf("%s is stored as %+v, %v", name, stored, err)
		}
	}
}

func TestAGrowingFolderCanBePutAgainAndAgain(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write(numbered("k=1/", 12)...)
	w.mustPut(w.dir)
	w.compactTo(1)
	w.write("k=1/new.parquet", "k=2/new.parquet")
	if got := w.mustPut(w.dir); got.Created || got.Files != 2 || got.Skipped != 12 {
		t.Errorf("got %+v", got)
	}
	if got := w.mustPut(filepath.Join(w.dir, "k=1"), filepath.Join(w.dir, "k=2", "new.parquet")); got.Files != 0 || got.Skipped != 14 {
		t.Errorf("by other names: got %+v", got)
	}
	w.checkRows()

	w.write("k=1/03.parquet")
	_, err := w.put(w.dir)
	wantError(t, err, "03.parquet: the table already has a different file")
}

// trimmedLog answers as a server does whose log is gone up to a version.
type trimmedLog struct {
	watchedDoer
	version int
}

func (l trimmedLog) Do(req *http.Request) (*http.Response, error) {
	if after, err := strconv.Atoi(req.URL.Query().Get("after")); err == nil && after < l.version {
		return &http.Response{StatusCode: http.StatusGone, Body: io.NopCloser(strings.NewReader(`{"code": "version_expired"}`))}, nil
	}
	return l.watchedDoer.Do(req)
}

func TestFilesAreKnownByTheirCompactionOnceTheirCommitsAreTrimmed(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for _, path := range numbered("", 10) {
		w.write(path)
		w.mustPut(w.dir)
	}
	w.compactTo(1)
	var err error
	w.conn, err = api.Connect(w.server.URL, api.WithDoer(trimmedLog{func(*http.Request) {}, 10}))
	weirtest.Must(w.t, err)
	if got := w.mustPut(w.dir); got.Files != 0 || got.Skipped != 10 {
		t.Errorf("got %+v", got)
	}
}

func TestRemovedFilesArePutAgain(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write(numbered("", 10)...)
	w.mustPut(w.dir)
	w.compactTo(1)
	if _, err := w.conn.CommitAndWait(t.Context(), w.table, api.Commit{Remove: []string{w.files()[0].Path}}); err != nil {
		t.Fatal(err)
	}
	weirtest.Equal(t, "files", w.mustPut(w.dir).Files, 10)
	weirtest.Equal(t, "skipped by another run", w.mustPut(w.dir).Skipped, 10)
	w.checkRows()
}

// interrupt stops a run when it has uploaded everything and is about to commit.
func (w *world) interrupt() {
	ctx, stop := context.WithCancel(w.t.Context())
	defer stop()
	conn := w.connect(func(req *http.Request) {
		if strings.HasSuffix(req.URL.Path, "/commits") {
			stop()
		}
	})
	if _, err := put.Run(ctx, put.Options{Client: conn, Table: w.table, Paths: []string{w.dir}}); err == nil {
		w.t.Fatal("the run was not interrupted")
	}
}

func TestAnInterruptedRunIsFinishedByTheNext(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("a.parquet", "b.parquet")
	w.rowsPerFile = 30_000 // large enough to ask the store first
	w.write("large.parquet")
	w.interrupt()
	w.write("c.parquet")
	if got := w.mustPut(w.dir); got.Files != 4 {
		t.Errorf("got %+v", got)
	}
	w.checkRows()
}

func TestAnObjectWithOtherContentIsNeverCommitted(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("a.parquet", "b.parquet")
	w.interrupt()
	w.write("b.parquet")
	_, err := w.put(w.dir)
	wantError(t, err, "b.parquet: another object is already stored under its path")
	_, err = put.Run(t.Context(), put.Options{Client: w.conn, Objects: w.objects, Table: w.table, Paths: []string{w.dir}})
	wantError(t, err, "with different content")
	if files := w.files(); len(files) != 0 {
		t.Errorf("committed %v", files)
	}
}

func TestRunsAtTheSameTimeAddEachFileOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write(numbered("k=1/", 8)...)
	var group errgroup.Group
	for range 4 {
		group.Go(func() error {
			_, err := w.put(w.dir)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		t.Fatal(err)
	}
	w.checkRows()
}

func TestNothingChangesIfAFileIsBad(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("a.parquet")
	w.writeBytes("empty.parquet", nil)
	w.writeBytes("text.parquet", []byte("id,action\n1,view\n"))
	_, err := w.put(w.dir)
	wantError(t, err, "2 files cannot be put", "empty.parquet", "text.parquet")
	if err := api.Check(w.conn.GetTableWithResponse(t.Context(), w.table)); api.ErrorCode(err) != "table_not_found" {
		t.Errorf("reading the table: got %v", err)
	}
	_, err = w.put(t.TempDir())
	wantError(t, err, "no data files")
	_, err = w.put(w.dir, filepath.Join(w.dir, "a.parquet"))
	wantError(t, err, "would both have the path")
}

func TestNewColumnsAreAppended(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	settings := api.TableSettings{Schema: &[]api.Column{{Name: "user_id", Type: "long"}, {Name: "old", Type: "string"}}}
	if err := api.Check(w.conn.CreateTableWithResponse(t.Context(), w.table, settings)); err != nil {
		t.Fatal(err)
	}
	w.write("a.parquet")
	if got := w.mustPut(w.dir); !slices.Equal(got.NewColumns, []string{"id", "time", "action", "page", "amount"}) {
		t.Errorf("got %+v", got)
	}
	if schema := w.describe().Schema; len(schema) != 7 || schema[0].Type != "long" {
		t.Errorf("the schema is %v", schema)
	}
}

func TestOddNamesSurviveAndMarkersAreSkipped(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for _, marker := range []string{"_SUCCESS", "k=x/.a.parquet.crc", "k=x/a.crc", ".git/config", "_temporary/0/a.parquet"} {
		w.writeBytes(marker, []byte("not Parquet"))
	}
	want := map[string]string{"k=a b": "a b", "k=a+b": "a+b", "k=100%": "100%", "k=a%2Fb": "a/b", "k=été": "été", "k=__HIVE_DEFAULT_PARTITION__": "null"}
	for folder := range want {
		w.write(folder+"/a b+c%20?#&é.parquet", folder+"/part-0")
	}
	w.mustPut(w.dir)
	check := func(each int) {
		t.Helper()
		counts := map[string]int{}
		for _, file := range w.files() {
			value := "null"
			if file.Partition["k"] != nil {
				value = *file.Partition["k"]
			}
			counts[value]++
		}
		for _, value := range want {
			if counts[value] != each {
				t.Errorf("%q has %d files, want %d: %v", value, counts[value], each, counts)
			}
		}
		w.checkRows()
	}
	check(2)
	if err := api.Check(w.conn.CompactWithResponse(t.Context(), w.table, api.Compaction{})); err != nil {
		t.Fatal(err)
	}
	w.compactTo(int64(len(want)))
	check(1)
}

func TestAFolderIsAdoptedInPlace(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	folder := w.bucket.Join("lake/events/")
	store := func(paths ...string) {
		for _, path := range paths {
			w.write(path)
			data, _ := os.ReadFile(filepath.Join(w.dir, path))
			if err := w.objects.Put(t.Context(), folder.Join(path), data); err != nil {
				t.Fatal(err)
			}
		}
	}
	adopt := func(folder string) (put.Result, error) {
		return put.Run(t.Context(), put.Options{Client: w.conn, Objects: w.objects, Table: w.table, Paths: []string{folder}, Compact: true})
	}
	store(numbered("k=1/", 10)...)
	if err := w.objects.Put(t.Context(), folder.Join("_SUCCESS"), nil); err != nil {
		t.Fatal(err)
	}
	if got, err := adopt(strings.TrimSuffix(folder.String(), "/")); err != nil || got.Files != 10 {
		t.Fatalf("got %+v, %v", got, err)
	}
	if got := w.describe(); got.Location != folder.String() || *got.Retention.DeleteFiles {
		t.Errorf("the table is %+v", got)
	}
	w.compactTo(1)
	store("k=2/late.parquet")
	if got, err := adopt(folder.String()); err != nil || got.Files != 1 || got.Skipped != 10 {
		t.Errorf("the second run: got %+v, %v", got, err)
	}
	w.checkRows()
	_, err := adopt(w.bucket.Join("lake/").String())
	wantError(t, err, "cannot adopt")
}

func TestAFileThatNeedsConvertingIsNotAdopted(t *testing.T) {
	t.Parallel()
	data, err := os.ReadFile(filepath.Join(weirtest.Data(t, "parquet-testing"), "byte_array_decimal.parquet"))
	if err != nil {
		t.Fatal(err)
	}
	w := newWorld(t)
	if err := w.objects.Put(t.Context(), w.bucket.Join("lake/decimals.parquet"), data); err != nil {
		t.Fatal(err)
	}
	_, err = put.Run(t.Context(), put.Options{Client: w.conn, Objects: w.objects, Table: w.table, Paths: []string{w.bucket.Join("lake/").String()}})
	wantError(t, err, "lake/decimals.parquet", "cannot be converted")
}

func TestAFileOfTheTableIsNotMisreadAfterItsColumnsHaveSwappedNames(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.server.Create(w.table, `{"schema": [{"name": "a", "type": "long"}, {"name": "b", "type": "long"}], "delta": {"features": "auto"}}`)
	w.server.Do("POST /tables/"+w.table+"/alter", `{"changes": [{"rename": "a", "to": "c"}, {"rename": "b", "to": "a"}, {"rename": "c", "to": "b"}]}`).Want(200)
	w.server.Append(w.table, "", `{"a": 1, "b": 2}`)
	w.writeBytes("copy.parquet", w.env.Get(w.locate(w.files()[0])))
	_, err := w.put(w.dir)
	wantError(t, err, "by its field id")
}

func TestALoadWhoseRowsWereAllReplacedIsNotPutAgain(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.server.Create(w.table, `{"schema": [{"name": "id", "type": "long"}, {"name": "n", "type": "long"}], "key": ["id"]}`)
	w.writeBytes("export.csv", []byte("id,n\n1,1\n2,1\n"))
	w.mustPut(w.dir)
	w.server.Append(w.table, "", `{"id": 1, "n": 2} {"id": 2, "n": 2}`)
	w.files()
	weirtest.Equal(t, "skipped files", w.mustPut(w.dir).Skipped, 1)
	weirtest.Equal(t, "rows", w.server.Rows(w.table), []string{`{"id":1,"n":2}`, `{"id":2,"n":2}`})
}

func TestAnInputThatMovesAKeyToAnotherPartitionIsRefused(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.server.Create(w.table, `{"schema": [{"name": "id", "type": "long"}, {"name": "p", "type": "string"}], "key": ["id"], "partitionBy": ["p"]}`)
	w.writeBytes("export.csv", []byte("id,p\n1,a\n2,b\n1,a\n2,a\n"))
	_, err := w.put(w.dir)
	wantError(t, err, "row 4 moves a key")
}
