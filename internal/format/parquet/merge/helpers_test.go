package merge

import (
	"bytes"
	"context"
	"os"
	"testing"

	"go.uber.org/goleak"

	"github.com/weir/weir/internal/format/parquet"
	"github.com/weir/weir/internal/format/parquet/read"
	"github.com/weir/weir/internal/format/parquet/sample"
	"github.com/weir/weir/internal/test/parquettest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func fileInput(t testing.TB, path string) parquet.Input {
	t.Helper()
	stat, err := os.Stat(path)
	parquettest.Must(t, err)
	return parquet.Input{Name: path, Size: stat.Size(), Open: func(context.Context) (parquet.Source, error) { return os.Open(path) }}
}

func mergeBytes(t testing.TB, inputs []parquet.Input, options Options) ([]byte, parquet.Info) {
	t.Helper()
	var out bytes.Buffer
	info, err := Files(t.Context(), inputs, &out, options)
	parquettest.Must(t, err)
	return out.Bytes(), info
}

func wantSum(t testing.TB, data []byte, column string, wantRows, want int64) {
	t.Helper()
	rows, sum, err := sample.Sum(data, column)
	parquettest.Must(t, err)
	if rows != wantRows || sum != want {
		t.Errorf("got %d rows and sum(%s) = %d, want %d and %d", rows, column, sum, wantRows, want)
	}
}

// readAll reads a small file as one batch.
func readAll(t parquettest.Failer, data []byte) *parquet.Batch {
	t.Helper()
	f, err := read.OpenRows(context.Background(), parquettest.MemoryInput("merged", data))
	parquettest.Must(t, err)
	reader, err := read.NewReader(f, f.Root, nil, parquet.BatchBytes)
	parquettest.Must(t, err)
	all, part := parquet.NewBatch(f.Root.Leaves()), parquet.NewBatch(f.Root.Leaves())
	for {
		parquettest.Must(t, reader.Read(part))
		if part.Rows == 0 {
			return all
		}
		all.Rows += part.Rows
		for i, c := range all.Columns {
			from := part.Columns[i]
			c.Def, c.Rep = append(c.Def, from.Def...), append(c.Rep, from.Rep...)
			c.Values.AppendFrom(from.Values, from.Values.Len())
		}
	}
}
