package rows

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// stream writes columns, whose values are given as JSON rows.
func stream(t testing.TB, fields []arrow.Field, rows string, options ...ipc.Option) string {
	t.Helper()
	batch, _, err := array.RecordFromJSON(memory.DefaultAllocator, arrow.NewSchema(fields, nil), strings.NewReader(rows))
	if err != nil {
		t.Fatal(err)
	}
	var out bytes.Buffer
	w := ipc.NewWriter(&out, append(options, ipc.WithSchema(batch.Schema()))...)
	if err := errors.Join(w.Write(batch), w.Close()); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestArrowValues(t *testing.T) {
	types, text := arrow.PrimitiveTypes, arrow.BinaryTypes.String
	for _, c := range []struct {
		from              arrow.DataType
		value, into, want string
	}{
		{types.Uint8, `255`, `"short"`, "255"},
		{types.Int64, `128`, `"byte"`, `!row 1: column "v": the value 128|range`},
		{types.Int64, `9007199254740993`, `"double"`, "!lose digits"},
		{types.Uint64, `18446744073709551615`, `"decimal(20,0)"`, "18446744073709551615"},
		{types.Uint64, `18446744073709551615`, `"long"`, "!range"},
		{types.Float64, `3`, `"integer"`, "3"},
		{types.Float64, `3.5`, `"integer"`, "!3.5"},
		{types.Float64, `1.5`, `"decimal(9,2)"`, "!float"},
		{types.Int64, `1`, `"timestamp"`, "!bare number"},
		{&arrow.Decimal128Type{Precision: 9, Scale: 3}, `"-1.250"`, `"decimal(30,2)"`, "-1.25"},
		{&arrow.Decimal128Type{Precision: 9, Scale: 3}, `"1.251"`, `"decimal(9,2)"`, "!1.251|lose digits"},
		{&arrow.TimestampType{Unit: arrow.Nanosecond}, `-1000`, `"timestamp_ntz"`, "1969-12-31 23:59:59.999999"},
		{&arrow.TimestampType{Unit: arrow.Nanosecond}, `1`, `"timestamp"`, "!finer"},
		{&arrow.TimestampType{Unit: arrow.Second, TimeZone: "UTC"}, `1`, `"timestamp_ntz"`, "!zone"},
		{&arrow.TimestampType{Unit: arrow.Second}, `9223372036854775807`, `"timestamp"`, "!years"},
		{types.Date32, `"1969-12-31"`, `"date"`, "1969-12-31"},
		{text, `"2026-01-01"`, `"date"`, "2026-01-01"},
		{arrow.BinaryTypes.StringView, `"longer than twelve bytes"`, `"string"`, "longer than twelve bytes"},
		{&arrow.DictionaryType{IndexType: types.Int8, ValueType: text}, `"a"`, `"string"`, "a"},
		{arrow.RunEndEncodedOf(types.Int32, text), `"a"`, `"string"`, "a"},
		{arrow.FixedWidthTypes.Duration_s, `1`, `"long"`, "!duration"},
		{arrow.Null, `null`, `"long"`, "{"},
		{arrow.LargeListOf(types.Int8), `[1, null]`, `{"type": "array", "elementType": "long"}`, "[1 null]"},
		{arrow.FixedSizeListOf(1, types.Int8), `[null]`, `{"type": "array", "elementType": "long", "containsNull": false}`, "!not nullable"},
		{arrow.MapOf(text, types.Int8), `[{"key": "k", "value": 1}]`, `{"type": "map", "keyType": "string", "valueType": "long"}`, "[k:1]"},
	} {
		input := stream(t, []arrow.Field{{Name: "V", Type: c.from, Nullable: true}}, `[{"V": `+c.value+`}]`)
		got, err := decodeAll(columnsOf(`[{"name": "v", "type": `+c.into+`}]`), Options{Format: Arrow}, input)
		wantResult(t, c.from.String()+" "+c.value, strings.TrimSuffix(strings.TrimPrefix(got, "{v="), "}"), err, c.want)
	}
}

func nestedStream(t testing.TB, options ...ipc.Option) string {
	long := arrow.PrimitiveTypes.Int64
	return stream(t, []arrow.Field{
		{Name: "id", Type: long}, {Name: "name", Type: arrow.BinaryTypes.StringView}, {Name: "l", Type: arrow.ListOf(long)},
		{Name: "s", Type: arrow.StructOf(arrow.Field{Name: "x", Type: long}), Nullable: true}, {Name: "m", Type: arrow.MapOf(long, arrow.BinaryTypes.String)},
	}, `[{"id": 1, "name": "longer than twelve bytes", "l": [1], "s": {"x": 2}, "m": [{"key": 3, "value": "a"}]}, {"id": 2}]`, options...)
}

func TestArrowStreamsAreBounded(t *testing.T) {
	good := nestedStream(t, ipc.WithZstd())
	deep := arrow.Null
	for range 64 {
		deep = arrow.ListOf(deep)
	}
	var tooDeep bytes.Buffer
	_ = ipc.NewWriter(&tooDeep, ipc.WithSchema(arrow.NewSchema([]arrow.Field{{Name: "l", Type: deep}}, nil))).Close()
	bomb := stream(t, []arrow.Field{{Name: "name", Type: arrow.BinaryTypes.String}}, `[{"name": "`+strings.Repeat("a", 2<<20)+`"}]`, ipc.WithZstd())
	for name, c := range map[string][2]string{
		"compressed":  {good, "{id=1 name=longer than twelve bytes s={x=2} l=[1] m=[3:a]} {id=2}"},
		"cut short":   {good[:len(good)-20], "!cut short"},
		"two streams": {good + good, "!more after its end"},
		"a file":      {"ARROW1\x00\x00" + good, "!file format"},
		"deep":        {tooDeep.String(), "!too deeply"},
		"a bomb":      {bomb, "!too large"},
		"a claim":     {"\xff\xff\xff\xff\xff\xff\xff\x7f", "!too large"},
	} {
		got, err := decodeAll(nested, Options{Format: Arrow}, c[0])
		wantResult(t, name, got, err, c[1])
	}
}
