package engines

import (
	"slices"
	"strings"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/test/weirtest"
)

// shapes changes a table with each form of ALTER TABLE, and reads it in both formats after each step.
func (s spark) shapes() {
	const name, table = "shop.shapes", "weir.shop.shapes"
	s.want("CREATE TABLE "+table+" (id bigint NOT NULL, n int, note string, s struct<x: int, y: string>, day date) USING iceberg PARTITIONED BY (day)", "")
	location := s.env.Table(name).Location.String()
	duck := s.engine("duckdb")
	duck(s.snippet("DuckDB"))
	duck(s.snippet("DuckDB on Delta"))
	change := func(clauses ...string) {
		s.t.Helper()
		for _, clause := range clauses {
			s.want("ALTER TABLE "+table+" "+clause, "")
		}
	}
	// DuckDB 1.5 reads Delta by those, and not by ids.
	hasPhysicalNames := true
	want := func(columns, rest, rows string) {
		s.t.Helper()
		s.AwaitPublished(name)
		s.want("REFRESH TABLE "+table, "")
		query := func(from string) string { return "SELECT " + columns + " FROM " + from + " " + rest + " ORDER BY id" }
		s.want(query(table), rows)
		s.want(query("delta.`"+location+"`"), rows)
		weirtest.Equal(s.t, "DuckDB's rows", duck(query(table)), rows)
		if hasPhysicalNames {
			weirtest.Equal(s.t, "DuckDB's rows in Delta", duck(query("delta_scan('"+location+"')")), rows)
		}
	}
	s.want("INSERT INTO "+table+" VALUES (1, 10, 'a', named_struct('x', 1, 'y', 'p'), DATE '2026-01-01')", "")
	s.Append(name, "", `{"id": 2, "n": 20, "note": "b", "s": {"x": 2, "y": "q"}, "day": "2026-01-02"}`)

	// The default keeps a table from needing what DuckDB's Delta extension misreads.
	weirtest.WantWords(s.t, s.call("sql", "ALTER TABLE "+table+" RENAME COLUMN note TO text"), "weir.delta.features")
	change("SET TBLPROPERTIES ('weir.delta.features' = 'auto')")
	change("RENAME COLUMN note TO text", "RENAME COLUMN s.x TO z", "RENAME COLUMN day TO seen")
	want("id, text, s.z, seen", "", "1,a,1,2026-01-01 2,b,2,2026-01-02")
	change("DROP COLUMN text", "DROP COLUMN s.y", "ADD COLUMN text string", "ADD COLUMN s.y string")
	change("ALTER COLUMN n TYPE bigint", "ALTER COLUMN id DROP NOT NULL", "ALTER COLUMN text FIRST", "ALTER COLUMN n COMMENT 'a count'")
	s.Append(name, "", `{"id": 3, "n": 5000000000, "text": "c", "s": {"z": 3, "y": "r"}, "seen": "2026-01-02"}`)
	want("id, n, text, s.y", "", "1,10,None,None 2,20,None,None 3,5000000000,c,r")

	change("ADD PARTITION FIELD bucket(2, id)", "REPLACE PARTITION FIELD bucket(2, id) WITH bucket(4, id)", "DROP PARTITION FIELD day")
	change("WRITE ORDERED BY n DESC")
	s.want("INSERT INTO "+table+" (id, n, seen) VALUES (4, 40, DATE '2026-01-02')", "")
	hasPhysicalNames = false
	want("id, seen", "WHERE seen = DATE '2026-01-02'", "2,2026-01-02 3,2026-01-02 4,2026-01-02")

	s.Do("POST /tables/"+name+"/compactions", `{"rewrite": true}`).Want(202)
	weirtest.Eventually(s.t, "all files have the new spec", func() bool {
		return !slices.ContainsFunc(s.List(name), func(f api.File) bool { return strings.Contains(weirtest.JSON(f.Partition), `"day":`) })
	})
	hasPhysicalNames = true
	want("id, n, text, s.z, seen", "WHERE n > 10", "2,20,None,2,2026-01-02 3,5000000000,c,3,2026-01-02 4,40,None,None,2026-01-02")
}

// basicShapes makes the changes that the defaults allow, after which DuckDB must still read the table as Delta.
func (s spark) basicShapes() {
	const name, table = "shop.basic", "weir.shop.basic"
	s.want("CREATE TABLE "+table+" (id bigint NOT NULL, note string, day date) USING iceberg PARTITIONED BY (day)", "")
	s.want("INSERT INTO "+table+" VALUES (1, 'a', DATE '2026-01-01')", "")
	s.Append(name, "", `{"id": 2, "note": "b", "day": "2026-01-02"}`)
	s.AwaitPublished(name)
	s.want("REFRESH TABLE "+table, "")
	for _, clause := range []string{"DROP COLUMN note", "ADD COLUMN n int", "ALTER COLUMN id DROP NOT NULL", "REPLACE PARTITION FIELD day WITH months(day)"} {
		s.want("ALTER TABLE "+table+" "+clause, "")
	}
	s.Append(name, "", `{"id": 3, "n": 30, "day": "2026-01-02"}`)
	s.AwaitPublished(name)
	location, duck := s.env.Table(name).Location.String(), s.engine("duckdb")
	duck(s.snippet("DuckDB on Delta"))
	const rest, rows = " WHERE day = DATE '2026-01-02' ORDER BY id", "2,2026-01-02,None 3,2026-01-02,30"
	s.want("SELECT * FROM delta.`"+location+"`"+rest, rows)
	weirtest.Equal(s.t, "DuckDB's rows", duck("SELECT * FROM delta_scan('"+location+"')"+rest), rows)
}
