package rows

import (
	"encoding/csv"
	"flag"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/schema"
)

// inferred is what weir put makes of an input.
type inferred struct{ types, rows, notes string }

func infer(known schema.Schema, input string) (inferred, error) {
	return inferInChunks(known, input, 0)
}

func inferInChunks(known schema.Schema, input string, chunkBytes int) (got inferred, err error) {
	options := Options{Format: CSV, ChunkBytes: chunkBytes, MaxBytes: 1 << 20, Advice: advice, JSONAsText: true}
	if input[0] == '{' {
		options.Format = JSON
	}
	inference := NewInference(known)
	if options.Locales, err = inference.Add("in", strings.NewReader(input), options); err != nil {
		return got, err
	}
	columns, err := inference.Schema()
	if err != nil {
		return got, err
	}
	var types []string
	for _, column := range columns {
		types = append(types, fmt.Sprint(column.Type))
	}
	got.types, got.notes = strings.Join(types, " "), strings.Join(inference.Notes(), " ")
	got.rows, err = decodeAll(columns, options, input)
	return got, err
}

func TestInferredTypes(t *testing.T) {
	for input, want := range map[string]string{
		"a,b,c,d,e\n1,1,007,true,\n-2,2.5,7,False,\n":                                            "long double string boolean string",
		"a,b,c\n2026-01-01,2026-01-01 10:00,2026-01-01T10:00Z\n,2026-01-02,2026-01-02\n":         "date timestamp_ntz timestamp",
		"a,b,c,d,e\n+49170,99999999999999999999,nan,nan,0.5\n1,1,nan,1,0.12345678901234567891\n": "string string string double string",
		"a\n01/02/2026\nlater\n": "string",
		"1,ann\n2,bo\n":          "!looks like values",
		"1,2\n3,4\n":             "!looks like values",
		`{"a": 1, "b": "007", "s": {"x": [1.5]}, "e": [], "n": null} {"A": 2, "s": {"y": "2026-01-01"}, "o": {}}`: `long string struct<"x": array<double>, "y": date> array<string> string map<string, string>`,
		`{"a": {"` + strings.Repeat("b", maxPathBytes) + `": 1}}`:                                                 "!more than 1024 bytes",
	} {
		got, err := infer(nil, input)
		wantResult(t, input, got.types, err, want)
	}
}

