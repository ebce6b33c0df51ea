package readers

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/test/icebergtest"
	"github.com/weir/weir/internal/test/weirtest"
)

// It sorts last, so it is the upper bound of each file that has it.
const erasedMail = "zoe@example.com"

func TestErasedRowsLeaveNoTrace(t *testing.T) {
	for name, key := range map[string]string{"without a key": "", "keyed": `, "key": ["id"]`} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := newLake(t)
			py := l.pyIceberg()
			l.Create("t", `{"schema": [{"name": "id", "type": "long", "nullable": false}, {"name": "mail", "type": "string"}]`+key+`}`)
			hers := func(id int) string { return fmt.Sprintf(`{"id": %d, "mail": %q}`, id, erasedMail) }
			l.Append("t", "", hers(1)+`{"id": 2, "mail": "al@example.com"}`)
			l.List("t")
			py.Run("append_mail", "3", erasedMail)
			l.Do("POST /tables/t/events", `{"mail": "`+erasedMail+`"}`).Want(200)
			l.compact("t", 1)
			py.Run("tag", "kept")
			l.Do("POST /tables/t/row-files", hers(4)).Want(200)
			l.Patch("t", `{"ingest": {"windowMs": 60000}}`)
			l.Append("t", "", hers(5))
			objects, rows := l.traces(py)
			for _, kind := range []string{".avro", ".rows", ".parquet", "_delta_log", "_iceberg", "transactions"} {
				weirtest.WantWords(t, objects, kind)
			}
			weirtest.Equal(t, "the search finds rows of Postgres", rows > 0, true)

			defer l.Compactor()()
			id := l.Erase("t", `{"where": {"mail": ["`+erasedMail+`"]}, "graceSeconds": 0}`)
			record := l.AwaitErasure("t", id, "statistics may remain")
			weirtest.Equal(t, "statistics stay for days", record.BoundsUntil.After(time.Now().Add(6*24*time.Hour)), true)
			objects, _ = l.traces(py)
			for _, key := range strings.Split(objects, ",") {
				isData := strings.Contains(key, ".rows") || strings.Contains(key, ".parquet") && !strings.Contains(key, "_delta_log")
				weirtest.Equal(t, "data in "+key, isData, false)
			}
			weirtest.Equal(t, "the other's rows as Iceberg", py.IDs("t", ""), []int64{2})
			weirtest.Equal(t, "what the newest snapshot has done", py.Run("last_operation") != `"replace"`, true)

			l.Patch("t", `{"retention": {"removedFileSeconds": 1, "logSeconds": 1, "commitSeconds": 1}}`)
			record = l.AwaitErasure("t", id, "bounds gone")
			objects, rows = l.traces(py)
			weirtest.Equal(t, "objects with the value", objects, "[]")
			weirtest.Equal(t, "rows of Postgres with the value", rows, 0)
			weirtest.Equal(t, "rows and tags", fmt.Sprint(record.Rows, record.RemovedTags), "3 [kept]")
			weirtest.Equal(t, "the other's rows as Delta", py.Run("delta_ids", l.Table("t").Location), "[2]")
		})
	}
}

// traces searches every object of the bucket, and every row of every table of Postgres.
func (l *lake) traces(py *icebergtest.PyIceberg) (objects string, rows int64) {
	rows = l.env.Count(`
		SELECT count(*) FROM pg_tables, LATERAL query_to_xml(format('SELECT r::text FROM %I r', tablename), false, false, '') AS dump
		WHERE schemaname = 'public' AND strpos(dump::text, $1) + strpos(dump::text, encode($1::bytea, 'hex')) > 0`, erasedMail)
	return py.Run("objects_with", l.env.Config.Bucket, erasedMail), rows
}
