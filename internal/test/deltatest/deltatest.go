// Package deltatest reads published tables with real engines, for tests.
//
// A test binary shares one Python process, because its imports are slow. It ends when the binary closes its input.
package deltatest

import (
	_ "embed"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/weir/weir/internal/format/delta"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/test/pyproc"
	"github.com/weir/weir/internal/test/weirtest"
)

//go:embed readers.py
var program string

// Engine is a reader of Delta tables.
type Engine string

// DuckDB reads through delta-rs. So does PolarsArrow, which Polars needs for paths that its own scan misreads.
const (
	DeltaRS Engine = "delta-rs"
	Polars  Engine = "polars"
	DuckDB  Engine = "duckdb"

	PolarsArrow Engine = "polars-pyarrow"
)

// Engines are those that users get by default.
var Engines = []Engine{DeltaRS, Polars, DuckDB}

// Query says what to read. The zero Query counts all rows with delta-rs.
type Query struct {
	Engine Engine `json:"engine"`
	// Sum names an integer column.
	Sum string `json:"sum"`
	// Where is a Python expression such as `col("id") > 5` or `col("id").is_null()`. It may use the module datetime.
	Where string `json:"where"`
}

// Totals describe the rows that a query found in one Delta version.
type Totals struct {
	Version int64 `json:"version"`
	// Files counts all of the version's, whatever the filter.
	Files int64 `json:"files"`
	Rows  int64 `json:"rows"`
	Sum   int64 `json:"sum"`
}

// Await waits until a table's Delta log shows all that has been committed so far.
func Await(env *weirtest.Env, name string) {
	env.T.Helper()
	t := env.Table(name)
	committed := t.Version
	weirtest.Eventually(env.T, name+"'s rows are written", func() bool {
		t = env.Table(name)
		return t.WrittenThrough() >= committed
	})
	weirtest.Eventually(env.T, name+" is published", func() bool {
		publication, err := env.Stores.DB.Publication(env.T.Context(), t.ID, table.DeltaCursor)
		weirtest.Must(env.T, err)
		var state struct {
			Versions int64 `json:"versions"`
			Shown    struct {
				Through int64 `json:"through"`
			} `json:"shown"`
		}
		if len(publication.State) > 0 {
			weirtest.Must(env.T, json.Unmarshal(publication.State, &state))
		}
		return state.Versions > 0 && state.Shown.Through >= t.Version
	})
}

// Read queries the newest Delta version. It does not wait for the publisher.
func Read(env *weirtest.Env, name string, q Query) Totals {
	env.T.Helper()
	return Call[Totals](env, "", "read", URL(env, name), weirtest.JSON(q))
}

// ReadEach queries every Delta version from 0 on.
func ReadEach(env *weirtest.Env, name string, q Query) []Totals {
	env.T.Helper()
	return Call[[]Totals](env, "", "read_each", URL(env, name), weirtest.JSON(q))
}

// URL is a table's location.
func URL(env *weirtest.Env, name string) string { return env.Table(name).Location.String() }

var readers = pyproc.Process{Program: program}

// Call runs a Python function from source, which sees all that readers.py defines. An exception ends the test.
func Call[T any](env *weirtest.Env, source, function string, args ...string) T {
	env.T.Helper()
	return pyproc.Call[T](env, &readers, source, function, args...)
}

// AwaitTrimmed waits until readers of a table have only a checkpoint to start from.
func AwaitTrimmed(env *weirtest.Env, name string) {
	env.T.Helper()
	folder := env.Table(name).Location.Join(delta.Folder)
	weirtest.Eventually(env.T, "the Delta log is trimmed", func() bool {
		keys := env.Keys(folder)
		return len(keys) == 3 && strings.HasSuffix(keys[0], ".checkpoint.parquet")
	})
}
