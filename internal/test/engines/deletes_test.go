package engines

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/test/icebergtest"
	"github.com/weir/weir/internal/test/weirtest"
)

// readers gives a function that holds Spark's and DuckDB's answers to a query, in both formats, against the wanted rows.
func (s spark) readers(name string) func(query, rows string) {
	duck, location := s.engine("duckdb"), s.env.Table(name).Location.String()
	duck(s.snippet("DuckDB"))
	duck(s.snippet("DuckDB on Delta"))
	return func(query, rows string) {
		s.t.Helper()
		s.AwaitPublished(name)
		s.want("REFRESH TABLE weir."+name, "")
		s.want(fmt.Sprintf(query, "weir."+name), rows)
		s.want(fmt.Sprintf(query, "delta.`"+location+"`"), rows)
		weirtest.Equal(s.t, "DuckDB's rows", duck(fmt.Sprintf(query, "weir."+name)), rows)
		weirtest.Equal(s.t, "DuckDB's rows in Delta", duck(fmt.Sprintf(query, "delta_scan('"+location+"')")), rows)
	}
}

func (s spark) mergeOnRead() {
	const name, table, all = "shop.mor", "weir.shop.mor", "SELECT id, note FROM %s ORDER BY id"
	s.want("CREATE TABLE "+table+" (id bigint, note string) USING iceberg PARTITIONED BY (bucket(2, id)) TBLPROPERTIES "+
		"('write.delete.mode' = 'merge-on-read', 'write.update.mode' = 'merge-on-read', 'write.merge.mode' = 'merge-on-read')", "")
	s.want("INSERT INTO "+table+" SELECT /*+ COALESCE(1) */ id, 'a' FROM range(8)", "")
	first, want := s.Table(name).Version, s.readers(name)
	s.want("DELETE FROM "+table+" WHERE id IN (0, 3)", "")
	s.want("UPDATE "+table+" SET note = 'b' WHERE id IN (1, 4)", "")
	s.want("MERGE INTO "+table+" t USING (SELECT id FROM range(6, 9)) s ON t.id = s.id WHEN MATCHED AND s.id = 6 THEN DELETE "+
		"WHEN MATCHED THEN UPDATE SET note = 'c' WHEN NOT MATCHED THEN INSERT (id, note) VALUES (s.id, 'd')", "")
	const changed = "1,b 2,a 4,b 5,a 7,c 8,d"
	want(all, changed)
	s.want("SELECT operation FROM "+table+".snapshots ORDER BY committed_at", "append delete overwrite overwrite")

	s.Do("POST /tables/"+name+"/revert", fmt.Sprintf(`{"fromVersion": %d}`, s.Table(name).Version)).Want(200)
	want(all, "1,b 2,a 4,b 5,a 6,a 7,a")
	s.call("sql", "CALL weir.system.rewrite_data_files(table => '"+name+"', options => map('rewrite-all', 'true'))")
	s.want("SELECT count(*) FROM "+table+".delete_files", "0")
	want(all, "1,b 2,a 4,b 5,a 6,a 7,a")
	s.Do("POST /tables/"+name+"/restore", fmt.Sprintf(`{"version": %d}`, first+1)).Want(200)
	want(all, "1,a 2,a 4,a 5,a 6,a 7,a")
}

