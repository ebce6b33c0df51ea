package merge

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/weir/weir/internal/format/parquet"
	"github.com/weir/weir/internal/format/parquet/read"
	"github.com/weir/weir/internal/format/parquet/sample"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/test/parquettest"
)

// readerFunc is a Source that a test controls.
type readerFunc func(p []byte, at int64) (int, error)

func (f readerFunc) ReadAt(p []byte, at int64) (int, error) { return f(p, at) }

func (readerFunc) Close() error { return nil }

func funcInput(name string, size int, read readerFunc) parquet.Input {
	return parquet.Input{Name: name, Size: int64(size), Open: func(context.Context) (parquet.Source, error) { return read, nil }}
}

func failingOpen(name string, err error) parquet.Input {
	return parquet.Input{Name: name, Size: 100, Open: func(context.Context) (parquet.Source, error) { return nil, err }}
}

func badNames(err error) (names []string) {
	for _, bad := range parquet.BadInputs(err) {
		names = append(names, bad.Name)
	}
	slices.Sort(names)
	return names
}

func TestTinyFilesShareARowGroupAndCostOneReadEach(t *testing.T) {
	var inputs []parquet.Input
	var reads atomic.Int64
	for i := range int64(50) {
		data := parquettest.SampleFile(t, 10*i, 10)
		inputs = append(inputs, funcInput("in", len(data), func(p []byte, at int64) (int, error) {
			reads.Add(1)
			return bytes.NewReader(data).ReadAt(p, at)
		}))
	}
	data, info := mergeBytes(t, inputs, Options{Schema: sample.Schema()})
	wantSum(t, data, "id", 500, 499*500/2)
	f, err := read.OpenFooter(t.Context(), parquettest.MemoryInput("merged", data))
	parquettest.Must(t, err)
	if groups := f.Footer.NumRowGroups(); groups != 1 || reads.Load() != 50 || info.Rows != 500 {
		t.Errorf("got %d row groups, %d reads and %d rows, want 1, 50 and 500", groups, reads.Load(), info.Rows)
	}
}

func TestLargeFileIsReadInFewRequests(t *testing.T) {
	t.Parallel()
	const rows, readAheadBytes, footerReadBytes = 600_000, 8 << 20, 128 << 10
	data := parquettest.SampleFile(t, 0, rows)
	if len(data) <= readAheadBytes {
		t.Fatalf("%d bytes would be read whole", len(data))
	}
	var reads atomic.Int64
	merged, _ := mergeBytes(t, []parquet.Input{funcInput("large", len(data), func(p []byte, at int64) (int, error) {
		reads.Add(1)
		return bytes.NewReader(data).ReadAt(p, at)
	})}, Options{Schema: sample.Schema()})
	wantSum(t, merged, "id", rows, rows*(rows-1)/2)
	if reads.Load() > 4 {
		t.Errorf("%d bytes took %d reads", len(data), reads.Load())
	}

	// The footer is read first, so this failure passes through the reading of rows.
	outage := errors.New("outage")
	_, err := Files(t.Context(), []parquet.Input{funcInput("large", len(data), func(p []byte, at int64) (int, error) {
		if len(p) > footerReadBytes {
			return 0, outage
		}
		return bytes.NewReader(data).ReadAt(p, at)
	})}, io.Discard, Options{})
	if !errors.Is(err, outage) || parquet.BadInputs(err) != nil {
		t.Errorf("got %v, want the outage and no bad input", err)
	}
}

func TestEveryBadInputIsNamed(t *testing.T) {
	good := parquettest.SampleFile(t, 0, 1000)
	pages := slices.Clone(good)
	copy(pages[4:], bytes.Repeat([]byte{0xff}, 2000))
	short := parquettest.MemoryInput("short", good)
	short.Size++
	other, _ := mergeBytes(t, nil, Options{Schema: parquettest.ParseSchema(t, `[{"name":"id","type":"string"}]`)})
	inputs := []parquet.Input{
		parquettest.MemoryInput("good", good), parquettest.MemoryInput("pages", pages), parquettest.MemoryInput("truncated", good[:len(good)/2]),
		parquettest.MemoryInput("text", []byte("id,time\n1,2\n")), parquettest.MemoryInput("empty", nil), parquettest.MemoryInput("type", other), short,
		failingOpen("gone", fs.ErrNotExist), parquettest.MemoryInput("good", good), parquettest.MemoryInput("pages again", pages),
		funcInput("gone later", 100, func([]byte, int64) (int, error) { return 0, fmt.Errorf("get: %w", fs.ErrNotExist) }),
	}
	want := []string{"empty", "gone", "gone later", "pages", "pages again", "short", "text", "truncated", "type"}
	for _, options := range []Options{{}, {Schema: sample.Schema()}, {SortBy: []string{"id"}}} {
		_, err := Files(t.Context(), inputs, io.Discard, options)
		if got := badNames(err); !slices.Equal(got, want) {
			t.Errorf("got bad inputs %q, want %q: %v", got, want, err)
		}
	}
}

func TestFailuresOfTheStoreBlameNoInput(t *testing.T) {
	for _, cause := range []error{errors.New("slow down"), io.ErrUnexpectedEOF, fmt.Errorf("connection: %w", io.EOF)} {
		for _, in := range []parquet.Input{
			failingOpen("in", cause),
			funcInput("in", 100, func([]byte, int64) (int, error) { return 7, cause }),
		} {
			_, inspectErr := read.Inspect(t.Context(), in)
			_, mergeErr := Files(t.Context(), []parquet.Input{in}, io.Discard, Options{})
			for _, err := range []error{inspectErr, mergeErr} {
				if !errors.Is(err, cause) || parquet.BadInputs(err) != nil {
					t.Errorf("got %v, want %v and no bad input", err, cause)
				}
			}
		}
	}
}

