package merge

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/weir/weir/internal/dev/localstack"
	"github.com/weir/weir/internal/format/parquet"
	"github.com/weir/weir/internal/format/parquet/read"
	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/test/parquettest"
)

// python finds the interpreter that has the real readers.
func python(t testing.TB) string {
	t.Helper()
	path, err := localstack.FindIn("readers", "python")
	if err != nil {
		if os.Getenv("WEIR_TEST_STRICT") == "1" {
			t.Fatalf("the Python readers are not installed: %v", err)
		}
		t.Skipf("the Python readers are not installed: %v", err)
	}
	return path
}

func runPython(t testing.TB, stdin []byte, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), python(t), args...)
	cmd.Stdin = bytes.NewReader(stdin)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", args[0], err, output)
	}
}

func testData(t *testing.T) string {
	t.Helper()
	folder := os.Getenv("WEIR_TEST_DATA")
	if folder == "" {
		t.Skip("WEIR_TEST_DATA is not set")
	}
	return folder
}

func glob(t *testing.T, parts ...string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(parts...))
	if err != nil || len(paths) == 0 {
		t.Fatalf("nothing matches %v: %v", parts, err)
	}
	return paths
}

// check is a claim about a file, for testdata/check.py.
type check struct {
	Name      string       `json:"name"`
	File      string       `json:"file"`
	Inputs    []string     `json:"inputs"`    // whose rows it has
	SameTypes bool         `json:"sameTypes"` // as its first input
	Int96Unit string       `json:"int96Unit"`
	Schema    *schema.Type `json:"schema,omitzero"` // under which Delta readers read it
	Stats     string       `json:"stats"`
}

type checks []check

func (c checks) run(t *testing.T) {
	t.Helper()
	encoded, err := json.Marshal(c)
	parquettest.Must(t, err)
	runPython(t, encoded, "testdata/check.py")
}

func deltaCheck(name, path string, info parquet.Info) check {
	columns := &schema.Type{Kind: schema.Struct, Fields: info.Schema.Nullable()}
	stats := fmt.Sprintf(`{"numRecords":%d}`, info.Rows)
	if info.Stats != nil {
		stats = fmt.Sprintf(`{"numRecords":%d,%s`, info.Rows, info.Stats[1:])
	}
	return check{Name: name, File: path, Int96Unit: "us", Schema: columns, Stats: stats}
}

func fileInputs(t *testing.T, paths []string) (inputs []parquet.Input) {
	for _, path := range paths {
		inputs = append(inputs, fileInput(t, path))
	}
	return inputs
}

func mergeToFile(t *testing.T, paths []string, columns schema.Schema) (string, parquet.Info) {
	t.Helper()
	data, info := mergeBytes(t, fileInputs(t, paths), Options{Schema: columns})
	path := filepath.Join(t.TempDir(), "merged.parquet")
	parquettest.Must(t, os.WriteFile(path, data, 0o600))
	return path, info
}

func opaqueCheck(t *testing.T, name string, paths []string) check {
	t.Helper()
	path, _ := mergeToFile(t, paths, nil)
	checkSpilling(t, path)
	return check{Name: name + " opaque", File: path, Inputs: paths, Int96Unit: "us"}
}

// checkSpilling sorts a file by its first primitive column, in memory and through runs, and compares the two.
func checkSpilling(t *testing.T, path string) {
	t.Helper()
	inputs := fileInputs(t, []string{path, path})
	f, err := read.OpenFooter(t.Context(), inputs[0])
	parquettest.Must(t, err)
	f.Close()
	at := slices.IndexFunc(f.Root.Children, func(column *parquet.Field) bool { return !column.Stored.Nested() })
	if at < 0 {
		return
	}
	options := Options{SortBy: []string{f.Root.Children[at].Name}, TempDir: t.TempDir()}
	want, _ := mergeBytes(t, inputs, options)
	var got bytes.Buffer
	m := newMerger(options)
	m.sortLimits = sortLimits{bufferBytes: int(inputs[0].Size), fanIn: 8}
	_, err = m.merge(t.Context(), inputs, &got)
	parquettest.Must(t, err)
	if describe(readAll(t, got.Bytes())) != describe(readAll(t, want)) {
		t.Errorf("%s: spilling changes the rows", path)
	}
}