// keyed holds the engines to a map, while rows are sent and compacted.
func (s spark) keyed() {
	const name, table = "shop.keyed", "weir.shop.keyed"
	s.want("CREATE TABLE "+table+" (id bigint, part int, n int) USING iceberg PARTITIONED BY (part) TBLPROPERTIES ('weir.key' = 'id')", "")
	s.Patch(name, eager)
	dice, rows, want := rand.New(rand.NewPCG(1, 0)), map[int][2]int{}, s.readers(name)
	check := func() {
		s.t.Helper()
		var lines []string
		for _, id := range slices.Sorted(maps.Keys(rows)) {
			lines = append(lines, fmt.Sprintf("%d,%d,%d", id, rows[id][0], rows[id][1]))
		}
		want("SELECT id, part, n FROM %s ORDER BY id", strings.Join(lines, " "))
	}
	for n := range 30 {
		body := ""
		for range 10 {
			id, op := dice.IntN(60), "upsert"
			rows[id] = [2]int{dice.IntN(3), n}
			if dice.IntN(4) == 0 {
				op = "delete"
			}
			body += fmt.Sprintf(`{"id": %d, "part": %d, "n": %d, "_op": %q}`, id, rows[id][0], n, op)
			if op == "delete" {
				delete(rows, id)
			}
		}
		s.Append(name, "", body)
		s.AwaitPublished(name)
		if n%15 == 14 {
			check()
		}
	}
	s.want("INSERT INTO "+table+" SELECT id, 5, 99 FROM range(10)", "")
	for id := range 10 {
		rows[id] = [2]int{5, 99}
	}
	check()
	click := s.engine("clickhouse")
	click(strings.ReplaceAll(s.snippet("ClickHouse"), "default.events", name))
	weirtest.Equal(s.t, "ClickHouse's rows", click("SELECT count(), uniqExact(id) FROM weir.`"+name+"`"), fmt.Sprintf("%d,%[1]d", len(rows)))
}

func TestPositionDeletesThroughCompactionAndReverts(t *testing.T) {
	l := newLake(t)
	l.Create("t", `{"schema": [{"name": "id", "type": "long"}]}`)
	duck := l.engine("duckdb")
	duck(l.snippet("DuckDB"))
	add := func(rows string) {
		l.Append("t", "", rows)
		l.AwaitPublished("t")
	}
	revert := func(version int64) weirtest.Reply {
		return l.Do("POST /tables/t/revert", fmt.Sprintf(`{"fromVersion": %d, "toVersion": %[1]d}`, version))
	}
	add(`{"id": 1} {"id": 2}`)
	add(`{"id": 3} {"id": 4}`)
	duck("BEGIN; DELETE FROM weir.default.t WHERE id = 2")
	l.CompactTo("t", 1)
	duck("COMMIT")
	first := l.Table("t").Version
	weirtest.Equal(t, "after a delete that missed a compaction", l.IDs("t"), []int64{1, 3, 4})

	add(`{"id": 5}`)
	l.CompactTo("t", 1)
	duck("DELETE FROM weir.default.t WHERE id = 3")
	second := l.Table("t").Version
	revert(first).Want(409)
	weirtest.Equal(t, "after a refused revert", l.IDs("t"), []int64{1, 4, 5})

	add(`{"id": 6}`)
	l.CompactTo("t", 1)
	revert(second).Want(200)
	weirtest.Equal(t, "after the revert of a delete that was compacted", l.IDs("t"), []int64{1, 3, 4, 5, 6})
}

func TestFlinksUpsertSink(t *testing.T) {
	const name = "shop.latest"
	l, commits := newShakyLake(t)
	defer l.Compactor()()
	l.Do("POST /iceberg/v1/namespaces", `{"namespace": ["shop"]}`).Want(200)
	var want []string
	for key := range 100 {
		want = append(want, fmt.Sprintf(`{"k":%d,"id":%d}`, key, 2900+key))
	}
	slices.Sort(want)
	isDone := func() bool {
		time.Sleep(time.Second)
		return slices.Equal(l.Rows(name), want)
	}
	l.runFlink(commits, isDone,
		"CREATE TABLE weir.shop.latest (k BIGINT, id BIGINT, PRIMARY KEY (k) NOT ENFORCED) WITH ('write.upsert.enabled' = 'true')",
		"INSERT INTO weir.shop.latest SELECT MOD(id, 100), id FROM ids WHERE id < 3000")
	weirtest.Equal(t, "rows", l.Rows(name), want)
	weirtest.Equal(t, "those that PyIceberg reads", icebergtest.NewPyIceberg(l.env, l.url, readWithToken).Run("count", name), "100")
}

const readWithToken = `
def count(url, name):
    return len(connect(url, token="TOKEN").load_table(name).scan().to_arrow())
`