func TestFailureToWriteBlamesNoInput(t *testing.T) {
	reader, out := io.Pipe()
	full := errors.New("disk full")
	parquettest.Must(t, reader.CloseWithError(full))
	_, err := Files(t.Context(), []parquet.Input{parquettest.MemoryInput("in", parquettest.SampleFile(t, 0, 50_000))}, out, Options{})
	if !errors.Is(err, full) || parquet.BadInputs(err) != nil {
		t.Errorf("got %v, want %v and no bad input", err, full)
	}
}

func TestCancellingStopsAMerge(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	inputs := slices.Repeat([]parquet.Input{parquettest.MemoryInput("in", parquettest.SampleFile(t, 0, 10))}, 50)
	_, err := Files(ctx, inputs, io.Discard, Options{Progress: func(int64) { cancel() }})
	if !errors.Is(err, context.Canceled) || parquet.BadInputs(err) != nil {
		t.Errorf("got %v, want a cancellation", err)
	}
}

// Damage may go unseen, as pages have no checksums, but it never does worse than make a bad input.
func TestRandomDamage(t *testing.T) {
	t.Parallel()
	layout := newMerger(Options{Schema: parquettest.ParseSchema(t, modelSchema)})
	_, err := layout.layOut(t.Context(), nil)
	parquettest.Must(t, err)
	rows := make([]modelRow, 40)
	for i := range rows {
		rows[i] = modelRows.Example(i)
		rows[i].l = make([]int64, 1+i%4)
	}
	sound, random := modelFile(t, layout.root, rows), rand.New(rand.NewPCG(1, 2))
	for i := range 1500 {
		data := slices.Clone(sound)
		data[random.IntN(len(data))] = byte(random.Uint32())
		options := []Options{{}, layout.options, {Schema: layout.options.Schema, SortBy: []string{"s"}}}[i%3]
		wantAtWorstABadInput(t, parquettest.MemoryInput(fmt.Sprint("damage ", i), data), options)
	}
}

func TestSchemaDecidesTheColumns(t *testing.T) {
	inputs := []parquet.Input{parquettest.MemoryInput("in", parquettest.SampleFile(t, 0, 10))}
	_, err := Files(t.Context(), inputs, io.Discard, Options{Schema: sample.Schema()[:5]})
	if parquet.BadInputs(err) == nil || !strings.Contains(err.Error(), `"amount"`) {
		t.Errorf("got %v, want a refusal to drop the column", err)
	}

	columns := append(sample.Schema(), parquettest.ParseSchema(t, `[{"name":"day","type":"date"},{"name":"new","type":"long"}]`)...)
	options := Options{Schema: columns, Partition: datafile.Partition{"day": nil, "action": nil}, SortBy: []string{"day", "new"}}
	data, info := mergeBytes(t, inputs, options)
	wantSum(t, data, "new", 10, 0)
	want := slices.DeleteFunc(columns.Clone(), func(c schema.Field) bool { return c.Name == "day" || c.Name == "action" })
	if !slices.EqualFunc(info.Schema, want, parquettest.SameColumn) {
		t.Errorf("got columns %v, want %v", info.Schema, want)
	}

	options.SortBy = []string{"nothing"}
	if _, err := Files(t.Context(), inputs, io.Discard, options); err == nil || parquet.BadInputs(err) != nil {
		t.Errorf("got %v, want an error that blames no input", err)
	}
}

func TestStats(t *testing.T) {
	layout := newMerger(Options{Schema: parquettest.ParseSchema(t, modelSchema)})
	_, err := layout.layOut(t.Context(), nil)
	parquettest.Must(t, err)
	row := func(n int64, s string, f float64) modelRow { return modelRow{n: &n, s: &s, f: &f, l: []int64{1}} }
	const nulls = `"nullCount":{"d":2,"f":0,"n":0,"s":0}}`
	const maxBoundBytes = 48
	long := strings.Repeat("y", maxBoundBytes-1)
	for _, test := range []struct {
		rows   []modelRow
		bounds string
	}{
		{
			[]modelRow{row(7, "", 2), row(-1, "é", -0.5)},
			`"minValues":{"f":-0.5,"n":-1,"s":""},"maxValues":{"f":2,"n":7,"s":"é"},`,
		},
		{
			[]modelRow{row(1, "a\x00", 1), row(1, long+"yy", 1)},
			`"minValues":{"f":1,"n":1,"s":"a"},"maxValues":{"f":1,"n":1,"s":"` + long + `z"},`,
		},
		{[]modelRow{row(1, "a", 1), row(2, "b", math.NaN())}, ""},
	} {
		in := parquettest.MemoryInput("in", modelFile(t, layout.root, test.rows))
		_, merged := mergeBytes(t, []parquet.Input{in}, layout.options)
		inspected, err := read.Inspect(t.Context(), in)
		parquettest.Must(t, err)
		if want := "{" + test.bounds + nulls; string(merged.Stats) != want || string(inspected.Stats) != want {
			t.Errorf("got %s from Merge and %s from Inspect, want %s", merged.Stats, inspected.Stats, want)
		}
	}
}
