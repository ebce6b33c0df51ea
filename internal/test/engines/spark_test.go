package engines

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/test/pyproc"
	"github.com/weir/weir/internal/test/weirtest"
)

//go:embed testdata/spark.py
var program string

// spark is a session with the catalog weir, and with Delta.
type spark struct {
	lake
	t       *testing.T
	process *pyproc.Process
}

func (l lake) startSpark(t *testing.T) spark {
	s := spark{lake: l, t: t, process: &pyproc.Process{ToolSet: "spark", Program: program}}
	folder := t.TempDir()
	t.Cleanup(s.process.Close)
	s.call("start", os.Getenv("PATH"), folder, l.snippet("Spark")+l.snippet("Spark on Delta"))
	return s
}

func TestSpark(t *testing.T) {
	s := newLake(t).startSpark(t)
	s.want("CREATE NAMESPACE weir.Shop", "")
	for name, test := range map[string]func(spark){
		"statements": spark.statements, "refusals": spark.refusals, "appenders": spark.appenders, "streams": spark.streams,
		"deletes beside rows": spark.deletesBesideRows, "tags": spark.tags, "delta": spark.delta, "a killed stream": spark.killedStream,
		"shapes": spark.shapes, "basic shapes": spark.basicShapes, "merge-on-read": spark.mergeOnRead, "keyed": spark.keyed,
		"put": spark.putDelta, "register": spark.register,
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
	weirtest.Equal(s.t, "Weir's default stored as the table's own", s.env.Table("shop.copy").Catalog.Properties["gc.enabled"], "")
	s.want("ALTER TABLE weir.shop.copy ADD COLUMN counts map<string, array<bigint>>", "")
	s.want("INSERT OVERWRITE weir.shop.t VALUES (9, 'z', DATE '2026-01-03')", "")
	s.want(fmt.Sprintf(all, ""), "9,z")

	s.want("SELECT operation FROM weir.shop.t.snapshots ORDER BY committed_at", "append overwrite overwrite replace overwrite")
	s.want(fmt.Sprintf(all, "VERSION AS OF "+first), "1,a 2,b 3,c")
	s.want(fmt.Sprintf(all, "TIMESTAMP AS OF '"+at+"'"), "1,a 2,b 3,c")

	s.call("sql", "CALL weir.system.rollback_to_snapshot('shop.t', "+first+")")
	s.want("REFRESH TABLE weir.shop.t", "")
	s.want(fmt.Sprintf(all, ""), "1,a 2,b 3,c")
	s.want("CREATE OR REPLACE TABLE weir.shop.copy USING iceberg AS SELECT 7L AS id, CAST(NULL AS map<string, array<bigint>>) AS counts", "")
	weirtest.Equal(s.t, "the replaced copy", s.IDs("shop.copy"), []int64{7})

	location := s.env.Table("shop.copy").Location
	s.want("INSERT INTO weir.shop.copy VALUES (8, NULL)", "")
	s.want("DROP TABLE weir.shop.copy PURGE", "")
	weirtest.Equal(s.t, "objects after the purge", s.env.Keys(location), nil)
}

// refusals are told why, and change nothing.
func (s spark) refusals() {
	s.want("CREATE TABLE weir.shop.kept USING iceberg AS SELECT 1L AS id", "")
	s.want("INSERT INTO weir.shop.kept VALUES (2)", "")
	for statement, words := range map[string]string{
		"ALTER TABLE weir.shop.kept CREATE BRANCH b":                                                 "no branches",
		"ALTER TABLE weir.shop.kept CREATE TAG v1 RETAIN 1 DAYS":                                     "until it is removed",
		"ALTER TABLE weir.shop.kept SET TBLPROPERTIES ('history.expire.max-snapshot-age-ms' = '10')": "removedFileSeconds",
		"CALL weir.system.expire_snapshots('shop.kept', TIMESTAMP '2100-01-01 00:00:00')":            "expires snapshots itself",
	} {
		if got := s.call("sql", statement); !strings.Contains(got, words) {
			s.t.Errorf("%s: got %q, want %q", statement, got, words)
		}
	}
	// Its keys cannot delete, so Spark leaves even a file that it takes for an orphan.
	stray := s.env.Table("shop.kept").Location.Join("data/stray.parquet")
	s.env.Put(stray, []byte("x"))
	weirtest.WantWords(s.t, s.call("remove_orphans", "weir.shop.kept"), "stray.parquet")
	weirtest.Equal(s.t, "the stray file", s.env.Keys(stray), []string{stray.Key})
	s.want("SELECT id FROM weir.shop.kept ORDER BY id", "1 2")
}

func (s spark) appenders() {
	s.want("CREATE TABLE weir.shop.busy (id bigint) USING iceberg", "")
	s.Patch("shop.busy", eager)
	s.call("insert_together", "weir.shop.busy", "4", "5")
	s.want("REFRESH TABLE weir.shop.busy", "")
	s.want("SELECT count(*), count(DISTINCT id) FROM weir.shop.busy", "20,20")

	// Of upserts that race to insert a key, the losers fail or update it.
	s.call("race", "MERGE INTO weir.shop.busy t USING (SELECT 98L AS id) v ON t.id = v.id WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *", "4")
	s.want("REFRESH TABLE weir.shop.busy", "")
	s.want("SELECT id FROM weir.shop.busy WHERE id > 90 ORDER BY id", "98")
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
		weirtest.Equal(s.t, "the stream", s.call("copy_stream", "weir.shop.source", "weir.shop.target", checkpoint), "")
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
}

// killedStream kills Spark's process when Weir has committed a batch, and Spark does not know that yet.
func (s spark) killedStream() {
	s.want("CREATE TABLE weir.shop.inbox (id bigint) USING iceberg", "")
	s.want("CREATE TABLE weir.shop.outbox (id bigint) USING iceberg", "")
	s.Append("shop.inbox", "", `{"id": 0} {"id": 1}`)
	checkpoint := s.t.TempDir()

	target, err := url.Parse(s.url)
	weirtest.Must(s.t, err)
	proxy, killed := httputil.NewSingleHostReverseProxy(target), make(chan struct{})
	var pid atomic.Int64
	proxy.ModifyResponse = func(reply *http.Response) error {
		if reply.Request.Method == http.MethodPost && tableRoute.MatchString(reply.Request.URL.Path) {
			defer close(killed)
			return syscall.Kill(int(pid.Load()), syscall.SIGKILL)
		}
		return nil
	}
	balancer := httptest.NewServer(proxy)
	defer balancer.Close()
	doomed := lake{env: s.env, url: balancer.URL}.startSpark(s.t)
	pid.Store(pyproc.Call[int64](s.env, doomed.process, "", "java_pid"))
	weirtest.WantWords(s.t, doomed.call("copy_stream", "weir.shop.inbox", "weir.shop.outbox", checkpoint), "error")
	<-killed
	weirtest.Equal(s.t, "rows at the kill", s.IDs("shop.outbox"), span(0, 2))

	s.Append("shop.inbox", "", `{"id": 2}`)
	s.want("REFRESH TABLE weir.shop.inbox", "")
	for range 2 { // the first run only repeats its batch
		weirtest.Equal(s.t, "the resumed query", s.call("copy_stream", "weir.shop.inbox", "weir.shop.outbox", checkpoint), "")
	}
	weirtest.Equal(s.t, "rows", s.IDs("shop.outbox"), span(0, 3))
}

func (s spark) tags() {
	s.want("CREATE TABLE weir.shop.tagged USING iceberg AS SELECT 1L AS id", "")
	s.want("ALTER TABLE weir.shop.tagged CREATE TAG v1", "")
	s.want("INSERT OVERWRITE weir.shop.tagged VALUES (2)", "")
	s.want("INSERT OVERWRITE weir.shop.tagged VALUES (3)", "")
	s.Patch("shop.tagged", `{"retention": {"removedFileSeconds": 1}}`)
	data := s.env.Table("shop.tagged").Location.Join("data/")
	weirtest.Eventually(s.t, "only the file without a tag is deleted", func() bool { return len(s.env.Keys(data)) == 2 })
	s.want("REFRESH TABLE weir.shop.tagged", "")
	s.want("SELECT count(*) FROM weir.shop.tagged.snapshots", "2")
	s.want("SELECT id FROM weir.shop.tagged VERSION AS OF 'v1'", "1")
	s.call("sql", "CALL weir.system.set_current_snapshot(table => 'shop.tagged', ref => 'v1')")
	weirtest.Equal(s.t, "rows after going back to the tag", s.IDs("shop.tagged"), []int64{1})
	s.want("ALTER TABLE weir.shop.tagged DROP TAG v1", "")
	s.want("SELECT name FROM weir.shop.tagged.refs", "main")
}

func (s spark) delta() {
	s.want("CREATE TABLE weir.shop.both (id bigint NOT NULL, note string, seen timestamp, day date) USING iceberg PARTITIONED BY (day)", "")
	s.want("CREATE TABLE weir.shop.followed (id bigint, note string, seen timestamp, day date) USING iceberg", "")
	s.Patch("shop.both", eager)
	location := s.env.Table("shop.both").Location
	asDelta, checkpoint := "delta.`"+location.String()+"`", s.t.TempDir()
	for round := range int64(2) {
		s.want(fmt.Sprintf("INSERT INTO weir.shop.both VALUES (%d, 'spark', TIMESTAMP '2026-01-01 10:00:00', DATE '2026-01-01')", 5*round), "")
		for id := 5*round + 1; id < 5*round+5; id++ {
			s.Append("shop.both", "", fmt.Sprintf(`{"id": %d, "day": "2026-01-01"}`, id))
		}
		s.CompactTo("shop.both", 1)
		s.AwaitPublished("shop.both")
		weirtest.Equal(s.t, "the stream", s.call("copy_stream", asDelta, "weir.shop.followed", checkpoint), "")
		weirtest.Equal(s.t, "streamed rows", s.IDs("shop.followed"), span(0, 5*round+5))
	}
	s.want("REFRESH TABLE weir.shop.both", "")
	s.want("DELETE FROM weir.shop.both WHERE id > 0 AND id < 9", "")
	s.AwaitPublished("shop.both")
	s.want("SELECT * FROM "+asDelta+" ORDER BY id", "0,spark,2026-01-01 10:00:00,2026-01-01 9,None,None,2026-01-01")

	before := s.env.Keys(location)
	s.call("sql", "SET spark.databricks.delta.retentionDurationCheck.enabled = false")
	weirtest.WantWords(s.t, s.call("sql", "VACUUM "+asDelta+" RETAIN 0 HOURS"), "weirManaged")
	weirtest.Equal(s.t, "objects after VACUUM", s.env.Keys(location), before)
}

// deletesBesideRows has each statement rewrite small files that compaction is about to merge.
func (s spark) deletesBesideRows() {
	s.want("CREATE TABLE weir.shop.live (id bigint, note string) USING iceberg", "")
	s.Patch("shop.live", `{"compaction": {"ratio": 1, "minFiles": 4}}`)
	var sent int64
	stop := s.env.Background(func(ctx context.Context) error {
		for ; ctx.Err() == nil; sent++ {
			reply := s.Do("POST /tables/shop.live/rows", fmt.Sprintf(`{"id": %d} {"id": -1}`, sent))
			if reply.Status != http.StatusOK {
				return errors.New(string(reply.Body))
			}
		}
		return nil
	})
	weirtest.Eventually(s.t, "compaction runs", func() bool { return len(s.Jobs("shop.live", "finished")) > 0 })
	// A job may commit between Spark's first load and its scan. The pause that follows protects all later statements.
	s.want("REFRESH TABLE weir.shop.live", "")
	s.call("sql", "DELETE FROM weir.shop.live WHERE id = -1")
	for _, statement := range []string{"DELETE FROM weir.shop.live WHERE id = -1", "UPDATE weir.shop.live SET note = 'seen' WHERE id >= 0"} {
		s.want("REFRESH TABLE weir.shop.live", "")
		s.want(statement, "")
	}
	stop()
	s.want("REFRESH TABLE weir.shop.live", "")
	s.want("DELETE FROM weir.shop.live WHERE id = -1", "")
	s.want("SELECT count(*), count(DISTINCT id), min(id), max(note) FROM weir.shop.live", fmt.Sprint(sent, ",", sent, ",0,seen"))
}
