package parquet

import (
	"slices"
	"strings"
	"testing"
)

func TestUnionAppendsAndWidens(t *testing.T) {
	const old = `[{"name":"n","type":"integer"},{"name":"s","type":{"type":"struct","fields":[{"name":"x","type":"date"}]}}]`
	a := parseSchema(t, old)
	b := parseSchema(t, `[{"name":"new","type":"string"},{"name":"n","type":"long"},
		{"name":"s","type":{"type":"struct","fields":[{"name":"y","type":"float"}]}}]`)
	want := parseSchema(t, `[{"name":"n","type":"long"},
		{"name":"s","type":{"type":"struct","fields":[{"name":"x","type":"date"},{"name":"y","type":"float"}]}},
		{"name":"new","type":"string"}]`)
	got, err := Union(a, b)
	must(t, err)
	if !slices.EqualFunc(got, want, sameColumn) || !slices.EqualFunc(a, parseSchema(t, old), sameColumn) {
		t.Errorf("got %v from %v, want %v and no change to the arguments", got, a, want)
	}
	wantNamed(t, Fits(a, got, nil), "n")
	must(t, Fits(b, got, nil))
}

func wantNamed(t *testing.T, err error, columns ...string) {
	t.Helper()
	for _, column := range columns {
		if err == nil || !strings.Contains(err.Error(), `"`+column+`"`) {
			t.Errorf("got %v, want an error that names %q", err, column)
		}
	}
}

func TestConflictsAreNamed(t *testing.T) {
	a := parseSchema(t, `[{"name":"at","type":"timestamp"},{"name":"id","type":"long"},{"name":"n","type":"integer"},
		{"name":"l","type":{"type":"array","elementType":"decimal(9,2)"}}]`)
	b := parseSchema(t, `[{"name":"at","type":"timestamp_ntz"},{"name":"ID","type":"long"},{"name":"n","type":"long"},
		{"name":"l","type":{"type":"array","elementType":"double"}}]`)
	_, err := Union(a, b)
	wantNamed(t, err, "at", "ID", "l.element")
	wantNamed(t, Fits(b, a, nil), "at", "ID", "n", "l.element")
}
