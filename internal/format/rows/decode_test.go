package rows

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"golang.org/x/text/encoding/unicode"

	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/schema"
)

var advice = Advice{Delimiter: "delimiter=%s", Format: "format=%s"}

func columnsOf(text string) (columns schema.Schema) {
	if err := json.Unmarshal([]byte(text), &columns); err != nil {
		panic(err)
	}
	return columns.WithIDs(nil)
}

// show spells a packed value, with a struct's members in the schema's order.
func show(r *packed.Reader, f *packed.Field) string {
	var parts []string
	switch f.Type.Kind {
	case schema.Struct:
		parts = make([]string, len(f.Fields))
		for position := r.Member(); position >= 0; position = r.Member() {
			parts[position] = f.Fields[position].Name + "=" + show(r, f.Fields[position])
		}
		return "{" + strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), " ") + "}"
	case schema.Array, schema.Map:
		for mark := r.Mark(); mark != packed.End; mark = r.Mark() {
			key, value := "", "null"
			if f.Type.Kind == schema.Map {
				key = show(r, f.Fields[0]) + ":"
			}
			if mark == packed.Present {
				value = show(r, f.Fields[len(f.Fields)-1])
			}
			parts = append(parts, key+value)
		}
		return "[" + strings.Join(parts, " ") + "]"
	}
	return packed.Text(f.Type, r.Value(f))
}

func decodeAll(columns schema.Schema, options Options, input string) (string, error) {
	options.Advice, options.MaxBytes = advice, 1<<20
	layout := packed.Layout(columns)
	var shown []string
	err := Decode(strings.NewReader(input), columns, options, func(row []byte) error {
		rest := packed.Reader(row)
		if shown = append(shown, show(&rest, layout)); len(rest) > 0 {
			panic("bytes are left after a row")
		}
		if len(shown) > 10_000 {
			return ErrTooLarge
		}
		return nil
	})
	return strings.Join(shown, " "), err
}

// wantResult takes a wanted result that starts with ! for words of an error, parted by |.
func wantResult(t *testing.T, input, got string, err error, want string) {
	t.Helper()
	words, refused := strings.CutPrefix(want, "!")
	if !refused && (err != nil || got != want) {
		t.Errorf("%q: got %s, %v; want %s", input, got, err, want)
	}
	for word := range strings.SplitSeq(words, "|") {
		if refused && (err == nil || !strings.Contains(err.Error(), word)) {
			t.Errorf("%q: got %s, %v; want an error with %q", input, got, err, word)
		}
	}
}

func TestValues(t *testing.T) {
	for kind, values := range map[string]map[string]string{
		"long": {
			`9223372036854775807`: "9223372036854775807", `-9223372036854775808.0`: "-9223372036854775808", `"3"`: "3", `3.0`: "3", `12e2`: "1200",
			`-0.0`: "0", `0e999999999`: "0", `9223372036854775808`: "!range", `1e999999999`: "!range", `3.5`: "!lose digits", `"0x10"`: "!not of the type long",
			`true`: "!not of the type", `""`: "!not of the type", `"1,000"`: "!decimal point", `[1]`: "!not of the type",
		},
		"byte": {`-128`: "-128", `128`: "!range", `"1.28e2"`: "!range"},
		"double": {
			`0.1`: "0.1", `"-1.5e300"`: "-1.5e+300", `"NaN"`: "NaN", `"-inf"`: "-Inf", `9007199254740992`: "9.007199254740992e+15", `0`: "0",
			`0.12345678901234567`: "0.12345678901234566", `9007199254740993`: "!lose digits", `1e999`: "!range", `1e-999`: "!range",
			`"0x1p2"`: "!not of the type", `"1_0"`: "!not of the type", `"1,5"`: "!decimal point",
		},
		"float": {
			`0.1`: "0.1", `0.10000000149011612`: "0.1", `0.100000001`: "0.1", `16777217`: "!lose digits", `1e39`: "!range", `1e-60`: "!lose digits",
		},
		"decimal(5,2)":  {`999.99`: "999.99", `"-.5"`: "-0.50", `1.100`: "1.10", `1e2`: "100.00", `1000`: "!range", `0.001`: "!lose digits"},
		"decimal(2,2)":  {`0`: "0.00", `0.99`: "0.99", `1`: "!range"},
		"decimal(38,9)": {`-12345678901234567890123456789.123456789`: "-12345678901234567890123456789.123456789", `1e29`: "!range"},
		"boolean":       {`true`: "true", `"FALSE"`: "false", `1`: "!not of the type", `"yes"`: "!neither"},
		"string":        {`"a\n\u00e9"`: "a\né", `" "`: " ", `1`: "!not of the type string", `"\ud800"`: "!not valid JSON"},
		"binary":        {`"AP8="`: "AP8=", `"AP8"`: "AP8=", `"?"`: "!base64"},
		"date": {
			`"2024-02-29"`: "2024-02-29", `"1969-12-31T00:00:00"`: "1969-12-31", `"2023-02-29"`: "!ISO 8601", `"01/02/2026"`: "!day and month|ISO 8601",
			`"2026-01-01 10:00"`: "!time of day", `20260101`: "!bare number", `"0000-01-01"`: "!years",
		},
		"timestamp": {
			`"2026-01-01T10:00:00+05:30"`: "2026-01-01 04:30:00", `"2026-01-01 10:00"`: "2026-01-01 10:00:00", `"2026-01-01"`: "2026-01-01 00:00:00",
			`"2026-01-01 10:00:00.123456000-08"`: "2026-01-01 18:00:00.123456", `"2026-01-01t10:00:00z"`: "2026-01-01 10:00:00",
			`"2026-01-01 10:00:00 +0100"`: "2026-01-01 09:00:00", `"2026-01-01T10:00:00.0000001Z"`: "!finer", `"2026-01-01T10:00:00.0000000001Z"`: "!finer",
			`1767261600`: "!bare number", `"1767261600"`: "!bare number", `"2026-01-01 10:00:00 PM"`: "!ISO 8601", `"2026-01-01 10:00:00 CET"`: "!ISO 8601",
		},
		"timestamp_ntz": {`"2026-01-01T10:00:00.5"`: "2026-01-01 10:00:00.500000", `"2026-01-01T10:00:00Z"`: "!has a zone"},
	} {
		columns := columnsOf(`[{"name": "v", "type": "` + kind + `"}]`)
		for value, want := range values {
			got, err := decodeAll(columns, Options{}, `{"V": `+value+`}`)
			wantResult(t, kind+" "+value, strings.TrimSuffix(strings.TrimPrefix(got, "{v="), "}"), err, want)
		}
	}
}

