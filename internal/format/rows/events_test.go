package rows

import (
	"bytes"
	"slices"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/schema"
)

func FuzzEvents(f *testing.F) {
	var columns schema.Schema
	if err := json.Unmarshal([]byte(`[{"name": "id", "type": "long"}, {"name": "at", "type": "timestamp"}, {"name": "_rescued", "type": "string"},
		{"name": "s", "type": {"type": "struct", "fields": [{"name": "x", "type": "long"}]}},
		{"name": "l", "type": {"type": "array", "elementType": "integer", "containsNull": true}}]`), &columns); err != nil {
		f.Fatal(err)
	}
	for _, seed := range []string{
		`{"id": 1, "at": 1767225600000, "s": {"x": "a", "y": {"z": [1, "2"]}}, "l": [1, {}]}`, `[{"id": "x", "id": 2}, 3, null]`,
		"{\"id\": 1, \"a\n{\"ID\": 2}\n[INFO] \xff started", `{"_rescued": 1, "": [[]]}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		kept := 0
		events, err := DecodeEvents(text, columns, Options{MaxBytes: 64 << 20}, 20, func([]byte) error {
			kept++
			return nil
		})
		if err != nil {
			t.Fatalf("refused: %v", err)
		}
		if kept+len(events.Letters) == 0 && len(bytes.Trim(text, whiteSpace+"[],\ufeff")) > 0 {
			t.Fatal("nothing was kept")
		}
	})
}

func TestABadElementOfAnArraySpoilsNoOther(t *testing.T) {
	columns := schema.Schema{{Name: "a", Type: schema.Named("double")}, {Name: "_rescued", Type: schema.Named("string")}}
	for _, text := range []string{
		`[{"a": 1}, {"a": NaN, "b": {"c": "}\""}}, {"a": 3}]`,
		"[\n {\n  \"a\": 1\n },\n {\n  \"a\": Infinity\n },\n {\n  \"a\": 3\n }\n]",
		"[{\"a\": 1},\n{\"a\": 2, \"cut\n{\"a\": 3}]",
	} {
		var firstColumns []int
		_, err := DecodeEvents([]byte(text), columns, Options{MaxBytes: 1 << 20}, 0, func(row []byte) error {
			firstColumns = append(firstColumns, new(packed.Reader(row)).Member())
			return nil
		})
		if err != nil || !slices.Equal(firstColumns, []int{0, 1, 0}) {
			t.Errorf("%s gave rows that start with the columns %v, and %v", text, firstColumns, err)
		}
	}
}
