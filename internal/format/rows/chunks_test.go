package rows

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// textOf draws lines, most of them from good, so that a fault comes after some chunks.
func textOf(r *rapid.T, good, odd []string, line func(a, b string) string) string {
	cell := rapid.Custom(func(r *rapid.T) string {
		if rapid.IntRange(0, 30).Draw(r, "odd") == 7 {
			return rapid.SampledFrom(odd).Draw(r, "cell")
		}
		return rapid.SampledFrom(good).Draw(r, "cell")
	})
	var text strings.Builder
	for range rapid.IntRange(1, 40).Draw(r, "lines") {
		text.WriteString(line(cell.Draw(r, "a"), cell.Draw(r, "b")) + rapid.SampledFrom([]string{"\n", "\n", "\r\n", "\n\n"}).Draw(r, "end"))
	}
	return text.String()
}

func sameInChunks(r *rapid.T, input string) {
	whole, wholeErr := infer(nil, input)
	chunked, chunkedErr := inferInChunks(nil, input, rapid.IntRange(10, 120).Draw(r, "chunk bytes"))
	if chunked != whole || fmt.Sprint(chunkedErr) != fmt.Sprint(wholeErr) {
		r.Fatalf("%q\ngot  %v, %v\nwant %v, %v", input, chunked, chunkedErr, whole, wholeErr)
	}
}

func TestChunksChangeNoResultOfCSV(t *testing.T) {
	odd := []string{"n/a", "\"x\n\"\"y\"\"\n\"", `a"b`, `"open`, "1,2,3", "2.5", "01/02/2026", `"1,5"`, "true", "\xff"}
	rapid.Check(t, func(r *rapid.T) {
		good := rapid.SampledFrom([][]string{{"1", "45000", ""}, {"13/02/2026", "01/02/2026"}, {`"1,5"`, `"1.000,5"`}, {"ann", "\"b\no\""}}).Draw(r, "good")
		sameInChunks(r, "a,b\n"+textOf(r, good, odd, func(a, b string) string { return a + "," + b }))
	})
}

func TestChunksChangeNoResultOfJSON(t *testing.T) {
	odd := []string{`"n/a"`, "{\"x\":\n{}}", "[{},\n{}]", `{"X": 1, "new": 2}`, "{}\n{}", "NaN", `"open`, "1}\n[", "2.5", `1, "a": 2`}
	rapid.Check(t, func(r *rapid.T) {
		good := rapid.SampledFrom([][]string{{"1", "null"}, {`{"x": 1}`, `{"y": [true]}`}, {`"2026-01-01"`}, {`"}\n{"`, `"b"`}}).Draw(r, "good")
		sameInChunks(r, textOf(r, good, odd, func(a, b string) string { return `{"a": ` + a + `, "b": ` + b + "}" }))
	})
}

func TestARefusedRowOfAChunkIsNamed(t *testing.T) {
	input := "id\n\n" + strings.Repeat("1\n", 100)
	rows := 0
	err := Decode(strings.NewReader(input), columnsOf(`[{"name": "id", "type": "long"}]`), Options{Format: CSV, MaxBytes: 1 << 20, ChunkBytes: 16},
		func([]byte) error {
			if rows++; rows == 50 {
				return &Problem{Reason: "no"}
			}
			return nil
		})
	wantResult(t, input, "", err, "!row 50 (line 52): no")
}

func TestWordsAfterNumbersAreNoOddValuesInChunks(t *testing.T) {
	var words strings.Builder
	for n := range 20_000 {
		fmt.Fprintf(&words, "word%d\n", n)
	}
	inference := NewInference(nil)
	text := "a\n" + strings.Repeat("1\n", 8000) + words.String()
	_, err := inference.Add("in", strings.NewReader(text), Options{Format: CSV, MaxBytes: 1 << 20, ChunkBytes: 50_000})
	if err != nil || inference.Notes() != nil {
		t.Fatalf("got %q and %v", inference.Notes(), err)
	}
}
