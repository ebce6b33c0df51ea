package merge

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"github.com/weir/weir/internal/format/parquet"
	"github.com/weir/weir/internal/format/parquet/read"
	"github.com/weir/weir/internal/format/parquet/sample"
	"github.com/weir/weir/internal/format/parquet/write"
	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/rules/rowcost"
	"github.com/weir/weir/internal/test/parquettest"
)

func TestSparseRowsSurviveNarrowFilesAndTheirMerge(t *testing.T) {
	for width, wantColumns := range map[int]int{200: 200, rowcost.MaxFileColumns + 1: 3} {
		columns := parquettest.WideSchema(width)
		options := Options{Schema: columns, Survey: new(Survey)}
		var inputs []parquet.Input
		var sent, got []byte
		for _, position := range []int{150, 7} {
			row := append(packed.AppendInteger(packed.AppendMember(nil, position), 42), packed.End)
			sent = append(sent, row...)
			var data bytes.Buffer
			info, err := write.Rows(&data, columns, table.Zstd, [][]byte{row})
			parquettest.Must(t, errors.Join(err, parquet.Fits(info.Schema, columns, nil), info.CheckIDs(columns)))
			if len(info.Schema) != 2 || info.Stats != nil {
				t.Errorf("the file has %d columns and the statistics %s", len(info.Schema), info.Stats)
			}
			inputs = append(inputs, parquettest.MemoryInput("sparse", data.Bytes()))
			_, err = options.Survey.Add(t.Context(), inputs[len(inputs)-1])
			parquettest.Must(t, err)
		}
		merged, info := mergeBytes(t, inputs, options)
		parquettest.Must(t, read.Rows(t.Context(), parquettest.MemoryInput("merged", merged), columns[:200], nil, func(row []byte) error {
			got = append(got, row...)
			return nil
		}))
		if !slices.Equal(got, sent) || len(info.Schema) != wantColumns {
			t.Errorf("%d columns: got %v in %d columns, want %v in %d", width, got, len(info.Schema), sent, wantColumns)
		}
	}
}

func TestARunOfManyPartsIsReadWhole(t *testing.T) {
	const rows = 1500
	var data bytes.Buffer
	parquettest.Must(t, sample.WriteStrings(&data, rows, 2, 8000))
	s := &sorter{limits: defaultSortLimits, tempDir: t.TempDir()}
	f, err := read.OpenRows(t.Context(), parquettest.MemoryInput("f", data.Bytes()))
	parquettest.Must(t, err)
	s.root = f.Root
	spilled, err := s.spill(func(w *write.Writer) error {
		return (&merger{root: f.Root, sortLimits: sortLimits{bufferBytes: runBatchBytes}, calendar: calendar{survey: new(Survey)}}).copyRows(t.Context(), f, writerSink{w})
	})
	parquettest.Must(t, err)
	defer closeRuns([]*run{spilled})
	reader, b, next := &runReader{run: *spilled, sorter: s}, s.Buffer(), int64(0)
	for parquettest.Must(t, reader.read(t.Context(), b)); b.Rows > 0; parquettest.Must(t, reader.read(t.Context(), b)) {
		if parquet.ItemsOf[int64](b.Columns[0].Values)[0] != next {
			t.Fatalf("row %d is out of place", next)
		}
		next += int64(b.Rows)
	}
	if next != rows || len(spilled.parts) < 2 {
		t.Errorf("read %d rows from %d parts", next, len(spilled.parts))
	}
}
