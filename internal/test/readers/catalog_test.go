package readers

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/test/deltatest"
	"github.com/weir/weir/internal/test/icebergtest"
	"github.com/weir/weir/internal/test/lightclient"
	"github.com/weir/weir/internal/test/trinotest"
	"github.com/weir/weir/internal/test/weirtest"
)

//go:embed testdata/catalog.py
var catalogScript string

// The catalog takes only one type of decimal among them.
const everyPartitionType = `"boolean", "byte", "short", "integer", "long", "float", "double", "decimal", "string", "date", "timestamp",
	"timestamp_ntz", "hour(timestamp)", "bucket(4, wide_decimal)", "truncate(1, binary)"`

const eager = `{"compaction": {"ratio": 1, "minFiles": 4}}`

func (l *lake) pyIceberg() *icebergtest.PyIceberg {
	return icebergtest.NewPyIceberg(l.env, l.URL, catalogScript)
}

func span(from, to int64) (ids []int64) {
	for id := from; id < to; id++ {
		ids = append(ids, id)
	}
	return ids
}

// appendFromProcesses fills the table lake.busy, and holds PyIceberg, Polars and delta-rs against each other.
func (l *lake) appendFromProcesses(writers, times int64) {
	l.t.Helper()
	py := l.pyIceberg().Alone()
	py.Run("create", "lake.busy", "auto")
	stop := l.Compactor()
	py.Run("append_from_processes", l.env.Start().URL, "lake.busy", fmt.Sprint(writers), fmt.Sprint(times))
	weirtest.Eventually(l.t, "some files are merged", func() bool { return l.Table("lake.busy").Files < writers*times })
	stop()
	rows := writers * times
	sum := rows * (rows - 1) / 2
	weirtest.Equal(l.t, "PyIceberg's rows", py.IDs("lake.busy", ""), span(0, rows))
	weirtest.Equal(l.t, "Polars' totals", py.Run("polars_totals", "lake.busy"), fmt.Sprintf("[%d, %d]", rows, sum))
	deltatest.Await(l.env, "lake.busy")
	totals := deltatest.Read(l.env, "lake.busy", deltatest.Query{Sum: "id"})
	weirtest.Equal(l.t, "delta-rs's totals", [2]int64{totals.Rows, totals.Sum}, [2]int64{rows, sum})
}

// With Trino, they append more often.
func TestPyIcebergWritersNeverConflict(t *testing.T) {
	t.Parallel()
	newLake(t).appendFromProcesses(16, 2)
}

func trinoAgreesOnAppends(l *lake, trino *trinotest.Server) {
	l.appendFromProcesses(16, 50)
	for _, name := range []string{"iceberg.lake.busy", trino.Register(l.env, "lake.busy")} {
		weirtest.Equal(l.t, name, trino.Query(l.t, "SELECT count(*), count(DISTINCT id), sum(id) FROM "+name), "[[800,800,319600]]")
	}
}

func trinoWritesThroughTheCatalog(l *lake, trino *trinotest.Server) {
	query := func(sql string) string {
		l.t.Helper()
		return trino.Query(l.t, sql)
	}
	query("CREATE SCHEMA iceberg.shop")
	query("CREATE TABLE iceberg.shop.t (id bigint, ts timestamp(6) with time zone) WITH (partitioning = ARRAY['day(ts)'])")
	l.Patch("shop.t", `{"iceberg": {"appends": "merge"}}`)
	var inserts errgroup.Group
	for id := range 4 {
		inserts.Go(func() error {
			_, err := trino.TryQuery(l.t.Context(), fmt.Sprintf("INSERT INTO iceberg.shop.t VALUES (%d, TIMESTAMP '2026-01-0%d 10:00:00 UTC')", id, 1+id%2))
			return err
		})
	}
	weirtest.Must(l.t, inserts.Wait())
	full := strings.Trim(query(`SELECT max_by(snapshot_id, committed_at) FROM iceberg.shop."t$snapshots"`), "[]")
	query("CREATE TABLE iceberg.shop.copy WITH (partitioning = ARRAY['day(ts)']) AS SELECT * FROM iceberg.shop.t")
	weirtest.Equal(l.t, "the copy", l.IDs("shop.copy"), span(0, 4))
	weirtest.Equal(l.t, "its partitions", l.Table("shop.copy").PartitionBy, []string{"day(ts)"})

	query("DELETE FROM iceberg.shop.copy WHERE id = 0")
	query("UPDATE iceberg.shop.copy SET id = 7 WHERE id = 1")
	weirtest.Equal(l.t, "the rows that stay", l.IDs("shop.copy"), []int64{2, 3, 7})
	weirtest.Equal(l.t, "those as Iceberg", query("SELECT id FROM iceberg.shop.copy ORDER BY 1"), "[[2],[3],[7]]")
	deltatest.Await(l.env, "shop.copy")
	weirtest.Equal(l.t, "those as Delta", query("SELECT id FROM "+trino.Register(l.env, "shop.copy")+" ORDER BY 1"), "[[2],[3],[7]]")
	query("DELETE FROM iceberg.shop.t WHERE ts >= TIMESTAMP '2026-01-02 00:00:00 UTC'")
	query("ALTER TABLE iceberg.shop.t ADD COLUMN note varchar")
	query("INSERT INTO iceberg.shop.t VALUES (9, NULL, 'new')")
	weirtest.Equal(l.t, "rows", query("SELECT id, note FROM iceberg.shop.t ORDER BY 1"), `[[0,null],[2,null],[9,"new"]]`)
	weirtest.Equal(l.t, "the old snapshot", query("SELECT count(*) FROM iceberg.shop.t FOR VERSION AS OF "+full), "[[4]]")

	l.appendTypes(everyPartitionType)
	for _, c := range typed {
		wantFilters(l, trino, "iceberg.default.json", c.column, c.low, c.high)
	}
}

