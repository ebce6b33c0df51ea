package parquet

import (
	"bytes"
	"context"
	"os"
	"testing"

	"github.com/go-json-experiment/json"
	"go.uber.org/goleak"

	"github.com/weir/weir/internal/format/parquet/sample"
	"github.com/weir/weir/internal/model/schema"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// failer is what testing.TB and rapid.T share.
type failer interface {
	Helper()
	Fatal(args ...any)
}

func must(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func memoryInput(name string, data []byte) Input {
	return Input{Name: name, Size: int64(len(data)), Open: func(context.Context) (Source, error) {
		return borrowedSource{bytes.NewReader(data)}, nil
	}}
}

func fileInput(t testing.TB, path string) Input {
	t.Helper()
	stat, err := os.Stat(path)
	must(t, err)
	return Input{Name: path, Size: stat.Size(), Open: func(context.Context) (Source, error) { return os.Open(path) }}
}

func sampleFile(t testing.TB, firstID int64, rows int) []byte {
	t.Helper()
	var data bytes.Buffer
	must(t, sample.Write(&data, firstID, rows))
	return data.Bytes()
}

func mergeBytes(t testing.TB, inputs []Input, options MergeOptions) ([]byte, Info) {
	t.Helper()
	var out bytes.Buffer
	info, err := Merge(t.Context(), inputs, &out, options)
	must(t, err)
	return out.Bytes(), info
}

func parseSchema(t testing.TB, text string) schema.Schema {
	t.Helper()
	var s schema.Schema
	must(t, json.Unmarshal([]byte(text), &s))
	return s
}

func wantSum(t testing.TB, data []byte, column string, wantRows, want int64) {
	t.Helper()
	rows, sum, err := sample.Sum(data, column)
	must(t, err)
	if rows != wantRows || sum != want {
		t.Errorf("got %d rows and sum(%s) = %d, want %d and %d", rows, column, sum, wantRows, want)
	}
}

// readAll reads a small file as one batch.
func readAll(t failer, data []byte) *batch {
	t.Helper()
	f, err := openRows(context.Background(), memoryInput("merged", data))
	must(t, err)
	reader, err := newRowReader(f, f.root, nil, batchBytes)
	must(t, err)
	all, part := newBatch(f.root.leaves()), newBatch(f.root.leaves())
	for {
		must(t, reader.read(part))
		if part.rows == 0 {
			return all
		}
		all.rows += part.rows
		for i, c := range all.columns {
			from := part.columns[i]
			c.def, c.rep = append(c.def, from.def...), append(c.rep, from.rep...)
			c.values.appendFrom(from.values, from.values.len())
		}
	}
}
