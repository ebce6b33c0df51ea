package engines

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/weir/weir/internal/client/put"
	"github.com/weir/weir/internal/test/weirtest"
)

func (s spark) run(table string, statements ...string) {
	s.t.Helper()
	for _, statement := range statements {
		if got := s.call("sql", strings.ReplaceAll(statement, "{t}", table)); strings.HasPrefix(got, "error") {
			s.t.Fatalf("%s: %s", statement, got)
		}
	}
}

// putDelta copies tables with deletion vectors and column mapping. The one by name has a file from before it was mapped.
func (s spark) putDelta() {
	const columns = "(id bigint, part string, a string, gone int, s struct<x: int, y: int>, l array<struct<x: int>>, m map<string, struct<x: int>>)"
	const insert = "INSERT INTO {t} SELECT /*+ COALESCE(1) */ id, 'p q', 'a' || id, 7, (1, 2), array(struct(3)), map('k', struct(4)) FROM range(%d, %d)"
	for mode, first := range map[string]string{"name": "none", "id": "id"} {
		folder := filepath.Join(s.t.TempDir(), "old")
		table := "delta.`" + folder + "`"
		s.run(table, "CREATE TABLE {t} "+columns+" USING delta PARTITIONED BY (part) TBLPROPERTIES "+
			"('delta.enableDeletionVectors' = 'true', 'delta.checkpointInterval' = '3', 'delta.columnMapping.mode' = '"+first+"')", fmt.Sprintf(insert, 0, 4))
		if mode != first {
			s.run(table, "ALTER TABLE {t} SET TBLPROPERTIES ('delta.columnMapping.mode' = '"+mode+"')")
		}
		s.run(table, "DELETE FROM {t} WHERE id = 1", "ALTER TABLE {t} RENAME COLUMN a TO b", "ALTER TABLE {t} RENAME COLUMN part TO a",
			"ALTER TABLE {t} DROP COLUMNS (gone, s.y)", "ALTER TABLE {t} RENAME COLUMN l.element.x TO z", "ALTER TABLE {t} ADD COLUMN gone int",
			"UPDATE {t} SET gone = 9 WHERE id = 2")
		weirtest.Equal(s.t, "the source has vectors", len(weirtest.Glob(s.t, folder, "deletion_vector_*")) > 0, true)
		_, err := put.Run(s.t.Context(), put.Options{Client: s.Conn, Table: "shop.by_" + mode, Paths: []string{folder}})
		weirtest.Must(s.t, err)
		const rest = ",Row(x=1),[Row(z=3)],{'k': Row(x=4)},"
		s.want("SELECT id, a, b, s, l, m, gone FROM weir.shop.by_"+mode+" ORDER BY id", "0,p q,a0"+rest+"None 2,p q,a2"+rest+"9 3,p q,a3"+rest+"None")
		weirtest.Equal(s.t, "its partitions", s.Table("shop.by_"+mode).PartitionBy, []string{"a"})
	}
}

// register takes over a table with both kinds of deletes, and with a column that has been renamed.
func (s spark) register() {
	const name, all, rows = "shop.registered", "SELECT id, text FROM %s ORDER BY id", "0,a 2,again 3,b"
	s.run("old.db.t", "SET spark.sql.catalog.old=org.apache.iceberg.spark.SparkCatalog", "SET spark.sql.catalog.old.type=hadoop",
		"SET `spark.sql.catalog.old.cache-enabled`=false", "SET spark.sql.catalog.old.warehouse=s3a://"+s.env.Config.Bucket+"/old",
		"CREATE TABLE {t} (id int, note string) USING iceberg TBLPROPERTIES "+
			"('write.delete.mode' = 'merge-on-read', 'write.update.mode' = 'merge-on-read', 'weir.delta.features' = 'auto')",
		"INSERT INTO {t} SELECT /*+ COALESCE(1) */ id, 'a' FROM range(4)", "DELETE FROM {t} WHERE id = 1", "ALTER TABLE {t} RENAME COLUMN note TO text")
	s.call("delete_by_value", "old.db.t", "2")
	s.run("old.db.t", "INSERT INTO {t} VALUES (2, 'again')", "UPDATE {t} SET text = 'b' WHERE id = 3")
	s.want(fmt.Sprintf(all, "old.db.t"), rows)
	metadata := s.call("sql", "SELECT file FROM old.db.t.metadata_log_entries ORDER BY timestamp DESC LIMIT 1")
	s.run("", "CALL weir.system.register_table('"+name+"', '"+metadata+"')")
	s.want(fmt.Sprintf(all, "weir."+name), rows)
	s.run("weir."+name, "DELETE FROM {t} WHERE id = 0")
	s.AwaitPublished(name)
	s.want(fmt.Sprintf(all, "delta.`"+s.env.Table(name).Location.String()+"`"), "2,again 3,b")
}
