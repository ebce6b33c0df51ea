package readers

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weir/weir/internal/test/deltatest"
	"github.com/weir/weir/internal/test/trinotest"
	"github.com/weir/weir/internal/test/weirtest"
)

// typed gives each primitive type's two values as Trino spells them, the lower first. files.py has the same.
var typed = []struct{ column, low, high string }{
	{"boolean", "false", "true"},
	{"byte", "TINYINT '-128'", "TINYINT '127'"},
	{"short", "SMALLINT '-300'", "SMALLINT '300'"},
	{"integer", "-70000", "70000"},
	{"long", "-9007199254740993", "9007199254740993"},
	{"float", "REAL '-0.1'", "REAL '1.1'"},
	{"double", "-0.1E0", "1E300"},
	{"decimal", "1.05", "999.99"},
	{"wide_decimal", "0.000000001", "12345678901234567890.123456789"},
	{"string", "'a b'", "'é/%'"},
	{"date", "DATE '1969-12-31'", "DATE '2024-02-29'"},
	{"timestamp", "TIMESTAMP '1969-12-31 23:59:59.999 UTC'", "TIMESTAMP '2024-02-29 12:00:01 UTC'"},
	{"timestamp_ntz", "TIMESTAMP '1969-12-31 23:59:59.999001'", "TIMESTAMP '2024-02-29 12:00:01.000000'"},
	{"binary", "X'00'", "X'ff'"},
}

func TestTrino(t *testing.T) {
	t.Parallel()
	catalog := newLake(t)
	trino := trinotest.Start(catalog.env, catalog.URL)
	trinoWritesThroughTheCatalog(catalog, trino)
	trinoAgreesOnAppends(catalog, trino)
	trinoReadsChangedTablesOrFails(catalog, trino)
	for name, test := range map[string]func(*lake, *trinotest.Server){
		"flights": trinoReadsFlights, "column types": trinoReadsColumnTypes, "partition types": trinoReadsPartitionTypes, "quirks": trinoReadsQuirks,
		"rows": trinoReadsRows,
	} {
		t.Run(name, func(t *testing.T) { test(newLake(t), trino) })
	}
}

func trinoReadsFlights(l *lake, trino *trinotest.Server) {
	l.put("t", weirtest.Data(l.t, "flights"))
	deltatest.Await(l.env, "t")
	name := trino.Register(l.env, "t")
	check := func() {
		l.t.Helper()
		weirtest.Equal(l.t, "totals", trino.Query(l.t, strings.ReplaceAll(`
			SELECT 1, count(*), sum(delay), sum(distance), count(DISTINCT origin) FROM @ UNION ALL
			SELECT 2, count(*), sum(delay), sum(distance), count(DISTINCT origin) FROM @ WHERE day = DATE '2001-01-02' UNION ALL
			SELECT 3, count(*), sum(delay), sum(distance), count(DISTINCT origin) FROM @ WHERE date >= TIMESTAMP '2001-01-03 00:00:00'
			ORDER BY 1`, "@", name)),
			"[[1,48626,737342,35813520,223],[2,16850,251787,12271885,222],[3,16948,246361,12362665,222]]")
	}
	check()
	stop := l.Compactor()
	weirtest.Eventually(l.t, "the table is compacted", func() bool {
		check()
		l.Do("POST /tables/t/compactions", "{}").Want(202)
		return l.Table("t").Files == 3
	})
	stop()
	deltatest.Await(l.env, "t")
	check()
	l.trim("t")
	check()
	name = trino.Register(l.env, "t")
	check()
}

// wantFilters wants the ids 1, 2 and 3, twice each, for a column's low value, its high one and null.
func wantFilters(l *lake, trino *trinotest.Server, name, column, low, high string) {
	l.t.Helper()
	var parts []string
	for i, filter := range []string{" = " + low, " > " + low, " <= " + high, " IS NULL"} {
		parts = append(parts, fmt.Sprintf(`SELECT %d, count(*), sum(id) FROM %s WHERE "%s"%s`, i, name, column, filter))
	}
	got, err := trino.TryQuery(l.t.Context(), strings.Join(parts, " UNION ALL ")+" ORDER BY 1")
	if got != "[[0,2,2],[1,2,4],[2,4,6],[3,2,6]]" {
		l.t.Errorf("%s: got %s, %v", column, got, err)
	}
}

func trinoReadsColumnTypes(l *lake, trino *trinotest.Server) {
	l.put("t", l.write("write_types"))
	deltatest.Await(l.env, "t")
	check := func() {
		l.t.Helper()
		name := trino.Register(l.env, "t")
		for _, c := range typed {
			wantFilters(l, trino, name, c.column, c.low, c.high)
		}
		weirtest.Equal(l.t, "nested values", trino.Query(l.t, `SELECT count(*), sum(id) FROM `+name+` WHERE s.x = 2 AND l = ARRAY['b'] AND m['k'] = 2`), "[[2,4]]")
	}
	check()
	l.compact("t", 1)
	check()
	l.trim("t")
	check()
}

// One table has a partition column of each type but binary, which none may have.
func trinoReadsPartitionTypes(l *lake, trino *trinotest.Server) {
	keys := typed[:len(typed)-1]
	folder := l.write("write_types", "partitioned")
	l.put("zoned", folder)
	zoned := l.Table("zoned")
	l.Create("t", fmt.Sprintf(`{"delta": {"partitionTimestamps": "plain"}, "schema": %s, "partitionBy": %s}`,
		weirtest.JSON(zoned.Schema), weirtest.JSON(zoned.PartitionBy)))
	l.put("t", folder)
	deltatest.Await(l.env, "t")
	check := func() {
		l.t.Helper()
		name := trino.Register(l.env, "t")
		for _, c := range keys {
			wantFilters(l, trino, name, c.column, c.low, c.high)
		}
	}
	check()
	l.compact("t", 3)
	check()
	l.trim("t")
	check()
}

func trinoReadsQuirks(l *lake, trino *trinotest.Server) {
	l.put("t", l.write("write_quirks"))
	deltatest.Await(l.env, "t")
	name := trino.Register(l.env, "t")
	const query = `SELECT count(*), sum(split), sum(brotli), sum(lz4), count(enum), sum(series), max(prefixed), max(lengths), count(instant) FROM `
	const want = `[[15,1.5,1,1,1,1,"a","a",1]]`
	for range 2 {
		weirtest.Equal(l.t, "values", trino.Query(l.t, query+name), want)
		weirtest.Equal(l.t, "a filter", trino.Query(l.t, `SELECT count(*) FROM `+name+` WHERE narrow > 1`), "[[2]]")
		l.compact("t", 1)
	}
}
