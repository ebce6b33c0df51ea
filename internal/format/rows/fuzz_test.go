package rows

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"pgregory.net/rapid"

	"github.com/weir/weir/internal/format/parquet"
	"github.com/weir/weir/internal/format/parquet/read"
	"github.com/weir/weir/internal/format/parquet/write"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/model/table"
)

type memoryFile struct{ *bytes.Reader }

func (memoryFile) Close() error { return nil }

// throughParquet spells the rows of an input once they have been written as a file and read back.
func throughParquet(columns schema.Schema, options Options, input string) (string, error) {
	options.MaxBytes = 1 << 20
	var data []byte
	err := Decode(strings.NewReader(input), columns, options, func(row []byte) error {
		data = append(data, row...)
		return nil
	})
	if err != nil || data == nil {
		return "", err
	}
	var file bytes.Buffer
	if _, err := write.Rows(&file, columns, table.Snappy, [][]byte{data}); err != nil {
		return "", err
	}
	open := func(context.Context) (parquet.Source, error) { return memoryFile{bytes.NewReader(file.Bytes())}, nil }
	var shown []string
	err = read.Rows(context.Background(), parquet.Input{Size: int64(file.Len()), Open: open}, columns, nil, func(row []byte) error {
		shown = append(shown, show((*packed.Reader)(&row), packed.Layout(columns)))
		return nil
	})
	return strings.Join(shown, " "), err
}

// checkInput wants any input refused in words for a client, or else written without change.
func checkInput(t interface{ Fatalf(string, ...any) }, columns schema.Schema, format Format, input string) {
	options := Options{Format: format}
	want, err := decodeAll(columns, options, input)
	if fault.Is(err, fault.InvalidRow) || fault.Is(err, fault.InvalidRequest) || errors.Is(err, ErrTooLarge) {
		return
	}
	got, writeErr := throughParquet(columns, options, input)
	if err != nil || writeErr != nil || got != want {
		t.Fatalf("%q: decoded as %s, %v; read back as %s, %v", input, want, err, got, writeErr)
	}
}

func fuzzText(f *testing.F, format Format, seeds map[string]string) {
	for input := range seeds {
		f.Add(input)
	}
	f.Fuzz(func(t *testing.T, input string) {
		checkInput(t, nested, format, input)
		inference := NewInference(nil)
		if _, err := inference.Add("", io.LimitReader(strings.NewReader(input), 1<<16), Options{Format: format, MaxBytes: 1 << 20}); err == nil {
			if columns, err := inference.Schema(); err == nil && len(columns) > 0 && columns.Faults("") == nil {
				checkInput(t, columns.WithIDs(nil), format, input)
			}
		}
	})
}

func FuzzJSON(f *testing.F) { fuzzText(f, JSON, jsonCases) }

func FuzzCSV(f *testing.F) { fuzzText(f, CSV, csvCases) }

func FuzzArrow(f *testing.F) {
	for _, options := range [][]ipc.Option{nil, {ipc.WithZstd()}, {ipc.WithLZ4()}} {
		f.Add(nestedStream(f, options...))
	}
	long, text := arrow.PrimitiveTypes.Int64, arrow.BinaryTypes.String
	f.Add(stream(f, []arrow.Field{
		{Name: "id", Type: &arrow.Decimal128Type{Precision: 9}}, {Name: "l", Type: arrow.FixedSizeListOf(1, long)},
		{Name: "name", Type: &arrow.DictionaryType{IndexType: long, ValueType: text}},
	}, `[{"id": "1", "l": [2], "name": "a"}]`))
	f.Add(stream(f, []arrow.Field{
		{Name: "id", Type: long}, {Name: "l", Type: arrow.ListViewOf(long)}, {Name: "name", Type: arrow.RunEndEncodedOf(long, text)},
	}, `[{"id": 1, "l": [2], "name": "a"}]`))
	f.Fuzz(func(t *testing.T, input string) { checkInput(t, nested, Arrow, input) })
}

func TestEveryDamagedByteOfArrowIsSurvived(t *testing.T) {
	good := nestedStream(t)
	for i := range len(good) {
		for _, damage := range []string{"\xff", "\x7f"} {
			checkInput(t, nested, Arrow, good[:i]+damage+good[i+1:])
		}
	}
}

var samples = map[string][]string{
	"boolean": {"true", "false"}, "byte": {"-128", "7"}, "long": {"-9223372036854775808", "0"}, "float": {"0.1", `"NaN"`}, "double": {"-1e300"},
	"string": {`""`, `"é"`}, "binary": {`"AP8="`}, "date": {`"0001-01-01"`}, "timestamp": {`"9999-12-31T23:59:59.999999Z"`},
	"decimal(4,1)": {"-999.9"}, "decimal(18,0)": {"999999999999999999"}, "decimal(19,2)": {"-0.01", "99999999999999999.99"},
}

func drawField(t *rapid.T, name string, depth int) schema.Field {
	names := []string{"boolean", "byte", "long", "float", "double", "string", "binary", "date", "timestamp", "decimal(4,1)", "decimal(18,0)", "decimal(19,2)"}
	f := schema.Field{Name: name, Required: rapid.IntRange(0, 3).Draw(t, "required") == 0, Type: schema.Named(rapid.SampledFrom(names).Draw(t, "type"))}
	switch rapid.IntRange(0, depth).Draw(t, "shape") {
	case 1:
		f.Type = schema.StructOf(schema.Schema{drawField(t, "a", depth-1), drawField(t, "b", depth-1)})
	case 2:
		f.Type = schema.Type{Kind: schema.Array, Fields: schema.Schema{drawField(t, "element", depth-1)}}
	case 3:
		f.Type = schema.MapOf(schema.Named("long"), schema.Type{})
		f.Type.Fields[1] = drawField(t, "value", depth-1)
	}
	return f
}

func drawValue(t *rapid.T, f schema.Field) string {
	if !f.Required && rapid.IntRange(0, 3).Draw(t, "null") == 0 {
		return "null"
	}
	var parts []string
	switch f.Type.Kind {
	case schema.Struct:
		for _, part := range rapid.Permutation(f.Type.Fields).Draw(t, "order") {
			parts = append(parts, fmt.Sprintf("%q: %s", part.Name, drawValue(t, part)))
		}
	case schema.Array:
		for range rapid.IntRange(0, 3).Draw(t, "length") {
			parts = append(parts, drawValue(t, f.Type.Fields[0]))
		}
		return "[" + strings.Join(parts, ",") + "]"
	case schema.Map:
		for key := range rapid.IntRange(0, 3).Draw(t, "length") {
			parts = append(parts, fmt.Sprintf(`"%d": %s`, key, drawValue(t, f.Type.Fields[1])))
		}
	default:
		return rapid.SampledFrom(samples[f.Type.Name()]).Draw(t, "value")
	}
	return "{" + strings.Join(parts, ",") + "}"
}

func TestRowsOfAnySchemaComeBackFromParquet(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		columns := schema.Schema{drawField(t, "x", 4), drawField(t, "y", 3)}.WithIDs(nil)
		var input string
		for range rapid.IntRange(1, 5).Draw(t, "rows") {
			input += drawValue(t, schema.Field{Required: true, Type: schema.StructOf(columns)})
		}
		if _, err := decodeAll(columns, Options{}, input); err != nil {
			t.Fatal(err)
		}
		checkInput(t, columns, JSON, input)
	})
}
