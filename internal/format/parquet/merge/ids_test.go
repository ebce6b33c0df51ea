package merge

import (
	"bytes"
	"strings"
	"testing"

	"github.com/weir/weir/internal/format/parquet"
	"github.com/weir/weir/internal/format/parquet/read"
	"github.com/weir/weir/internal/format/parquet/write"
	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/test/parquettest"
)

// namedColumns has two longs, and a list of structs of two more.
func namedColumns(names string, ids ...int) schema.Schema {
	name, long := strings.Fields(names), schema.Named("long")
	pair := schema.StructOf(schema.Schema{{Name: name[3], Type: long}, {Name: name[4], Type: long}})
	columns := schema.Schema{{Name: name[0], Type: long}, {Name: name[1], Type: long}, {Name: name[2], Type: schema.ArrayOf(pair)}}
	if ids == nil {
		return columns
	}
	return columns.WithIDs(ids)
}

func namedRow(values [4]int64) (row []byte) {
	member := func(position int, value int64) { row = packed.AppendInteger(packed.AppendMember(row, position), value) }
	member(0, values[0])
	member(1, values[1])
	row = append(packed.AppendMember(row, 2), packed.Present)
	member(0, values[2])
	member(1, values[3])
	return append(row, packed.End, packed.End, packed.End)
}

func TestColumnsAreMatchedByIDAndElseByName(t *testing.T) {
	columns := namedColumns("a b list x y", 1, 2, 3, 4, 5, 6)
	for name, c := range map[string]struct {
		file  schema.Schema
		want  [4]int64
		fault string
	}{
		"the same ids under other names": {file: namedColumns("old_b old_a old_list old_y old_x", 2, 1, 3, 4, 6, 5), want: [4]int64{2, 1, 4, 3}},
		"one nested name differs":        {file: namedColumns("a b list x old_y", 1, 2, 3, 4, 5, 6), want: [4]int64{1, 2, 3, 4}},
		"no ids":                         {file: namedColumns("b a list y x"), want: [4]int64{2, 1, 4, 3}},
		"swapped names":                  {file: namedColumns("b a list y x", 1, 2, 3, 4, 5, 6), want: [4]int64{1, 2, 3, 4}},
		"no ids and another name":        {file: namedColumns("a c list x y"), fault: `"c" is not in the table`},
		"an unknown id":                  {file: namedColumns("a c list x y", 1, 9, 3, 4, 5, 6), fault: `"c" is not in the table`},
		"an id twice":                    {file: namedColumns("a c list x y", 1, 1, 3, 4, 5, 6), fault: `"c" is not in the table`},
		"a name with an unknown id":      {file: namedColumns("b c list x y", 7, 1, 3, 4, 5, 6), fault: `"b" is not in the table`},
	} {
		t.Run(name, func(t *testing.T) {
			var data, merged bytes.Buffer
			_, err := write.Rows(&data, c.file, table.Zstd, [][]byte{namedRow([4]int64{1, 2, 3, 4})})
			parquettest.Must(t, err)
			in := parquettest.MemoryInput("f", data.Bytes())
			in.Columns = columns
			options := Options{Schema: columns, Survey: new(Survey)}
			_, err = options.Survey.Add(t.Context(), in)
			parquettest.Must(t, err)
			info, err := Files(t.Context(), []parquet.Input{in}, &merged, options)
			if c.fault != "" {
				if parquet.BadInputs(err) == nil || !strings.Contains(err.Error(), c.fault) {
					t.Fatalf("got %v, want a bad input with %q", err, c.fault)
				}
				return
			}
			parquettest.Must(t, err)
			parquettest.Must(t, info.CheckIDs(columns))
			var got []byte
			parquettest.Must(t, read.Rows(t.Context(), parquettest.MemoryInput("merged", merged.Bytes()), columns, nil, func(row []byte) error {
				got = append(got, row...)
				return nil
			}))
			if want := namedRow(c.want); !bytes.Equal(got, want) {
				t.Errorf("got the row %v, want %v", got, want)
			}
		})
	}
}
