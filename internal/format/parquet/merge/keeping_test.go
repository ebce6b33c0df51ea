package merge

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/weir/weir/internal/format/parquet"
	"github.com/weir/weir/internal/format/parquet/read"
	"github.com/weir/weir/internal/format/parquet/sample"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/test/parquettest"
)

// asCompactor gives the options with which a compactor would merge the inputs of a new table.
func asCompactor(t *testing.T, inputs []parquet.Input) Options {
	t.Helper()
	options := Options{Survey: new(Survey), Codec: table.Zstd}
	for _, in := range inputs {
		_, err := options.Survey.Add(t.Context(), in)
		parquettest.Must(t, err)
		info, err := read.Inspect(t.Context(), in)
		parquettest.Must(t, err)
		options.Schema, err = parquet.Union(options.Schema, info.Schema.Nullable())
		parquettest.Must(t, err)
	}
	options.Schema = options.Schema.WithIDs(nil)
	return options
}

func wantNoGrowth(t *testing.T, paths []string) {
	t.Helper()
	inputs := fileInputs(t, paths)
	var before int64
	for _, in := range inputs {
		before += in.Size
	}
	data, _ := mergeBytes(t, inputs, asCompactor(t, inputs))
	t.Logf("%d bytes became %d", before, len(data))
	if float64(len(data)) > 1.1*float64(before) {
		t.Error("that is more than a tenth larger")
	}
}

func TestOutputsAreNoLargerThanTheirInputs(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	runPython(t, nil, "-c", sample.EncodedScript, folder, "100000")
	for _, shape := range glob(t, folder, "*") {
		t.Run(filepath.Base(shape), func(t *testing.T) { wantNoGrowth(t, glob(t, shape, "*")) })
	}
	t.Run("flights", func(t *testing.T) { wantNoGrowth(t, glob(t, testData(t), "flights", "*", "*.parquet")) })
}

func TestOutputsAreHeldToTheTarget(t *testing.T) {
	t.Parallel()
	const files, rows, target = 4, 50_000, 1 << 20
	var inputs []parquet.Input
	for i := range int64(files) {
		inputs = append(inputs, parquettest.MemoryInput("in", parquettest.SampleFile(t, i*rows, rows)))
	}
	for _, sortBy := range [][]string{nil, {"user_id"}} {
		options := asCompactor(t, inputs)
		options.SortBy = sortBy
		var out bytes.Buffer
		parts, err := Parts(t.Context(), inputs, &out, target, options)
		parquettest.Must(t, err)
		var total, sum int64
		for i, part := range parts {
			partRows, partSum, err := sample.Sum(out.Next(int(part.Size)), "id")
			parquettest.Must(t, err)
			if partRows != part.Rows || part.Size > 2*target || part.Size < target/2 && i < len(parts)-1 {
				t.Errorf("part %d of %d has %d bytes and %d rows, and is said to have %d", i, len(parts), part.Size, partRows, part.Rows)
			}
			total, sum = total+partRows, sum+partSum
		}
		if len(parts) < 2 || total != files*rows || sum != total*(total-1)/2 || out.Len() > 0 {
			t.Errorf("got %d parts with %d rows, whose ids add up to %d", len(parts), total, sum)
		}
	}
}

func TestWhatInputsHaveIsKept(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	runPython(t, nil, "testdata/keeping.py", "write", folder)
	for _, inputFolder := range glob(t, folder, "*") {
		inputs := fileInputs(t, glob(t, inputFolder, "*"))
		options := asCompactor(t, inputs)
		if filepath.Base(inputFolder) == "both-calendars" {
			_, err := Files(t.Context(), inputs, io.Discard, options)
			if !errors.Is(err, errMixedCalendars) {
				t.Errorf("mixing calendars gave %v", err)
			}
			continue
		}
		options.Partition = datafile.Partition{"day": new("2001-01-02")}
		data, _ := mergeBytes(t, inputs, options)
		parquettest.Must(t, os.WriteFile(inputFolder+".parquet", data, 0o600))
	}
	runPython(t, nil, "testdata/keeping.py", "check", folder)
}

func TestAPartitionColumnIsFilledForEveryType(t *testing.T) {
	for kind, value := range map[string]string{
		"boolean": "true", "byte": "-7", "long": "9223372036854775807", "float": "0.1", "double": "-1e+300", "string": "é",
		"date": "1969-12-31", "timestamp": "1969-12-31 23:59:59.000001", "timestamp_ntz": "2001-01-01 00:00:00",
		"decimal(5,2)": "-0.05", "decimal(38,1)": "-1234567890123456789012345.6",
	} {
		columns := append(sample.Schema(), schema.Field{Name: "k", Type: schema.Named(kind)})
		partition := datafile.Partition{"k": &value}
		options := Options{Schema: columns, Partition: partition, Survey: &Survey{topLevel: map[string]bool{"k": true}}}
		data, info := mergeBytes(t, []parquet.Input{parquettest.MemoryInput("in", parquettest.SampleFile(t, 0, 3))}, options)
		if !slices.EqualFunc(info.Schema, columns, parquettest.SameColumn) {
			t.Fatalf("%s: got the columns %v", kind, info.Schema)
		}
		parquettest.Must(t, read.CheckValues(t.Context(), parquettest.MemoryInput(kind, data), columns, partition))
		parquettest.WantNamed(t, read.CheckValues(t.Context(), parquettest.MemoryInput(kind, data), columns, datafile.Partition{"k": nil}), "k")
	}
}
