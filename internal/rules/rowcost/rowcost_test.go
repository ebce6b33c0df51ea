package rowcost

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/schema"
)

func longs(n int) (columns schema.Schema) {
	for i := range n {
		columns = append(columns, schema.Field{Name: fmt.Sprint("c", i), Type: schema.Named("long")})
	}
	return columns
}

func TestRowCost(t *testing.T) {
	only := func(t schema.Type) schema.Schema { return schema.Schema{{Name: "a", Type: t}} }
	row := func(position int, value []byte) []byte {
		return slices.Concat(packed.AppendMember(nil, position), value, []byte{packed.End})
	}
	nulls := func(n int) []byte { return row(0, append(bytes.Repeat([]byte{packed.Null}, n), packed.End)) }
	text := func(sizeBytes int) []byte { return row(0, packed.AppendBytes(nil, make([]byte, sizeBytes))) }
	one, empty := packed.AppendInteger(nil, 1), []byte{packed.End}
	lists, texts := only(schema.ArrayOf(schema.StructOf(longs(512)))), only(schema.Named("string"))
	entries := row(0, slices.Concat([]byte{packed.Null}, one, []byte{packed.Present}, one, empty, empty))

	for _, c := range []struct {
		name       string
		columns    schema.Schema
		row        []byte
		partitions int
		want       string
	}{
		{"a narrow table's files have all columns", longs(100), row(7, one), 2, "200 values, 200 chunks"},
		{"a wide table's have the first and those in use", longs(101), row(7, one), 2, "202 values, 4 chunks"},
		{"a missing list is a null in each leaf", lists, empty, 1, "512 values, 512 chunks"},
		{"and so is an empty one", lists, nulls(0), 1, "512 values, 512 chunks"},
		{"a map has keys and values", only(schema.MapOf(longs(1)[0].Type, schema.StructOf(longs(3)))), entries, 1, "8 values, 4 chunks"},
		{"the most nulls", lists, nulls(8192), 1, "4194304 values, 512 chunks"},
		{"one more", lists, nulls(8193), 1, "16 MiB"},
		{"the longest string", texts, text(packed.MaxRowBytes - 28), 1, "1 values, 1 chunks"},
		{"a longer one", texts, text(packed.MaxRowBytes - 27), 1, "16 MiB"},
		{"too many values", lists, nulls(8192), 65, "with the nulls"},
		{"too many chunks", lists, empty, 977, "fewer partitions"},
		{"too wide a file", only(schema.StructOf(longs(MaxFileColumns + 1))), empty, 1, "use 2501 columns"},
	} {
		cost := New(packed.Layout(c.columns))
		var err error
		for p := 0; p < c.partitions && err == nil; p++ {
			err = cost.Add(1, [][]byte{c.row})
		}
		got := fmt.Sprintf("%d values, %d chunks", cost.Values, cost.Chunks)
		if err == nil && got != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %s and %v, want %s", c.name, got, err, c.want)
		}
	}
}
