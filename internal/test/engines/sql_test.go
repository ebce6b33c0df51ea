package engines

import (
	_ "embed"
	"fmt"
	"testing"

	"github.com/weir/weir/internal/test/pyproc"
	"github.com/weir/weir/internal/test/weirtest"
)

//go:embed testdata/sql.py
var sqlProgram string

// engine returns a function that runs statements in DuckDB or ClickHouse.
func (l lake) engine(name string) func(statements string) string {
	process, folder := &pyproc.Process{ToolSet: "sql", Program: sqlProgram}, l.env.T.TempDir()
	l.env.T.Cleanup(process.Close)
	return func(statements string) string {
		l.env.T.Helper()
		return pyproc.Call[string](l.env, process, "", name, folder, statements)
	}
}

// fillEvents makes a partitioned table of ten rows, some of them compacted, and calls check after each.
func (l lake) fillEvents(check func(rows int)) {
	l.Create("events", `{"schema": [{"name": "id", "type": "long"}, {"name": "note", "type": "string"}, {"name": "day", "type": "date"}], "partitionBy": ["day"]}`)
	l.Patch("events", eager)
	for id := range 10 {
		l.Append("events", "", fmt.Sprintf(`{"id": %d, "note": "n%[1]d", "day": "2026-01-0%d"}`, id, 1+id%2))
		check(id + 1)
	}
	weirtest.Eventually(l.env.T, "files are merged", func() bool { return len(l.Jobs("events", "finished")) > 0 })
	check(10)
}

func TestDuckDB(t *testing.T) {
	l := newLake(t)
	run := l.engine("duckdb")
	want := func(statement, rows string) {
		t.Helper()
		weirtest.Equal(t, statement, run(statement), rows)
	}
	want(l.snippet("DuckDB"), "")
	l.fillEvents(func(rows int) { want("SELECT count(*) FROM weir.default.events", fmt.Sprint(rows)) })
	want("SELECT id, note FROM weir.default.events WHERE day = '2026-01-02' AND id > 6 ORDER BY id", "7,n7 9,n9")
	want("INSERT INTO weir.default.events VALUES (10, 'duck', '2026-01-03')", "1")
	weirtest.Equal(t, "rows", l.IDs("events"), span(0, 11))

	want("CREATE SCHEMA weir.Shop", "")
	want("CREATE TABLE weir.Shop.Orders (id BIGINT, price DECIMAL(9, 2), seen TIMESTAMPTZ, tags VARCHAR[])", "")
	want("INSERT INTO weir.shop.orders VALUES (1, 2.50, now(), ['a']), (2, NULL, NULL, NULL)", "2")
	want("CREATE TABLE weir.shop.copy AS SELECT id, price FROM weir.shop.orders", "2")
	want("SELECT id, price FROM weir.shop.copy ORDER BY id", "1,2.50 2,None")
	want("INSERT INTO weir.shop.orders (id) VALUES (3), (4), (5)", "3")
	want("DELETE FROM weir.shop.orders WHERE id IN (1, 3)", "2")
	want("UPDATE weir.shop.orders SET id = 6 WHERE id = 4", "1")
	want("SELECT id FROM weir.shop.orders ORDER BY id", "2 5 6")
	l.wantNoOrphans("shop.orders")
	weirtest.Equal(t, "the rows that stay", l.IDs("shop.orders"), []int64{2, 5, 6})

	l.AwaitPublished("events")
	weirtest.Equal(t, "rows in Delta", l.engine("duckdb")(l.snippet("DuckDB on Delta")), "11")
}

func TestClickHouse(t *testing.T) {
	l := newLake(t)
	run := l.engine("clickhouse")
	l.fillEvents(func(rows int) {
		statement := "SELECT count() FROM weir.`default.events`"
		if rows == 1 {
			statement = l.snippet("ClickHouse")
		}
		weirtest.Equal(t, "rows", run(statement), fmt.Sprint(rows))
	})
	weirtest.Equal(t, "filtered rows", run("SELECT id, note FROM weir.`default.events` WHERE day = '2026-01-02' AND id > 6 ORDER BY id"), `7,"n7" 9,"n9"`)

	l.engine("clickhouse_without_a_path")(l.snippet("ClickHouse"))
	weirtest.Equal(t, "rows after a session has ended", l.Table("events").Rows, 10)
}
