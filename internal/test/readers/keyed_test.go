package readers

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/weir/weir/internal/test/deltatest"
	"github.com/weir/weir/internal/test/icebergtest"
	"github.com/weir/weir/internal/test/weirtest"
)

const readKeyedDelta = `
def read_keyed(url, engine):
    try:
        table = open_table(url)
        if engine == "query-builder":
            import deltalake, pyarrow
            rows = pyarrow.table(deltalake.QueryBuilder().register("t", table).execute("SELECT * FROM t").read_all())
        else:
            rows = scan(table, engine)
    except Exception:
        return None
    return {row["id"]: row["n"] for row in rows.to_pylist()} | {-1: len(rows)}
`

const readKeyedIceberg = `
def read_keyed(url, engine):
    import polars
    table = connect(url).load_table("default.t")
    rows = polars.scan_iceberg(table).collect().to_arrow() if engine == "polars" else table.scan().to_arrow()
    return {row["id"]: row["n"] for row in rows.to_pylist()} | {-1: len(rows)}
`

func TestPyIcebergAndPolarsAgreeWithAMapOfAKeyedTable(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	l.Create("t", `{"schema": [{"name": "id", "type": "long"}, {"name": "part", "type": "long"}, {"name": "n", "type": "long"}], "key": ["id"],
		"partitionBy": ["part"], "compaction": {"minFiles": 4, "ratio": 2}}`)
	stop := l.Compactor()
	iceberg, dice, rows := icebergtest.NewPyIceberg(l.env, l.URL, readKeyedIceberg), rand.New(rand.NewPCG(1, 0)), map[int]int{}
	check := func() {
		t.Helper()
		want := maps.Clone(rows)
		want[-1] = len(rows) // so that a key which is there twice shows
		for _, engine := range []string{"pyiceberg", "polars"} {
			var got map[int]int
			weirtest.Must(t, json.Unmarshal([]byte(iceberg.Run("read_keyed", engine)), &got))
			weirtest.Equal(t, engine+" as Iceberg", got, want)
		}
		deltatest.Await(l.env, "t")
		for engine, reads := range map[deltatest.Engine]bool{deltatest.Polars: true, "query-builder": true, deltatest.DeltaRS: false, deltatest.PolarsArrow: false} {
			got := deltatest.Call[map[int]int](l.env, readKeyedDelta, "read_keyed", deltatest.URL(l.env, "t"), string(engine))
			if reads || got != nil {
				weirtest.Equal(t, string(engine)+" as Delta", got, want)
			}
		}
	}
	var version int64
	var then map[int]int
	for n := range 40 {
		body := ""
		for range 20 {
			id := dice.IntN(200)
			if dice.IntN(4) == 0 {
				delete(rows, id)
				body += fmt.Sprintf(`{"id": %d, "_op": "delete"}`, id)
			} else {
				rows[id] = n
				body += fmt.Sprintf(`{"id": %d, "part": %d, "n": %d}`, id, dice.IntN(3), n)
			}
		}
		receipt := l.Append("t", "", body)
		l.List("t")
		if n%10 == 9 {
			check()
		}
		if n == 33 {
			version, then = receipt.Version, maps.Clone(rows)
		}
	}
	l.Do("POST /tables/t/restore", fmt.Sprintf(`{"version": %d}`, version)).Want(200)
	rows = then
	check()
	stop()
	l.trim("t")
	check()
}