var nested = columnsOf(`[{"name": "id", "type": "long", "nullable": false}, {"name": "name", "type": "string"}, {"name": "price", "type": "double"},
	{"name": "s", "type": {"type": "struct", "fields": [{"name": "x", "type": "long", "nullable": false}, {"name": "y", "type": "date"}]}},
	{"name": "l", "type": {"type": "array", "elementType": "long"}}, {"name": "m", "type": {"type": "map", "keyType": "long", "valueType": "string"}}]`)

var jsonCases = map[string]string{
	"{\"id\": 1}\r\n\n{\"name\": null, \"ID\": 2}": "{id=1} {id=2}",
	"\ufeff[{\"id\": 1},\n {\"id\": 2}]\n":         "{id=1} {id=2}",
	` `:                                            "",
	`[]`:                                           "",
	`{"m": {"1": "a", "2": null}, "l": [1, null], "s": {"X": 1}, "id": 1} {"id": 2, "m": [[3, "b"]], "l": [], "s": null}`: "{id=1 s={x=1} l=[1 null] m=[1:a 2:null]} {id=2 l=[] m=[3:b]}",
	`{"id": 1} {"id": "x"}`:                         `!row 2: column "id": the value "x"`,
	`{"id": 1, "s": {"x": 1, "z": 5}}`:              `!row 1|"s.z"|5|unknownFields`,
	`{"id": 1, "s": {}}`:                            `!"s.x" is missing`,
	`{"id": null}`:                                  `!"id"|not nullable`,
	`{"id": 1, "Id": 2}`:                            `!"id" is given twice`,
	`{"id": 1, "m": {"1": "a", "1.0": "b"}}`:        `!"m.key"|twice`,
	`{"id": 1, "m": [1]}`:                           `!pairs`,
	`{"id": 1} {"id": `:                             "!row 2|not valid JSON",
	`[{"id": 1}`:                                    "!row 2|not valid JSON",
	`[{"id": 1}] [{"id": 2}]`:                       "!more after the array",
	`{"id": 1} 7`:                                   "!row 2: 7 is not a JSON object",
	"id,name\n1,a":                                  "!read as JSON|CSV|format=csv",
	`"id","name"`:                                   "!not a JSON object|CSV|format=csv",
	`{"id": NaN}`:                                   "!row 1|bare NaN",
	`[{"id": 1}, {"id": 2, "l": [-Infinity]}]`:      "!row 2|bare NaN or Infinity",
	`{"id": 1, "l": ` + strings.Repeat("[", 20_000): "!not valid JSON",
}

