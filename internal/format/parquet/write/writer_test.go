package write

import (
	"io"
	"strings"
	"testing"

	"github.com/weir/weir/internal/format/parquet"
	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/test/parquettest"
)

func TestLongStringsLeaveOnlySureBounds(t *testing.T) {
	columns := parquettest.ParseSchema(t, `[{"name": "s", "type": "string"}]`)
	long := strings.Repeat("m", maxTrialBytes)
	for want, texts := range map[string][]string{
		`{"minValues":{"s":"a"},"maxValues":{"s":"z"},"nullCount":{"s":0}}`: {"a", long, "z"},
		`{"nullCount":{"s":0}}`: {"a", long},
	} {
		var rows []byte
		for _, text := range texts {
			rows = append(packed.AppendBytes(packed.AppendMember(rows, 0), text), packed.End)
		}
		info, err := Rows(io.Discard, columns, table.Zstd, [][]byte{rows})
		if err != nil || string(info.Stats) != want {
			t.Errorf("got %s and %v, want %s", info.Stats, err, want)
		}
	}
}

func TestAFileEndsWhenItsFooterIsFull(t *testing.T) {
	root := parquet.TableTree(parquettest.WideSchema(2))
	w, err := New(io.Discard, root, Style{GroupBytes: 1, FooterBytes: 1})
	parquettest.Must(t, err)
	for range 6 {
		for _, c := range w.Buffer().Columns {
			c.Reset()
			c.Def = append(c.Def, c.Leaf.Present)
			c.AppendPacked(new(packed.Value(packed.AppendInteger(nil, 1))))
		}
		w.Buffer().Rows = 1
		parquettest.Must(t, w.Write())
	}
	files, err := w.Finish()
	parquettest.Must(t, err)
	if len(files) != 3 {
		t.Errorf("six row groups are in %d files", len(files))
	}
}
