package schema_test

import (
	"flag"
	"fmt"
	"os"
	"reflect"
	"slices"
	"testing"

	"github.com/go-json-experiment/json"
	"pgregory.net/rapid"

	"github.com/weir/weir/internal/model/schema"
)

func drawType(r *rapid.T, depth int) schema.Type {
	kinds := []string{"long", "decimal(9,2)", "struct", "array", "map"}
	if depth == 0 {
		kinds = kinds[:2]
	}
	kind := rapid.SampledFrom(kinds).Draw(r, "kind")
	switch kind {
	case "struct":
		return schema.StructOf(drawColumns(r, "member", depth-1))
	case "array":
		return schema.ArrayOf(drawType(r, depth-1))
	case "map":
		return schema.MapOf(drawType(r, depth-1), drawType(r, depth-1))
	}
	return schema.Named(kind)
}

func drawColumns(r *rapid.T, prefix string, depth int) (columns schema.Schema) {
	for i := range rapid.IntRange(1, 3).Draw(r, "columns") {
		columns = append(columns, schema.Field{Name: fmt.Sprint(prefix, i), Type: drawType(r, depth)})
	}
	return columns
}

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // a flag on the command line still wins
	os.Exit(m.Run())
}

func TestASchemaSurvivesStorage(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		want := drawColumns(r, "c", 3).WithIDs(nil)
		stored, err := json.Marshal(want)
		if err != nil {
			r.Fatal(err)
		}
		var got schema.Schema
		if err := json.Unmarshal(stored, &got); err != nil {
			r.Fatal(err)
		}
		if !reflect.DeepEqual(got.WithIDs(want.IDs()), want) || want.Faults("schema") != nil {
			r.Fatalf("%s reads back as %v, with the faults %q", stored, got, want.Faults("schema"))
		}
	})
}

func TestIDsLastWhenColumnsAreAppended(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		columns := drawColumns(r, "old", 3)
		before := rapid.Permutation(columns.WithIDs(nil).IDs()).Draw(r, "ids")
		columns = append(columns, drawColumns(r, "new", 3)...)
		after := columns.WithIDs(before).IDs()
		distinct := slices.Compact(slices.Sorted(slices.Values(after)))
		if !slices.Equal(after[:len(before)], before) || len(distinct) != len(after) || distinct[0] < 1 {
			r.Fatalf("the ids %v became %v", before, after)
		}
		if slices.Max(columns.IDs()) != 0 {
			r.Fatal("numbering changed the schema that it was given")
		}
	})
}

func TestFieldsWithoutIDsAreNumberedInOrder(t *testing.T) {
	long := schema.Named("long")
	columns := schema.Schema{{Name: "a", Type: schema.MapOf(long, schema.ArrayOf(long))}, {Name: "b", Type: long}}
	var got []string
	for field := range columns.WithIDs(nil).All() {
		got = append(got, fmt.Sprint(field.Name, "=", field.ID))
	}
	if want := []string{"a=1", "key=2", "value=3", "element=4", "b=5"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAnIncompleteTypeIsNamed(t *testing.T) {
	for given, want := range map[string]string{
		`"array"`:                             "s[0].type.elementType is missing",
		`{"type": "map", "keyType": "long"}`:  "s[0].type.valueType is missing",
		`{"type": "struct", "fields": []}`:    "s[0].type.fields needs at least one column",
		`{"type": "array", "elementType": 7}`: "",
	} {
		var columns schema.Schema
		err := json.Unmarshal([]byte(`[{"name": "c", "type": `+given+`}]`), &columns)
		if (err != nil) != (want == "") || err == nil && !slices.Equal(columns.Faults("s"), []string{want}) {
			t.Errorf("%s: got %q and %v, want %q", given, columns.Faults("s"), err, want)
		}
	}
}
