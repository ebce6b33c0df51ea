package parquet

import (
	"bytes"
	"io"
	"testing"

	"github.com/weir/weir/internal/format/parquet/sample"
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
		must(t, c.write(&data))
		f, err := openRows(t.Context(), memoryInput(name, data.Bytes()))
		must(t, err)
		reader, err := newRowReader(f, f.root, nil, batchBytes)
		must(t, err)
		b, rows, levels := newBatch(f.root.leaves()), 0, 0
		for must(t, reader.read(b)); b.rows > 0; must(t, reader.read(b)) {
			if b.sizeBytes() > (batchSlack+1)*batchBytes || itemsOf[int64](b.columns[0].values)[0] != int64(rows) {
				t.Fatalf("%s: the batch at row %d has %d bytes, or starts at another row", name, rows, b.sizeBytes())
			}
			rows += b.rows
			levels += len(b.columns[1].def)
		}
		if rows != c.rows || levels != c.levels {
			t.Errorf("%s: read %d rows and %d levels", name, rows, levels)
		}
	}
}
