package deltalog_test

import (
	"bytes"
	_ "embed"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/client/put"
	"github.com/weir/weir/internal/format/delta"
	"github.com/weir/weir/internal/format/parquet/sample"
	"github.com/weir/weir/internal/test/deltatest"
	"github.com/weir/weir/internal/test/weirtest"
)

//go:embed testdata/checks.py
var checks string

// service is a whole server, with the real readers as its users.
type service struct {
	*weirtest.Replica
	t       *testing.T
	env     *weirtest.Env
	engines []deltatest.Engine
}

func newService(t *testing.T) *service {
	t.Parallel()
	weirtest.Tool(t, "readers", "python")
	env := weirtest.New(t)
	return &service{Replica: env.Start(weirtest.Brisk), t: t, env: env, engines: deltatest.Engines}
}

func (s *service) call(function string, args ...string) {
	s.t.Helper()
	deltatest.Call[jsontext.Value](s.env, checks, function, args...)
}

func (s *service) put(name, folder string) {
	s.t.Helper()
	_, err := put.Run(s.t.Context(), put.Options{Client: s.Conn, Objects: s.env.Stores.Objects, Table: name, Paths: []string{folder}})
	weirtest.Must(s.t, err)
}

// awaitCheckpoint cuts the retention, and waits until readers have only a checkpoint to start from.
func (s *service) awaitCheckpoint(name string) {
	s.t.Helper()
	deltatest.Await(s.env, name)
	s.Patch(name, `{"retention": {"removedFileSeconds": 1}}`)
	deltatest.AwaitTrimmed(s.env, name)
}

func (s *service) want(column, where string, rows, sum int64) {
	s.t.Helper()
	for _, engine := range s.engines {
		got := deltatest.Read(s.env, name, deltatest.Query{Engine: engine, Sum: column, Where: where})
		if got.Rows != rows || got.Sum != sum {
			s.t.Errorf("%s where %s: got %+v, want %d rows with a sum of %d", engine, where, got, rows, sum)
		}
	}
}

func TestFlights(t *testing.T) {
	folder := weirtest.Data(t, "flights")
	s := newService(t)
	const rows, delay = 48_626, 737_342
	check := func() {
		t.Helper()
		s.want("delay", "", rows, delay)
		s.want("distance", `col("day") == datetime.date(2001, 1, 2)`, 16_850, 12_271_885)
		s.want("delay", `col("date") >= datetime.datetime(2001, 1, 3)`, 16_948, 246_361)
	}
	s.put(name, folder)
	deltatest.Await(s.env, name)
	check()
	s.Compactor()
	s.want("delay", "", rows, delay)
	s.CompactTo(name, 3)
	deltatest.Await(s.env, name)
	for _, got := range deltatest.ReadEach(s.env, name, deltatest.Query{Sum: "delay"})[1:] {
		weirtest.Equal(t, fmt.Sprint("totals of version ", got.Version), [2]int64{got.Rows, got.Sum}, [2]int64{rows, delay})
	}
	s.Patch(name, `{"retention": {"removedFileSeconds": 1}}`)
	check()
	s.awaitCheckpoint(name)
	location := s.env.Table(name).Location
	weirtest.Eventually(t, "clean-up has deleted the inputs", func() bool { return len(s.env.Keys(location.Join("day="))) == 3 })
	check()
}

func TestParquetTesting(t *testing.T) {
	paths := weirtest.Glob(t, weirtest.Data(t, "parquet-testing"), "*.parquet")
	s := newService(t)
	s.Compactor()
	folders := map[string]string{}
	for _, path := range paths {
		name, folder := strings.ReplaceAll(filepath.Base(path), ".", "-"), t.TempDir()
		data, err := os.ReadFile(path)
		weirtest.Must(t, err)
		for i := range 3 {
			weirtest.Must(t, os.WriteFile(filepath.Join(folder, fmt.Sprint(i, ".parquet")), data, 0o600))
		}
		s.put(name, folder)
		s.CompactTo(name, 1)
		folders[name] = folder
	}
	for name, folder := range folders {
		t.Run(name, func(t *testing.T) {
			env := *s.env
			env.T = t
			deltatest.Await(&env, name)
			deltatest.Call[jsontext.Value](&env, checks, "same_rows", deltatest.URL(&env, name), folder)
		})
	}
}

func TestDefaultFilesOfCommonWriters(t *testing.T) {
	s := newService(t)
	folder := t.TempDir()
	for i, late := range []string{"false", "true"} {
		s.call("write_defaults", folder, fmt.Sprint(25*i), late)
		s.put(name, folder)
		deltatest.Await(s.env, name)
		s.call("same_rows", deltatest.URL(s.env, name), folder)
	}
	check := func() {
		t.Helper()
		s.call("same_rows", deltatest.URL(s.env, name), folder)
		s.want("id", `col("id") < 3`, 3, 3)
		s.want("id", `col("even") == True`, 25, 600)
		s.want("id", `col("late") == "l30"`, 1, 30)
		s.want("id", `col("at") > datetime.datetime(2001, 1, 1, 0, 0, 0, 47)`, 2, 97)
		// delta-rs gets this wrong, as docs/delta.md says.
		nulls := deltatest.Read(s.env, name, deltatest.Query{Engine: "polars", Sum: "id", Where: `col("late").is_null()`})
		weirtest.Equal(t, "rows without the appended column", nulls.Sum, 300)
	}
	check()
	s.awaitCheckpoint(name)
	check()
	s.Compactor()
	s.CompactTo(name, 1)
	deltatest.Await(s.env, name)
	check()
}