func TestPyIcebergDeletesAndOverwritesUnderLoad(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	py := l.pyIceberg()
	py.Run("create", "lake.t", "auto")
	l.Patch("lake.t", eager)
	l.Compactor()
	l.Append("lake.t", "", `{"id": -5, "user": 77, "day": "2026-01-01"} {"id": 0, "user": 1, "day": "2026-01-01"}`)
	sent := int64(1)
	stop := l.env.Background(func(ctx context.Context) error {
		for ; ctx.Err() == nil; sent++ {
			reply := l.Do("POST /tables/lake.t/rows", fmt.Sprintf(`{"id": %d, "user": 1, "day": "2026-01-01"}`, sent))
			if reply.Status != http.StatusOK {
				return errors.New(string(reply.Body))
			}
		}
		return nil
	})
	weirtest.Eventually(t, "compaction runs", func() bool { return len(l.Jobs("lake.t", "finished")) > 0 })
	py.Run("delete_and_overwrite", "lake.t")
	stop()
	weirtest.Equal(t, "rows", py.IDs("lake.t", ""), span(-1, sent))
}

func TestStrictStopsRacingUpsertsButNotForCompaction(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	py := l.pyIceberg()
	py.Run("create", "lake.t", "strict")
	py.Run("race_upserts", "lake.t")
	l.compact("lake.t", 1)
	py.Run("append_on_the_stale_base")
	weirtest.Equal(t, "rows", py.IDs("lake.t", ""), []int64{0, 1, 2, 7, 8})
}

func TestPyIcebergFiltersTablesOfPutAndRows(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	py := l.pyIceberg()
	// PyIceberg loses the rows of a partition whose double is no float.
	l.appendTypes(strings.Replace(everyPartitionType, `"double", `, "", 1))
	l.put("decimals", l.write("write_types", "partitioned"))
	l.Do("GET "+lightclient.Route("decimals"), "").Want(400)
	for _, name := range []string{"model", "json"} {
		weirtest.Equal(t, name+": files that a filter leaves", py.Run("want_filters", "default."+name), "2")
	}
	l.compact("json", 3)
	weirtest.Equal(t, "files that a filter leaves", py.Run("want_filters", "default.json"), "1")
}

func TestPyIcebergChangesATableOrIsToldWhyNot(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	py := l.pyIceberg()
	py.Run("create", "lake.t", "strict")
	py.Run("evolve_and_travel", "lake.t")
	weirtest.Equal(t, "sortBy", l.Table("renamed").SortBy, []string{"id"})
	l.wantRows("renamed", `[{"id": 1}, {"id": 2}]`)
	py.Run("create", "lake.t", "strict")
	py.Run("refusals", "lake.t")
}

func TestPolarsReadsWhatPutLoadsAsIceberg(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	py, path := l.pyIceberg(), filepath.Join(t.TempDir(), "a.parquet")
	py.Run("write_nested", path)
	l.Create("nested", `{"schema": [{"name": "id", "type": "long"}]}`)
	weirtest.Equal(t, "rewritten files", l.put("nested", path).Rewritten, 0)
	py.Run("polars_agrees", "default.nested")
	weirtest.Equal(t, "files that a second run skips", l.put("nested", path).Skipped, 1)

	l.put("flights", weirtest.Data(t, "flights"))
	weirtest.Equal(t, "the flights and their delay", py.Run("polars_totals", "default.flights", "delay"), "[48626, 737342]")
}
