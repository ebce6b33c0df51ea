package engines

import (
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/test/pyproc"
	"github.com/weir/weir/internal/test/weirtest"
)

//go:embed testdata/spark.py
var program string

func TestMain(m *testing.M) { weirtest.Main(m) }

// spark is a session whose catalog weir is a server with a token and a compactor.
type spark struct {
	*weirtest.Client
	t       *testing.T
	env     *weirtest.Env
	process *pyproc.Process
}

// manualProperties are those that the manual gives for Spark.
func manualProperties(t *testing.T) string {
	manual, err := os.ReadFile(filepath.Join(weirtest.Root(), "docs", "iceberg.md"))
	weirtest.Must(t, err)
	return strings.Join(regexp.MustCompile(`(?m)^spark\.sql\..*$`).FindAllString(string(manual), -1), "\n")
}

func TestSpark(t *testing.T) {
	if os.Getenv("WEIR_TEST_ENGINES") != "1" {
		t.Skip("make engines runs this")
	}
	env := weirtest.New(t)
	url := env.Start(env.WithTokens("admin TOKEN")).URL
	s := spark{Client: env.Client(url, "TOKEN"), t: t, env: env, process: &pyproc.Process{ToolSet: "spark", Program: program}}
	folder := t.TempDir()
	defer s.process.Close()
	defer s.Compactor()()
	s.call("start", os.Getenv("PATH"), folder, strings.ReplaceAll(manualProperties(t), "http://weir:8080", url))
	s.want("CREATE NAMESPACE weir.Shop", "")
	for name, test := range map[string]func(spark){
		"statements": spark.statements, "refusals": spark.refusals, "appenders": spark.appenders, "streams": spark.streams,
	} {
		t.Run(name, func(t *testing.T) {
			s.t = t
			test(s)
		})
	}
}

func (s spark) call(function string, args ...string) string {
	s.t.Helper()
	return pyproc.Call[string](s.env, s.process, "", function, args...)
}

func (s spark) want(statement, rows string) {
	s.t.Helper()
	if got := s.call("sql", statement); got != rows {
		s.t.Errorf("%s: got %q, want %q", statement, got, rows)
	}
}

const eager = `{"compaction": {"ratio": 1, "minFiles": 4}, "ingest": {"windowMs": 0}}`

func (s spark) statements() {
	const all = "SELECT id, note FROM weir.shop.t %s ORDER BY id"
	s.want("CREATE TABLE weir.shop.t (id bigint, note string, day date) USING iceberg PARTITIONED BY (day)", "")
	s.want("INSERT INTO weir.shop.t VALUES (1, 'a', DATE '2026-01-01'), (2, 'b', DATE '2026-01-01'), (3, 'c', DATE '2026-01-02')", "")
	first, at, _ := strings.Cut(s.call("sql", "SELECT snapshot_id, committed_at FROM weir.shop.t.snapshots"), ",")
	weirtest.WantWords(s.t, string(s.Do("GET /tables/shop.t/log?wait=0", "").Body), "iceberg-"+first)

	s.want("DELETE FROM weir.shop.t WHERE id = 1", "")
	s.want(`MERGE INTO weir.shop.t t USING (SELECT * FROM VALUES (2, 'B'), (4, 'd') v(id, note)) v ON t.id = v.id
		WHEN MATCHED THEN UPDATE SET note = v.note WHEN NOT MATCHED THEN INSERT (id, note, day) VALUES (v.id, v.note, DATE '2026-01-02')`, "")
	s.want(fmt.Sprintf(all, ""), "2,B 3,c 4,d")
	weirtest.WantWords(s.t, s.call("sql", "CALL weir.system.rewrite_data_files(table => 'shop.t', options => map('min-input-files', '2'))"), "2,1,")
	s.want("CREATE TABLE weir.Shop.Copy USING iceberg AS SELECT id FROM weir.shop.t", "")
	weirtest.Equal(s.t, "the copy", s.IDs("shop.copy"), []int64{2, 3, 4})
	s.want("INSERT OVERWRITE weir.shop.t VALUES (9, 'z', DATE '2026-01-03')", "")
	s.want(fmt.Sprintf(all, ""), "9,z")

	s.want("SELECT operation FROM weir.shop.t.snapshots ORDER BY committed_at", "append overwrite overwrite replace overwrite")
	s.want(fmt.Sprintf(all, "VERSION AS OF "+first), "1,a 2,b 3,c")
	s.want(fmt.Sprintf(all, "TIMESTAMP AS OF '"+at+"'"), "1,a 2,b 3,c")

	s.call("sql", "CALL weir.system.rollback_to_snapshot('shop.t', "+first+")")
	s.want("REFRESH TABLE weir.shop.t", "")
	s.want(fmt.Sprintf(all, ""), "1,a 2,b 3,c")
	s.want("CREATE OR REPLACE TABLE weir.shop.copy USING iceberg AS SELECT 7L AS id", "")
	weirtest.Equal(s.t, "the replaced copy", s.IDs("shop.copy"), []int64{7})

	location := s.env.Table("shop.copy").Location
	weirtest.WantWords(s.t, s.call("sql", "DROP TABLE weir.shop.copy PURGE"), "GC is disabled")
	s.want("ALTER TABLE weir.shop.copy SET TBLPROPERTIES ('gc.enabled' = 'true')", "")
	s.want("DROP TABLE weir.shop.copy PURGE", "")
	weirtest.Equal(s.t, "objects after the purge", s.env.Keys(location), nil)
}

