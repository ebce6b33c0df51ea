package engines

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/dev/localstack"
	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/weirtest"
)

// Each body is too large for its row, and does not compress, so Postgres leaves it out of its log while it stays the same.
const shopTables = `
	CREATE FUNCTION long_text(seed int) RETURNS text RETURN (SELECT string_agg(md5(seed || '-' || n), '') FROM generate_series(1, 400) n);
	CREATE TABLE accounts (id int PRIMARY KEY, balance numeric(12, 2), rate numeric, opened date, seen timestamptz, local timestamp, wakes time,
		device uuid, tags text[], score double precision, small smallint DEFAULT 7);
	CREATE TABLE docs (id int PRIMARY KEY, edits int, body text);
	INSERT INTO accounts SELECT n, n / 7.0, 1.0 / n, '1969-06-01'::date + n, now(), '1960-01-01'::timestamp + n * interval '1.000001 s',
		'00:00'::time + n * interval '1.25 s', md5(n::text)::uuid, ARRAY['a', n::text], n / 3.0 FROM generate_series(1, 1000) n;
	INSERT INTO docs SELECT n, 0, long_text(n) FROM generate_series(1, 20) n`

const shopWork = `
	\set id random(1, 1200)
	\set doc random(1, 20)
	BEGIN;
	INSERT INTO accounts (id, balance) VALUES (:id, -0.01) ON CONFLICT (id) DO UPDATE SET balance = accounts.balance - 12.34, seen = clock_timestamp(), small = NULL;
	UPDATE docs SET edits = edits + 1 WHERE id = :doc;
	END;
	DELETE FROM accounts WHERE id = :id + 1 AND id % 5 = 0;
	UPDATE accounts SET id = -id WHERE id = :id AND id % 7 = 0 AND NOT EXISTS (SELECT FROM accounts WHERE id = -:id);`

func TestDebeziumMirrorsPostgres(t *testing.T) {
	env := newEnv(t)
	sourceURL, source := startSource(t)
	exec := func(sql string) {
		t.Helper()
		_, err := source.Exec(t.Context(), sql)
		weirtest.Must(t, err)
	}
	exec(shopTables)
	pgbench, err := localstack.Find("pgbench")
	weirtest.Must(t, err)
	// It runs through the snapshot too.
	writers := proctest.Run(t, "pgbench", localstack.Command{Path: pgbench, Args: []string{
		"--no-vacuum", "--client=3", "--rate=40", "--time=900", "--max-tries=10", "--file", proctest.WriteFile(t, "work.sql", shopWork), sourceURL.String(),
	}})

	kafka := startKafka(t)
	replica, weir := proctest.Current.Serve(env, "replica")
	weir.Compactor()
	password, _ := sourceURL.User.Password()
	startConnect(env, kafka, strings.NewReplacer("=postgres.example.com", "=127.0.0.1", "=5432", "="+sourceURL.Port(), "=debezium", "="+sourceURL.User.Username(),
		"=PASSWORD", "="+password, "dbname=shop", "dbname=postgres").Replace(lake{env: env}.snippetIn("kafka.md", "## Debezium"))+
		"topic.creation.default.partitions=3\ntopic.creation.default.replication.factor=1\n")
	var consumers []*proctest.Process
	for i, name := range []string{"accounts", "accounts", "docs"} {
		consumers = append(consumers, proctest.Run(t, fmt.Sprint("consumer", i), proctest.Current.Command(t, env.Config.StoreConfig,
			"consume", name, "--url", replica.URL(), "--brokers", kafka.Addr, "--topic", "shop.public."+name, "--format", "debezium")))
	}
	progress := func() {
		t.Helper()
		for _, name := range []string{"accounts", "docs"} {
			before := commitsOf(weir, name)
			weirtest.Eventually(t, "changes reach "+name, func() bool { return commitsOf(weir, name) >= before+10 })
		}
	}
	restart := func(process *proctest.Process) {
		t.Helper()
		weirtest.Must(t, process.Kill())
		weirtest.Must(t, process.Start(t.Context()))
	}
	progress()
	restart(consumers[0])
	restart(consumers[2])
	exec(`ALTER TABLE accounts ADD COLUMN fee numeric(6, 3); UPDATE accounts SET fee = id / 1000.0 WHERE id % 3 = 0`)
	exec(`BEGIN; TRUNCATE docs; INSERT INTO docs SELECT n, 0, long_text(-n) FROM generate_series(1, 15) n; COMMIT`)
	restart(replica)
	progress()
	weirtest.Must(t, writers.Kill())

	for _, name := range []string{"accounts", "docs"} {
		var differences []string
		defer func() { t.Logf("%s: %d rows differ: %.600s", name, len(differences), differences) }()
		weirtest.Eventually(t, name+" equals Postgres's", func() bool {
			time.Sleep(time.Second)
			rows, _ := source.Query(t.Context(), fmt.Sprintf(`
				WITH mirror AS (SELECT * FROM json_populate_recordset(NULL::%s, $1::json))
				SELECT 'Weir: ' || d::text FROM (TABLE mirror EXCEPT ALL TABLE %[1]s) d
				UNION ALL SELECT 'Postgres: ' || d::text FROM (TABLE %[1]s EXCEPT ALL TABLE mirror) d`, name), "["+strings.Join(weir.Rows(name), ",")+"]")
			differences, err = pgx.CollectRows(rows, pgx.RowTo[string])
			weirtest.Must(t, err)
			return len(differences) == 0
		})
		weirtest.Equal(t, "dead letters and rescued values", len(weir.DeadLetters(name))+len(weir.Table(name).Rescued), 0)
	}
	weirtest.Equal(t, "documents", weir.Table("docs").Rows, 15)
	weirtest.WantWords(t, weirtest.JSON(weir.Table("accounts").Schema), `"decimal(12,2)"`, `"decimal(6,3)"`, `"date"`, `"timestamp"`, `"timestamp_ntz"`, `"time"`, `"uuid"`)
}

// startSource runs a Postgres with logical decoding.
func startSource(t *testing.T) (*url.URL, *pgx.Conn) {
	t.Helper()
	alone := weirtest.NewAloneUnmigrated(t)
	alone.Exec("ALTER SYSTEM SET wal_level = logical")
	weirtest.Must(t, alone.Stack.Postgres.Stop())
	weirtest.Must(t, alone.Stack.Postgres.Start(t.Context()))
	at, err := url.Parse(alone.Stack.PostgresURL)
	weirtest.Must(t, err)
	conn, err := pgx.Connect(t.Context(), at.String())
	weirtest.Must(t, err)
	return at, conn
}

func commitsOf(weir *weirtest.Client, name string) int64 {
	reply := weir.Do("GET /tables/"+name, "")
	if reply.Status != http.StatusOK {
		return 0
	}
	return weirtest.As[api.Table](reply).Version
}