func TestOddNames(t *testing.T) {
	t.Parallel()
	throughArrow := []deltatest.Engine{deltatest.DeltaRS, deltatest.PolarsArrow, deltatest.DuckDB}
	// Polars's own scan finds no key with a space or an accent, and decodes the values in paths but not the columns.
	t.Run("values", func(t *testing.T) { testOddNames(t, "kind", throughArrow, deltatest.Engines) })
	t.Run("column", func(t *testing.T) { testOddNames(t, "clé a+b%/c", throughArrow, throughArrow) })
}

func testOddNames(t *testing.T, column string, afterPut, afterCompaction []deltatest.Engine) {
	s := newService(t)
	values := []*string{nil, new("a b"), new("a+b"), new("100%"), new("%20"), new("x/y"), new("Zürich"), new("a=b:c")}
	check := func(engines []deltatest.Engine) {
		t.Helper()
		s.engines = engines
		s.want("größe +/%", `col("größe +/%") < 2`, 4, 2)
		s.want("id", fmt.Sprintf("col(%q).is_null()", column), 2, 0)
		for i, value := range values[1:] {
			s.want("id", fmt.Sprintf("col(%q) == %q", column, *value), 2, int64(2*(i+1)))
		}
	}
	folder := t.TempDir()
	s.call("write_odd_names", folder, column, weirtest.JSON(values))
	s.put(name, folder)
	deltatest.Await(s.env, name)
	check(afterPut)
	s.Compactor()
	s.CompactTo(name, int64(len(values)))
	s.awaitCheckpoint(name)
	check(afterCompaction)
}

func TestSloppyStatsHideNoRows(t *testing.T) {
	s := newService(t)
	s.Create(name, `{"schema": `+weirtest.JSON(sample.Schema())+`}`)
	all := []string{
		`{"minValues": {"id": "zero", "nobody": 1}, "maxValues": {"id": [], "time": 5}, "nullCount": {"id": "none", "page": {}}}`,
		`{"minValues": {"user_id": 0}, "maxValues": {"user_id": 2000000000}}`,
	}
	for i, stats := range all {
		var data bytes.Buffer
		weirtest.Must(t, sample.Write(&data, int64(10*i), 10))
		s.env.Put(s.env.Table(name).Location.Join(fmt.Sprint(i)), data.Bytes())
		body := fmt.Sprintf(`{"add": [{"path": "%d", "size": %d, "rows": 10, "stats": %s}]}`, i, data.Len(), stats)
		s.Do("POST /tables/"+name+"/commits", body).Want(http.StatusOK)
	}
	deltatest.Await(s.env, name)
	s.want("id", `col("id") >= 5`, 15, 180)
}

func TestOutsideWritersAreRefused(t *testing.T) {
	s := newService(t)
	s.Create(name, "{"+idSchema+"}")
	deltatest.Await(s.env, name)
	for i, refusal := range deltatest.Call[[]string](s.env, checks, "refusals", deltatest.URL(s.env, name)) {
		if !strings.Contains(refusal, "weirManaged") {
			t.Errorf("write %d: got the error %q", i, refusal)
		}
	}

	// A nested timestamp without zone changes the protocol too, or readers would refuse the table.
	s.Patch(name, `{"schema": [{"name": "id", "type": "long"}, {"name": "at", "type": {"type": "array", "elementType": "timestamp_ntz"}}]}`)
	deltatest.Await(s.env, name)
	weirtest.Equal(t, "totals", deltatest.Read(s.env, name, deltatest.Query{}), deltatest.Totals{Version: 1})
}

func TestVacuumDeletesNothing(t *testing.T) {
	s := newService(t)
	s.Create(name, "{"+idSchema+"}")
	s.Append(name, "", `{"id": 1}`)
	s.Commit(name, api.Commit{Remove: weirtest.Paths(s.List(name))})
	location := s.env.Table(name).Location
	s.env.Put(location.Join("uploaded.parquet"), []byte("x"))
	deltatest.Await(s.env, name)
	before := s.env.Keys(location)
	for _, outcome := range deltatest.Call[[]string](s.env, checks, "vacuums", deltatest.URL(s.env, name)) {
		weirtest.WantWords(t, outcome, "weirManaged")
	}
	weirtest.Equal(t, "objects", s.env.Keys(location), before)
}

func TestAnEarlierLogLearnsOfRequiredColumns(t *testing.T) {
	s := newService(t)
	s.Create(name, `{"schema": [{"name": "id", "type": "long", "nullable": false}]}`)
	s.Append(name, "", `{"id": 1}`)
	deltatest.Await(s.env, name)
	s.Stop()
	s.env.Exec(`UPDATE publications SET state = jsonb_set(state::jsonb, '{shown,rules}', '2')::json WHERE name = 'delta'`)
	s.Restart()
	added := s.env.Table(name).Location.Join(delta.Folder + delta.VersionName(2))
	weirtest.Eventually(t, "a version is added", func() bool { return len(s.env.Keys(added)) == 1 })
	weirtest.WantWords(t, string(s.env.Get(added)), "UPGRADE PROTOCOL", `"writerFeatures":["invariants","weirManaged"]`)
	weirtest.Equal(t, "totals", deltatest.Read(s.env, name, deltatest.Query{}), deltatest.Totals{Version: 2, Files: 1, Rows: 1})
}
