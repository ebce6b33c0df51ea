package parquet_test

import (
	"slices"
	"testing"

	"github.com/weir/weir/internal/format/parquet"
	"github.com/weir/weir/internal/test/parquettest"
)

func TestUnionAppendsAndWidens(t *testing.T) {
	const old = `[{"name":"n","type":"integer"},{"name":"s","type":{"type":"struct","fields":[{"name":"x","type":"date"}]}}]`
	a := parquettest.ParseSchema(t, old)
	b := parquettest.ParseSchema(t, `[{"name":"new","type":"string"},{"name":"n","type":"long"},
		{"name":"s","type":{"type":"struct","fields":[{"name":"y","type":"float"}]}}]`)
	want := parquettest.ParseSchema(t, `[{"name":"n","type":"long"},
		{"name":"s","type":{"type":"struct","fields":[{"name":"x","type":"date"},{"name":"y","type":"float"}]}},
		{"name":"new","type":"string"}]`)
	got, err := parquet.Union(a, b)
	parquettest.Must(t, err)
	if !slices.EqualFunc(got, want, parquettest.SameColumn) || !slices.EqualFunc(a, parquettest.ParseSchema(t, old), parquettest.SameColumn) {
		t.Errorf("got %v from %v, want %v and no change to the arguments", got, a, want)
	}
	parquettest.WantNamed(t, parquet.Fits(a, got, nil), "n")
	parquettest.Must(t, parquet.Fits(b, got, nil))
}

func TestConflictsAreNamed(t *testing.T) {
	a := parquettest.ParseSchema(t, `[{"name":"at","type":"timestamp"},{"name":"id","type":"long"},{"name":"n","type":"integer"},
		{"name":"l","type":{"type":"array","elementType":"decimal(9,2)"}}]`)
	b := parquettest.ParseSchema(t, `[{"name":"at","type":"timestamp_ntz"},{"name":"ID","type":"long"},{"name":"n","type":"long"},
		{"name":"l","type":{"type":"array","elementType":"double"}}]`)
	_, err := parquet.Union(a, b)
	parquettest.WantNamed(t, err, "at", "ID", "l.element")
	parquettest.WantNamed(t, parquet.Fits(b, a, nil), "at", "ID", "n", "l.element")
}