func TestJSON(t *testing.T) {
	for input, want := range jsonCases {
		got, err := decodeAll(nested, Options{}, input)
		wantResult(t, input, got, err, want)
	}
	got, err := decodeAll(nested, Options{IgnoreUnknown: true}, `{"a": {"b": [1]}, "id": 1, "s": {"x": 2, "z": 3}}`)
	wantResult(t, "unknown fields", got, err, "{id=1 s={x=2}}")
}

const cleanRows = "{id=1 name=é, a price=1.5} {id=2}"

var csvCases = map[string]string{
	"id,name,price\n1,\"é, a\",1.5\n2,,\n":                                       cleanRows,
	"\ufeff\"ID\" , Name , \"Price\",\r\n\r\n 1 ,\"é, a\",1.5,\r\n,,,\r\n2,, ,,": cleanRows,
	"\n,,\nprice,id,name\n1.5,1,\"é, a\"\n,2,\n":                                 cleanRows,
	"id,l,s\n1,\"[1,2]\",\"{\"\"x\"\":1}\"\n":                                    "{id=1 s={x=1} l=[1 2]}",
	"id;name;price\n1;é, a;1.5\n2;;\n":                                           cleanRows,
	"id\tname\tprice\n1\té, a\t1.5\n2\t\t\n":                                     cleanRows,
	"id, name, price\n1, \"é, a\", 1.5\n2, , \n":                                 cleanRows,
	"id,name\r1,\"a\rb\"\r2,c\n":                                                 "{id=1 name=a\rb} {id=2 name=c}",
	"id,name\n1,a\rb\n":                                                          "{id=1 name=a\rb}",
	"Sales report\nid,name\n1,a\n":                                               "{id=1 name=a}",
	"Sales, all of them\nid|name|price\n1|a|\n":                                  "{id=1 name=a}",
	"Sales report,,\n\nid,name,price\n1,a,\n":                                    "{id=1 name=a}",
	"sep=:\r\nid:name\r\n1:a\r\n":                                                "{id=1 name=a}",
	"sep=;\nTitle\n\nid;name\n1;a\nx;b\n":                                        "!row 2 (line 6)",
	"id;name;price\n1;a;1,5\n":                                                   "!decimal point",
	"id;x\tname\n1;2\t3\n":                                                       "!delimiter=;",
	"Sales report\nno,such\n1,a\n":                                               `!"Sales report"|title`,
	"1,a,\n2,b,\nid,name,price\n3,c,\n":                                          "!names no column",
	"Title\n\nid\n1\n":                                                           "{id=1}",
	"a,b\n1,2\nid,3\n4,5\n":                                                      "!names no column",
	"id,\"name\n1,a\n":                                                           "!quote is left open",
	"1,a\n2,b\n":                                                                 "!must be the header",
	"id,price\n1,1,5\n":                                                          "!row 1 (line 2)|decimal comma",
	"id,price\n\n1,2\n2,\"1,5\"\n":                                               `!row 2 (line 4): column "price": the value "1,5"|decimal point`,
	"id,name,price\n1,a\n":                                                       "!2 cells",
	"id,name\n1,caf\xe9\n":                                                       `!"name"|UTF-8`,
	"id,name\n1,\"open\n2,b\n":                                                   "!line 2|quote",
	"id,ID\n1,2\n":                                                               "!twice",
	",id\n0,1\n":                                                                 "!no name",
	"name\na\n":                                                                  `!"id" is missing`,
	"id,l\n1,[1\n":                                                               "!as JSON",
}

func TestCSV(t *testing.T) {
	for input, want := range csvCases {
		for _, ignore := range []bool{false, true} {
			got, err := decodeAll(nested, Options{Format: CSV, IgnoreUnknown: ignore}, input)
			if !ignore || want != "!no name" {
				wantResult(t, input, got, err, want)
			}
		}
	}
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("id;name;price\n1;é, a;1.5\n2;;\n")
	for input, want := range map[string]string{wide: cleanRows, "id;price\n1;1,5\n": "!decimal point", "id\n1.000\n": "!thousands"} {
		got, err := decodeAll(nested, Options{Format: CSV, Delimiter: ';'}, input)
		wantResult(t, input, got, err, want)
	}
}

func TestARowIsBounded(t *testing.T) {
	for format, start := range map[Format]string{CSV: "id,name\n1,\"", JSON: `{"name": "`} {
		if _, err := decodeAll(nested, Options{Format: format}, start+strings.Repeat("a", 2<<20)); !errors.Is(err, ErrTooLarge) {
			t.Errorf("%s: got %v", format, err)
		}
	}
}
