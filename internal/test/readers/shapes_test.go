package readers

import (
	_ "embed"
	"fmt"
	"net/http"
	"testing"

	"github.com/weir/weir/internal/test/deltatest"
	"github.com/weir/weir/internal/test/icebergtest"
	"github.com/weir/weir/internal/test/trinotest"
	"github.com/weir/weir/internal/test/weirtest"
)

//go:embed testdata/shapes.py
var shapesScript string

func TestRandomChangesOfShapeKeepEveryValueInItsColumn(t *testing.T) {
	for seed := range 4 {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			l, name := newLake(t), fmt.Sprint("seed", seed)
			stop := l.Compactor()
			icebergtest.NewPyIceberg(l.env, l.URL, shapesScript).Alone().Run("random_changes", name, "40")
			stop()
			l.AwaitPublished(name)
			weirtest.Equal(t, "the last error", l.Table(name).LastError, "")
			weirtest.Equal(t, "parked jobs", l.Table(name).ParkedJobs, 0)
		})
	}
}

const reshapedRows = `[[1,10,"a"],[2,20,null]]`

// reshape makes a table for each of Delta's reader features, and one that needs none. Each has reshapedRows as id, n and note.
func (l *lake) reshape() {
	for name, table := range map[string]struct{ first, changes, second string }{
		"plain":   {"n", `{"drop": "extra"}, {"nullable": "id"}, {"partitionBy": ["bucket(2, id)"]}`, `{"id": 2, "n": 20}`},
		"mapped":  {"old", `{"rename": "old", "to": "n"}, {"drop": "extra"}, {"add": {"name": "extra", "type": "long"}}`, `{"id": 2, "n": 20, "extra": 1}`},
		"widened": {"n", `{"widen": "n", "to": "long"}`, `{"id": 2, "n": 20}`},
	} {
		l.Create(name, fmt.Sprintf(`{"delta": {"features": "auto"}, "schema": [{"name": "id", "type": "long", "nullable": false},
			{"name": %q, "type": "integer"}, {"name": "note", "type": "string"}, {"name": "extra", "type": "string"}]}`, table.first))
		l.Append(name, "", fmt.Sprintf(`{"id": 1, %q: 10, "note": "a", "extra": "gone"}`, table.first))
		l.Do("POST /tables/"+name+"/alter", `{"changes": [`+table.changes+`]}`).Want(http.StatusOK)
		l.Append(name, "", table.second)
		deltatest.Await(l.env, name)
	}
}

const readReshaped = `
def read_reshaped(url, engine):
    try:
        table = open_table(url)
        if engine == "query-builder":
            import deltalake, pyarrow
            rows = pyarrow.table(deltalake.QueryBuilder().register("t", table).execute("SELECT * FROM t").read_all())
        else:
            rows = scan(table, engine)
    except Exception:
        return "fails"
    return json.dumps(sorted([row["id"], row["n"], row["note"]] for row in rows.to_pylist()), separators=(",", ":"))
`

func TestDeltasReadersGiveTheRightRowsOfAChangedTableOrFail(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	l.reshape()
	const right, fails = reshapedRows, "fails"
	for engine, want := range map[deltatest.Engine][]string{
		deltatest.DeltaRS: {right, fails, fails}, deltatest.DuckDB: {right, fails, fails}, "query-builder": {right, right, fails},
		deltatest.Polars: {right, fails, fails}, deltatest.PolarsArrow: {right, fails, fails},
	} {
		for i, name := range []string{"plain", "mapped", "widened"} {
			got := deltatest.Call[string](l.env, readReshaped, "read_reshaped", deltatest.URL(l.env, name), string(engine))
			if got != want[i] {
				t.Errorf("%s on the %s table: got %s, want %s", engine, name, got, want[i])
			}
		}
	}
}

func trinoReadsChangedTablesOrFails(l *lake, trino *trinotest.Server) {
	l.reshape()
	query := func(from string) string { return "SELECT id, n, note FROM " + from + " WHERE n > 5 ORDER BY id" }
	for _, name := range []string{"plain", "mapped", "widened"} {
		weirtest.Equal(l.t, name+" as Iceberg", trino.Query(l.t, query("iceberg.default."+name)), reshapedRows)
		rows, err := trino.TryQuery(l.t.Context(), query(trino.Register(l.env, name)))
		weirtest.Equal(l.t, fmt.Sprintf("%s fails as Delta (%v)", name, err), err != nil, name == "widened")
		if err == nil {
			weirtest.Equal(l.t, name+" as Delta", rows, reshapedRows)
		}
	}
}
