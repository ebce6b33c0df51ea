package parquet

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/format/parquet/sample"
	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/rules/rowcost"
)

func TestFilesThatClaimTooMuchAreBadInputs(t *testing.T) {
	for words, data := range map[string][]byte{
		"160 MiB":           sample.ExpandingPage(1 << 30),
		"decompress":        sample.ExpandingPage(16),
		"blocks":            sample.HugeDeltaBlock(),
		"32 MiB":            sample.ManyChunks(12 << 20),
		"full names":        sample.LongPaths(100, 100_000),
		"20000 fields":      sample.ManyChildren(),
		"nested too deeply": sample.DeepSchema(1000),
	} {
		_, err := InspectRows(t.Context(), memoryInput("f", data))
		if BadInputs(err) == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want a bad input with %q", err, words)
		}
	}
}

func TestOnlyLargeFilesWaitForMemory(t *testing.T) {
	var others [3]reservation
	for i := range others {
		must(t, others[i].cover(t.Context(), freeBytes+sharedBytes/2))
		defer others[i].release()
	}
	_, err := Inspect(t.Context(), memoryInput("small", sampleFile(t, 0, 100)))
	must(t, err)

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = Inspect(ctx, memoryInput("large", sample.ManyChunks(100_000)))
	if !errors.Is(err, context.Canceled) || BadInputs(err) != nil {
		t.Errorf("a wait that is cut off gives %v", err)
	}
}

func wideSchema(columns int) (wide schema.Schema) {
	for i := range columns {
		wide = append(wide, schema.Field{Name: fmt.Sprint("c", i), Type: schema.Named("long")})
	}
	return wide.WithIDs(nil)
}

func TestSparseRowsSurviveNarrowFilesAndTheirMerge(t *testing.T) {
	for width, wantColumns := range map[int]int{200: 200, rowcost.MaxFileColumns + 1: 3} {
		columns := wideSchema(width)
		options := MergeOptions{Schema: columns, Survey: new(Survey)}
		var inputs []Input
		var sent, got []byte
		for _, position := range []int{150, 7} {
			row := append(packed.AppendInteger(packed.AppendMember(nil, position), 42), packed.End)
			sent = append(sent, row...)
			var data bytes.Buffer
			info, err := WriteRows(&data, columns, table.Zstd, [][]byte{row})
			must(t, errors.Join(err, Fits(info.Schema, columns, nil), info.CheckIDs(columns)))
			if len(info.Schema) != 2 || info.Stats != nil {
				t.Errorf("the file has %d columns and the statistics %s", len(info.Schema), info.Stats)
			}
			inputs = append(inputs, memoryInput("sparse", data.Bytes()))
			_, err = options.Survey.Add(t.Context(), inputs[len(inputs)-1])
			must(t, err)
		}
		merged, info := mergeBytes(t, inputs, options)
		must(t, ReadRows(t.Context(), memoryInput("merged", merged), columns[:200], nil, func(row []byte) error {
			got = append(got, row...)
			return nil
		}))
		if !slices.Equal(got, sent) || len(info.Schema) != wantColumns {
			t.Errorf("%d columns: got %v in %d columns, want %v in %d", width, got, len(info.Schema), sent, wantColumns)
		}
	}
}

func TestLongStringsLeaveOnlySureBounds(t *testing.T) {
	columns := parseSchema(t, `[{"name": "s", "type": "string"}]`)
	long := strings.Repeat("m", maxTrialBytes)
	for want, texts := range map[string][]string{
		`{"minValues":{"s":"a"},"maxValues":{"s":"z"},"nullCount":{"s":0}}`: {"a", long, "z"},
		`{"nullCount":{"s":0}}`: {"a", long},
	} {
		var rows []byte
		for _, text := range texts {
			rows = append(packed.AppendBytes(packed.AppendMember(rows, 0), text), packed.End)
		}
		info, err := WriteRows(io.Discard, columns, table.Zstd, [][]byte{rows})
		if err != nil || string(info.Stats) != want {
			t.Errorf("got %s and %v, want %s", info.Stats, err, want)
		}
	}
}

func TestAFileEndsWhenItsFooterIsFull(t *testing.T) {
	root := tableTree(wideSchema(2))
	w, err := newWriter(io.Discard, root, style{groupBytes: 1, footerBytes: 1})
	must(t, err)
	for range 6 {
		for _, c := range w.buffer().columns {
			c.reset()
			c.def = append(c.def, c.leaf.present)
			c.appendPacked(new(packed.Value(packed.AppendInteger(nil, 1))))
		}
		w.buffer().rows = 1
		must(t, w.write())
	}
	files, err := w.finish()
	must(t, err)
	if len(files) != 3 {
		t.Errorf("six row groups are in %d files", len(files))
	}
}

func TestARunOfManyPartsIsReadWhole(t *testing.T) {
	const rows = 1500
	var data bytes.Buffer
	must(t, sample.WriteStrings(&data, rows, 2, 8000))
	s := &sorter{limits: defaultSortLimits, tempDir: t.TempDir()}
	f, err := openRows(t.Context(), memoryInput("f", data.Bytes()))
	must(t, err)
	s.root = f.root
	spilled, err := s.spill(func(w *writer) error {
		return (&merger{root: f.root, sortLimits: sortLimits{bufferBytes: runBatchBytes}, calendar: calendar{survey: new(Survey)}}).copyRows(t.Context(), f, writerSink{w})
	})
	must(t, err)
	defer closeRuns([]*run{spilled})
	reader, b, next := &runReader{run: *spilled, sorter: s}, s.buffer(), int64(0)
	for must(t, reader.read(t.Context(), b)); b.rows > 0; must(t, reader.read(t.Context(), b)) {
		if itemsOf[int64](b.columns[0].values)[0] != next {
			t.Fatalf("row %d is out of place", next)
		}
		next += int64(b.rows)
	}
	if next != rows || len(spilled.parts) < 2 {
		t.Errorf("read %d rows from %d parts", next, len(spilled.parts))
	}
}