// refusals are told why, and change nothing.
func (s spark) refusals() {
	s.want("CREATE TABLE weir.shop.kept USING iceberg AS SELECT 1L AS id", "")
	s.want("INSERT INTO weir.shop.kept VALUES (2)", "")
	for statement, words := range map[string]string{
		"CREATE OR REPLACE TABLE weir.shop.kept USING iceberg AS SELECT 'a' AS other":                "cannot rename, drop",
		"ALTER TABLE weir.shop.kept CREATE TAG v1":                                                   "no branches or tags",
		"ALTER TABLE weir.shop.kept SET TBLPROPERTIES ('history.expire.max-snapshot-age-ms' = '10')": "removedFileSeconds",
		"CALL weir.system.expire_snapshots('shop.kept', TIMESTAMP '2100-01-01 00:00:00')":            "GC is disabled",
		"CALL weir.system.remove_orphan_files('shop.kept')":                                          "GC is disabled",
	} {
		if got := s.call("sql", statement); !strings.Contains(got, words) {
			s.t.Errorf("%s: got %q, want %q", statement, got, words)
		}
	}
	s.want("SELECT id FROM weir.shop.kept ORDER BY id", "1 2")
}

func (s spark) appenders() {
	s.want("CREATE TABLE weir.shop.busy (id bigint) USING iceberg", "")
	s.Patch("shop.busy", eager)
	s.call("insert_together", "weir.shop.busy", "4", "5")
	s.want("REFRESH TABLE weir.shop.busy", "")
	s.want("SELECT count(*), count(DISTINCT id) FROM weir.shop.busy", "20,20")
}

func (s spark) streams() {
	const versions, withRows = 3000, 60
	s.want("CREATE TABLE weir.shop.source (id bigint) USING iceberg", "")
	s.want("CREATE TABLE weir.shop.target (id bigint) USING iceberg", "")
	s.Patch("shop.source", eager)
	checkpoint := s.t.TempDir()
	copyAll := func(rows int) {
		s.t.Helper()
		s.want("REFRESH TABLE weir.shop.source", "")
		s.call("copy_stream", "weir.shop.source", "weir.shop.target", checkpoint)
		s.want("REFRESH TABLE weir.shop.target", "")
		s.want("SELECT count(*), count(DISTINCT id) FROM weir.shop.target", fmt.Sprint(rows, ",", rows))
	}
	s.Append("shop.source", "", `{"id": -1}`)
	copyAll(1)

	for i := range int64(versions) {
		if i%(versions/withRows) == 0 {
			s.Append("shop.source", "", fmt.Sprintf(`{"id": %d}`, i))
		} else {
			s.Commit("shop.source", api.Commit{Offsets: []api.OffsetMove{{Source: fmt.Sprint(i), To: 1}}})
		}
	}
	copyAll(1 + withRows)

	// This is what a query leaves that is killed between its commit and its own record of that.
	for _, name := range []string{"1", ".1.crc"} {
		weirtest.Must(s.t, os.Remove(filepath.Join(checkpoint, "commits", name)))
	}
	copyAll(1 + withRows)
}