func TestInputIsReadOnlyWhereOneReadingIsLeft(t *testing.T) {
	for input, want := range map[string]string{
		"a;b\n1;2\n":                          "{a=1 b=2}",
		"a;b\nx, y;z\n":                       "{a=x, y b=z}",
		"a\nx;y\n":                            "{a=x;y}",
		"a,b;c\n1,2;3\n":                      "!delimiter=;",
		"a;b\tc\n1;2\t3\n":                    "!delimiter=;",
		"Report\na,b\n1,2\n":                  "{a=1 b=2}",
		"Report\n\na;b\nx;y\n":                "{a=x b=y}",
		"From:,today\na,b,c\n1,x,y\n":         "{a=1 b=x c=y}",
		"Name;Preis, netto\nA;1,5\nB;2,5\n":   "!delimiter=;",
		"Report, January\n\nname,n\nA,1\n":    "!may be a title",
		"name\nLima, Ana\nChen, Bo\n":         "!needs quotes",
		"a,b\n1,2\nx,y,z\n":                   "!row 2 (line 3)",
		"\"unit\nprice\",size (\")\n1,2\n3\n": "!row 2 (line 4)",

		"a\n\"1,5\"\n2\n":             "{a=1.5} {a=2}",
		"a\n\"1,250\"\n9.99\n":        "{a=1250} {a=9.99}",
		"a\n\"1,250,000\"\n":          "{a=1250000}",
		"a\n1.250\n":                  "{a=1.25}",
		"a;b\n1.250;1\n−9,99;2\n":     "{a=1250 b=1} {a=-9.99 b=2}",
		"a;b\n1\u00a0250,5;1,5E+03\n": "{a=1250.5 b=1500}",
		"a;b\n1.250;1\n9.99;2\n":      "{a=1.25 b=1} {a=9.99 b=2}",
		"a\n\"1,250\"\n2\n":           `!"1,250"|--type a=string`,
		"a;b\n1.250;1\n":              "!numbers in a local spelling",
		"a;b\n1,5;1\n2.5;2\n":         `!numbers in a local spelling|row 1 (line 2) of in has "1,5", but row 2 (line 3) of in has "2.5"`,
		"\x1f\x8b\x08\n":              "!compressed with gzip",
		"a\n01/02/2026\n13/02/2026\n": "{a=2026-02-01} {a=2026-02-13}",
		"a\n01/02/2026\n2/13/2026\n":  "{a=2026-01-02} {a=2026-02-13}",
		"a\n2026/01/02\n3 FEB 2026\n": "{a=2026-01-02} {a=2026-02-03}",
		"a\n01.01.2026\n":             "{a=2026-01-01}",
		"a\n1/15/2026 1:05 PM\n":      "{a=2026-01-15 13:05:00}",
		"a\n15.01.2026 9:05:01\n":     "{a=2026-01-15 09:05:01}",
		"a\n01/02/2026\n":             "!dates in a local spelling",
		"a\n13/01/2026\n01/13/2026\n": "!dates in a local spelling",
		"a\n13/01/26\n":               "!dates in a local spelling",

		`{"a": 1.50} {"a": "x"} {"a": {"b": [true]}} {"a": null}`: `{a=1.50} {a=x} {a={"b": [true]}} {}`,
		`{"a": [{"b": 1}, 2]}`: `{a=[{"b": 1} 2]}`,
	} {
		got, err := infer(nil, input)
		wantResult(t, input, got.rows, err, want)
	}
	known := columnsOf(`[{"name": "n", "type": "decimal(6,2)"}, {"name": "d", "type": "date"}, {"name": "s", "type": "string"}]`)
	for input, want := range map[string]string{
		"n;d;s\n1.250,5;15.01.2026;1,5\n": "{n=1250.50 d=2026-01-15 s=1,5}",
		"d\n01/02/2026\n":                 "!day and month",
	} {
		got, err := infer(known, input)
		wantResult(t, input, got.rows, err, want)
	}
}

func TestNotes(t *testing.T) {
	for input, want := range map[string]string{
		"a,b\n1,x\n2,y\nTotal,z\n":           `Column "a" is a string, since row 3 (line 4) of in has "Total" among numbers.`,
		"a\nn/a\nn/a\n2026-01-01\n":          `Column "a" is a string, since row 1 (line 2) of in has "n/a" among dates.`,
		"a\n12 kg\n3 kg\n":                   `Column "a" is a string, since its numbers or dates are written as text, such as "12 kg" in row 1 (line 2) of in.`,
		`{"s": {"a": 1}} {"s": {"a": true}}`: `Column "s.a" is a string, since row 2 of in has "true" among numbers.`,
		"a,b\n1.0,1\n2,2.5\n":                `Column "a" is a double, since its whole numbers are written as fractions.`,
		"a,b\n46037,46037\n46056,7\n":        `Column "a" is a long, but values such as "46037" in row 1 (line 2) of in may be a spreadsheet's dates: if so, save them as dates.`,
		"a\nred\nblue\n7\n":                  "",
		"a;b\n1,5;1\n":                       `Read values such as "1,5" in column "a" of in as 1.5.`,
		"Report\n\na,b\n1,2\n":               `Took line 3 of in for its header, and left out the title above it: "Report".`,
	} {
		got, err := infer(nil, input)
		wantResult(t, input, got.notes, err, want)
	}
}

