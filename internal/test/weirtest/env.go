// Package weirtest runs real replicas on real stores for tests.
//
// A test package shares one set of stores, in which every Env has a database, a bucket and Redis keys of its own.
package weirtest

import (
	"context"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	goredis "github.com/redis/go-redis/v9"

	"github.com/weir/weir/internal/dev/localstack"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/server"
	"github.com/weir/weir/storage/postgres/pgpool"
)

// patience is far longer than anything should take, so that a slow machine fails no test.
const patience = 3 * time.Minute

// Env is one test's private installation.
type Env struct {
	T testing.TB
	// Stack may be stopped or killed only by a test with stores of its own.
	Stack  *localstack.Stack
	Config server.Config
	// Stores are the test's own connections.
	Stores server.Stores
	sql    *pgxpool.Pool
}

// New makes an installation in the package's shared stores.
func New(t testing.TB) *Env {
	t.Helper()
	stack := sharedStack(t)
	Must(t, migrateTemplate())
	e := newEnv(t, stack, migratedTemplate)
	// With the template's id, all tests would share their Redis keys.
	e.Exec("UPDATE installation SET id = DEFAULT")
	return e.Migrate()
}

// NewUnmigrated is New with an empty database, on which an earlier release can start. It has no Stores until Migrate.
func NewUnmigrated(t testing.TB) *Env {
	t.Helper()
	return newEnv(t, sharedStack(t), emptyTemplate)
}

// NewAlone makes an installation with stores of its own.
func NewAlone(t testing.TB) *Env {
	t.Helper()
	return NewAloneUnmigrated(t).Migrate()
}

// NewAloneUnmigrated is NewUnmigrated with stores of its own.
func NewAloneUnmigrated(t testing.TB) *Env {
	t.Helper()
	return newAlone(t, nil)
}

func newAlone(t testing.TB, postgresEnv []string) *Env {
	t.Helper()
	stack, err := localstack.Start(t.Context(), localstack.Options{Dir: t.TempDir(), PostgresEnv: postgresEnv})
	Must(t, err)
	t.Cleanup(func() { Must(t, stack.Stop()) })
	return newEnv(t, stack, emptyTemplate)
}

func newEnv(t testing.TB, stack *localstack.Stack, template string) *Env {
	t.Helper()
	if stack.EmbeddedS3 && strict() {
		t.Fatal("MinIO is not installed, and WEIR_TEST_STRICT asks for the real one")
	}
	name := "test" + ident.NewID()
	e := &Env{T: t, Stack: stack, Config: server.Defaults()}
	e.Config.StoreConfig = server.LocalStores(stack)
	var err error
	e.Config.PostgresURL, err = createDatabase(t.Context(), stack, name, template)
	Must(t, err)
	if stack == shared.stack {
		t.Cleanup(func() { Must(t, administer(context.Background(), stack, "DROP DATABASE IF EXISTS "+name+" (FORCE)")) })
	}
	e.sql = openSQL(t, e.Config.PostgresURL)
	e.Config.Bucket = name
	e.Config.Listen = "127.0.0.1:0"
	e.Config.Log = slog.New(slog.NewTextHandler(t.Output(), nil))
	return e
}

// Migrate gives the database this checkout's schema, and opens Stores.
func (e *Env) Migrate() *Env {
	t := e.T
	t.Helper()
	var err error
	e.Stores, err = server.OpenStores(t.Context(), e.Config.StoreConfig, e.Config.Log)
	Must(t, err)
	t.Cleanup(e.Stores.Close)
	return e
}

// Exec runs SQL in the installation's database.
func (e *Env) Exec(sql string, args ...any) {
	e.T.Helper()
	_, err := e.sql.Exec(e.T.Context(), sql, args...)
	Must(e.T, err)
}

// Count runs a query for one number in the installation's database.
func (e *Env) Count(sql string, args ...any) (n int64) {
	e.T.Helper()
	Must(e.T, e.sql.QueryRow(e.T.Context(), sql, args...).Scan(&n))
	return n
}

// openSQL makes a pool whose sessions are Postgres's defaults, but pass the guard against other releases.
func openSQL(t testing.TB, url string) *pgxpool.Pool {
	t.Helper()
	config, err := pgxpool.ParseConfig(url)
	Must(t, err)
	config.ConnConfig.RuntimeParams["weir.level"] = fmt.Sprint(pgpool.Level)
	// Tests restart Postgres, and change the schema under earlier statements.
	config.ShouldPing = func(context.Context, pgxpool.ShouldPingParams) bool { return true }
	config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeDescribeExec
	pool, err := pgxpool.NewWithConfig(t.Context(), config)
	Must(t, err)
	t.Cleanup(pool.Close)
	return pool
}

// Redis opens the installation's Redis from outside.
func (e *Env) Redis() *goredis.Client {
	e.T.Helper()
	options, err := goredis.ParseURL(e.Config.RedisURL)
	Must(e.T, err)
	client := goredis.NewClient(options)
	e.T.Cleanup(func() { _ = client.Close() })
	return client
}

// Table reads a table as Postgres has it.
func (e *Env) Table(name string) *table.Table {
	e.T.Helper()
	t, err := e.Stores.DB.TableByName(e.T.Context(), name)
	Must(e.T, err)
	return t
}
