package read

import (
	"bytes"
	"io"
	"testing"

	"github.com/weir/weir/internal/format/parquet"
	"github.com/weir/weir/internal/format/parquet/sample"
	"github.com/weir/weir/internal/test/parquettest"
)

func TestLargeRowsEndABatchEarly(t *testing.T) {
	for name, c := range map[string]struct {
		rows, levels int
		write        func(io.Writer) error
	}{
		"strings": {3100, 3100, func(w io.Writer) error { return sample.WriteLongStrings(w, 3000, 100) }},
		"lists":   {40, 4_000_000, func(w io.Writer) error { return sample.WriteLongLists(w, 40, 100_000) }},
	} {
		var data bytes.Buffer
		parquettest.Must(t, c.write(&data))
		f, err := OpenRows(t.Context(), parquettest.MemoryInput(name, data.Bytes()))
		parquettest.Must(t, err)
		reader, err := NewReader(f, f.Root, nil, parquet.BatchBytes)
		parquettest.Must(t, err)
		b, rows, levels := parquet.NewBatch(f.Root.Leaves()), 0, 0
		for parquettest.Must(t, reader.Read(b)); b.Rows > 0; parquettest.Must(t, reader.Read(b)) {
			if b.SizeBytes() > (batchSlack+1)*parquet.BatchBytes || parquet.ItemsOf[int64](b.Columns[0].Values)[0] != int64(rows) {
				t.Fatalf("%s: the batch at row %d has %d bytes, or starts at another row", name, rows, b.SizeBytes())
			}
			rows += b.Rows
			levels += len(b.Columns[1].Def)
		}
		if rows != c.rows || levels != c.levels {
			t.Errorf("%s: read %d rows and %d levels", name, rows, levels)
		}
	}
}