// deltaChecks claims that the merge under the files' own schema has their rows, and that Delta readers take it and
// every file that is said to need no rewrite.
func deltaChecks(t *testing.T, name string, paths []string) (all checks) {
	t.Helper()
	var columns schema.Schema
	for _, path := range slices.Compact(slices.Clone(paths)) {
		info, err := read.Inspect(t.Context(), fileInput(t, path))
		parquettest.Must(t, err)
		columns, err = parquet.Union(columns, info.Schema.Nullable())
		parquettest.Must(t, err)
		if info.Quirks == nil {
			all = append(all, deltaCheck(name+" "+filepath.Base(path)+" as it is", path, info))
		}
	}
	path, info := mergeToFile(t, paths, columns)
	if again, err := read.Inspect(t.Context(), fileInput(t, path)); err != nil || again.Quirks != nil {
		t.Errorf("%s: the merged file needs a rewrite, or %v", name, err)
	}
	merged := deltaCheck(name+" with a schema", path, info)
	merged.Inputs = paths
	return append(all, merged)
}

func TestFilesOfRealWriters(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	runPython(t, nil, "testdata/write.py", folder)
	var all checks
	for _, merge := range glob(t, folder, "good", "*") {
		name, paths := filepath.Base(merge), glob(t, merge, "*")
		opaque := opaqueCheck(t, name, paths)
		opaque.SameTypes = name == "paris"
		all = append(append(all, opaque), deltaChecks(t, name, paths)...)
	}
	for _, path := range glob(t, folder, "opaque", "*", "*") {
		name := filepath.Base(filepath.Dir(path))
		opaque := opaqueCheck(t, name, []string{path, path})
		opaque.SameTypes = true
		all = append(all, opaque)

		info, err := read.Inspect(t.Context(), fileInput(t, path))
		if name == "nanos" {
			_, err = Files(t.Context(), []parquet.Input{fileInput(t, path)}, io.Discard, Options{Schema: info.Schema})
		} else if !errors.Is(err, parquet.ErrNoDeltaSchema) || info.Rows != 1 {
			t.Errorf("%s: got %d rows and %v, want 1 and ErrNoDeltaSchema", name, info.Rows, err)
		}
		if len(parquet.BadInputs(err)) != 1 || !strings.Contains(err.Error(), `"when"`) {
			t.Errorf("%s: got %v, want a refusal that names the column", name, err)
		}
	}
	all.run(t)
}

func TestParquetTestingFiles(t *testing.T) {
	t.Parallel()
	var all checks
	for _, path := range glob(t, testData(t), "parquet-testing", "*.parquet") {
		name, paths := filepath.Base(path), []string{path, path, path}
		opaque := opaqueCheck(t, name, paths)
		opaque.Int96Unit = "ns"
		all = append(all, opaque)
		if name != "int96_from_spark.parquet" { // See TestSparkTimestampsBeyondNanoseconds.
			all = append(all, deltaChecks(t, name, paths)...)
		}
	}
	all.run(t)
}

// No unit makes pyarrow read all of this file correctly, so the values are those that Spark was given.
func TestSparkTimestampsBeyondNanoseconds(t *testing.T) {
	in := fileInput(t, filepath.Join(testData(t), "parquet-testing", "int96_from_spark.parquet"))
	info, err := read.Inspect(t.Context(), in)
	parquettest.Must(t, err)
	if info.Quirks == nil {
		t.Error("the file should need a rewrite")
	}
	data, _ := mergeBytes(t, []parquet.Input{in, in, in}, Options{Schema: info.Schema})
	const year290000 = 9089380393200000000
	want := slices.Repeat([]int64{1704141296123456, 1704070800000000, 253402225200000000, 1735599600000000, year290000}, 3)
	if b := readAll(t, data); b.Rows != 18 || !slices.Equal(parquet.ItemsOf[int64](b.Columns[0].Values), want) {
		t.Errorf("got %d rows with values %v, want 18 with %v", b.Rows, b.Columns[0].Values, want)
	}
}

func TestFlightsTotals(t *testing.T) {
	t.Parallel()
	inputs := fileInputs(t, glob(t, testData(t), "flights", "*", "*.parquet"))
	var columns schema.Schema
	for _, in := range inputs {
		info, err := read.Inspect(t.Context(), in)
		parquettest.Must(t, err)
		columns, err = parquet.Union(columns, info.Schema)
		parquettest.Must(t, err)
	}
	for _, options := range []Options{{}, {Schema: columns}, {Schema: columns, SortBy: []string{"origin", "date"}}} {
		data, _ := mergeBytes(t, inputs, options)
		wantSum(t, data, "delay", 48_626, 737_342)
		wantSum(t, data, "distance", 48_626, 35_813_520)
	}
}
