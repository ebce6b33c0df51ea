package merge

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"math"
	"math/big"
	"os"
	"slices"
	"strings"
	"testing"

	pq "github.com/apache/arrow-go/v18/parquet"
	"pgregory.net/rapid"

	"github.com/weir/weir/internal/format/parquet"
	"github.com/weir/weir/internal/format/parquet/write"
	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/test/parquettest"
)

const modelSchema = `[{"name":"n","type":"long"},{"name":"s","type":"string"},{"name":"f","type":"double"},
	{"name":"d","type":"decimal(30,0)"},{"name":"l","type":{"type":"array","elementType":"long"}}]`

// modelRow is a row of modelSchema. The list makes every row unique, which shows whether a sort is stable.
type modelRow struct {
	n, d *int64
	s    *string
	f    *float64
	l    []int64
}

func nullsLast[T cmp.Ordered](a, b *T) int {
	rank := func(v *T) int {
		switch {
		case v == nil:
			return 2
		case fmt.Sprint(*v) == "NaN":
			return 1
		}
		return 0
	}
	if rank(a) != 0 || rank(b) != 0 {
		return rank(a) - rank(b)
	}
	return cmp.Compare(*a, *b)
}

func sortModel(rows []modelRow, sortBy []string) {
	slices.SortStableFunc(rows, func(a, b modelRow) (order int) {
		orders := map[string]int{
			"n": nullsLast(a.n, b.n), "s": nullsLast(a.s, b.s), "f": nullsLast(a.f, b.f), "d": nullsLast(a.d, b.d),
		}
		for _, name := range sortBy {
			order = cmp.Or(order, orders[name])
		}
		return order
	})
}

func put[Model cmp.Ordered, T parquet.PhysicalValue](c *parquet.Column, value *Model, convert func(Model) T) {
	if value == nil {
		c.Def = append(c.Def, 0)
		return
	}
	v := c.Values.(*parquet.Vector[T])
	c.Def, v.Items = append(c.Def, 1), append(v.Items, convert(*value))
}

func modelFile(t parquettest.Failer, root *parquet.Field, rows []modelRow) []byte {
	var out bytes.Buffer
	w, err := write.New(&out, root, write.Style{GroupBytes: math.MaxInt32})
	parquettest.Must(t, err)
	b := w.Buffer()
	b.Rows = len(rows)
	for _, row := range rows {
		put(b.Columns[0], row.n, func(v int64) int64 { return v })
		put(b.Columns[1], row.s, func(v string) pq.ByteArray { return pq.ByteArray(v) })
		put(b.Columns[2], row.f, func(v float64) float64 { return v })
		put(b.Columns[3], row.d, func(v int64) pq.FixedLenByteArray {
			number := packed.TwosComplement(big.NewInt(v), root.Children[3].Stored.Length)
			return number
		})
		list := b.Columns[4]
		list.Values.AppendFrom(&parquet.Vector[int64]{Items: row.l}, len(row.l))
		for i := range row.l {
			list.Def, list.Rep = append(list.Def, list.Leaf.Present), append(list.Rep, int16(min(i, 1)))
		}
	}
	if b.Rows > 0 {
		parquettest.Must(t, w.Write())
	}
	_, err = w.Finish()
	parquettest.Must(t, err)
	return out.Bytes()
}

var modelRows = rapid.Custom(func(t *rapid.T) modelRow {
	numbers := rapid.Ptr(rapid.OneOf(rapid.Int64Range(-2, 2), rapid.Int64()), true)
	long := strings.Repeat("x", 20)
	return modelRow{
		n: numbers.Draw(t, "n"),
		d: numbers.Draw(t, "d"),
		s: rapid.Ptr(rapid.SampledFrom([]string{"", "\x00", "a", "a\x00", "a\x01", "é", long + "a", long + "b"}), true).Draw(t, "s"),
		f: rapid.Ptr(rapid.SampledFrom([]float64{math.NaN(), math.Inf(-1), -2, -0.5, math.Copysign(0, -1), 0, 3}), true).Draw(t, "f"),
	}
})

func TestSortMatchesModel(t *testing.T) {
	t.Parallel()
	columns, tempDir := parquettest.ParseSchema(t, modelSchema), t.TempDir()
	layout := newMerger(Options{Schema: columns})
	_, err := layout.layOut(t.Context(), nil)
	parquettest.Must(t, err)
	rapid.Check(t, func(t *rapid.T) {
		sortBy := rapid.Permutation([]string{"n", "s", "f", "d"}).Draw(t, "keys")[:rapid.IntRange(1, 4).Draw(t, "count")]
		var inputs []parquet.Input
		var all []modelRow
		for _, rows := range rapid.SliceOfN(rapid.SliceOfN(modelRows, 0, 60), 1, 12).Draw(t, "files") {
			if rapid.Bool().Draw(t, "sorted") {
				sortModel(rows, sortBy)
			}
			for i := range rows {
				rows[i].l = slices.Repeat([]int64{int64(len(all) + i)}, 1+i%3)
			}
			inputs, all = append(inputs, parquettest.MemoryInput("in", modelFile(t, layout.root, rows))), append(all, rows...)
		}
		var done int64
		m := newMerger(Options{Schema: columns, SortBy: sortBy, TempDir: tempDir, Progress: func(rows int64) {
			if rows <= done {
				t.Fatalf("progress went from %d to %d", done, rows)
			}
			done = rows
		}})
		m.sortLimits = sortLimits{
			bufferBytes: rapid.SampledFrom([]int{300, 4000, 1 << 20}).Draw(t, "buffer"),
			fanIn:       rapid.IntRange(2, 5).Draw(t, "fanIn"),
		}
		var out bytes.Buffer
		_, err := m.merge(context.Background(), inputs, &out)
		parquettest.Must(t, err)
		sortModel(all, sortBy)
		if got, want := describe(readAll(t, out.Bytes())), describe(readAll(t, modelFile(t, layout.root, all))); got != want {
			t.Fatalf("got\n%swant\n%s", got, want)
		}
	})
	if left, _ := os.ReadDir(tempDir); len(left) > 0 {
		t.Errorf("%d temporary files are left", len(left))
	}
}

func describe(b *parquet.Batch) (text string) {
	for _, c := range b.Columns {
		text += fmt.Sprintln(c.Def, c.Rep, c.Values)
	}
	return text
}