func TestEveryWayOfSavingGivesTheSameRows(t *testing.T) {
	type way struct {
		title, lineEnd, decimalMark, dateLayout string
		delimiter                               rune
	}
	_ = flag.Set("rapid.seed", "1")
	rapid.Check(t, func(r *rapid.T) {
		names := rapid.SliceOfN(rapid.StringMatching(`x[a-cé ,;|"\t\n]{0,6}x`), 1, 5).Draw(r, "names")
		days := rapid.SliceOfN(rapid.IntRange(0, 400), len(names), len(names)).Draw(r, "days")
		days[0] = 0 // the 15th, which is no month
		save := func(w way) string {
			var text strings.Builder
			write := func(cells ...string) {
				var line strings.Builder
				writer := csv.NewWriter(&line)
				writer.Comma = w.delimiter
				_ = writer.WriteAll([][]string{cells})
				text.WriteString(strings.TrimSuffix(line.String(), "\n") + w.lineEnd)
			}
			text.WriteString(strings.NewReplacer("\n", w.lineEnd, "D", string(w.delimiter)).Replace(w.title))
			write("name", "sold", "amount")
			for i, name := range names {
				sold := time.Date(2026, 1, 15+days[i], 0, 0, 0, 0, time.UTC)
				write(name, sold.Format(w.dateLayout), strconv.Itoa(days[i])+w.decimalMark+"25")
			}
			return text.String()
		}
		saved := save(way{
			title:       rapid.SampledFrom([]string{"", "\ufeff", "sep=D\n", "Sales\n", "SalesDD\nDD\n", "# a\n# b\n"}).Draw(r, "title"),
			lineEnd:     rapid.SampledFrom([]string{"\n", "\r\n", "\r"}).Draw(r, "lineEnd"),
			decimalMark: rapid.SampledFrom([]string{".", ","}).Draw(r, "decimalMark"),
			dateLayout:  rapid.SampledFrom([]string{time.DateOnly, "2006/01/02", "02.01.2006", "1/2/2006", "2 Jan 2006"}).Draw(r, "dateLayout"),
			delimiter:   rapid.SampledFrom(commonDelimiters).Draw(r, "delimiter"),
		})
		want, _ := infer(nil, save(way{lineEnd: "\n", decimalMark: ".", dateLayout: time.DateOnly, delimiter: ','}))
		got, err := infer(nil, saved)
		if err != nil || got.types != "string date double" || got.rows != want.rows {
			r.Fatalf("%q: got %+v, %v; want %+v", saved, got, err, want)
		}
	})
}

func TestCellsAreBounded(t *testing.T) {
	commas := strings.Repeat(",", maxCells)
	for _, input := range []string{"id" + commas + "\n", "id\n1" + commas + "\n", strings.Repeat("a", maxHeadBytes) + "\n"} {
		if _, err := decodeAll(nested, Options{Format: CSV}, input); !fault.Is(err, fault.TooLarge) {
			t.Errorf("%.20q: got %v", input, err)
		}
	}
	for input, want := range map[string]string{
		"id\n1" + commas[1:] + "\n":                "{id=1}",
		"id,name\n1,\"" + commas + "\"\n":          "{id=1 name=" + commas + "}",
		"id\n" + strings.Repeat("0", 5000) + "1\n": "!more than 4096 bytes",
	} {
		got, err := decodeAll(nested, Options{Format: CSV}, input)
		wantResult(t, input[:20], got, err, want)
	}
}

func TestTheCellThatBreaksALocalSpellingIsNamed(t *testing.T) {
	known := columnsOf(`[{"name": "a", "type": "double"}, {"name": "b", "type": "long"}]`)
	for input, want := range map[string]string{
		"a;b\n1,5;1\n2,5;2\nn/a;3\n": `!row 3 (line 4) of in has "n/a"`,
		"a;b\nn/a;1\n2,5;2\n":        `!row 1 (line 2) of in has "n/a" among values such as "2,5"`,
	} {
		got, err := infer(known, input)
		wantResult(t, input, got.rows, err, want)
	}
}
