package weirtest

import (
	"context"
	"flag"
	"fmt"
	"net/url"
	"os"
	"runtime/debug"
	"sync"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/internal/dev/localstack"
	"github.com/weir/weir/storage/postgres"
)

// emptyTemplate is Postgres's own default. migratedTemplate has this checkout's schema.
const emptyTemplate, migratedTemplate = "template1", "migrated"

var shared struct {
	once    sync.Once
	dir     string
	stack   *localstack.Stack
	err     error
	durable bool
}

// Main runs a package's tests and stops the stores afterwards. after may check what the tests left behind.
func Main(m *testing.M, after ...func() error) {
	// A test's heap is so small that by default it would be collected all the time.
	debug.SetGCPercent(400)
	code := m.Run()
	checks := after
	if shared.stack != nil {
		// A clean stop would first sync every test's database to disk, only for all to be deleted.
		_ = shared.stack.Postgres.Signal(syscall.SIGQUIT)
		checks = append([]func() error{shared.stack.Stop}, after...)
	}
	for _, check := range checks {
		if err := check(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			code = 1
		}
	}
	if shared.dir != "" {
		_ = os.RemoveAll(shared.dir)
	}
	os.Exit(code)
}

// MainDurable is Main with shared stores that wait for the disk, so that a replica finds nothing to warn of.
func MainDurable(m *testing.M, after ...func() error) {
	shared.durable = true
	Main(m, after...)
}

// MainOfWaiters is Main for a package whose tests wait more than they work, so that more run at once than there are cores.
func MainOfWaiters(m *testing.M, after ...func() error) {
	_ = flag.Set("test.parallel", "6") // a flag on the command line still wins
	Main(m, after...)
}

// sharedStack starts the package's stores on first use.
func sharedStack(t testing.TB) *localstack.Stack {
	t.Helper()
	shared.once.Do(func() {
		shared.dir, shared.err = os.MkdirTemp(scratchFolder(), "weirtest")
		if shared.err == nil {
			shared.stack, shared.err = localstack.Start(context.Background(), localstack.Options{Dir: shared.dir, Disposable: !shared.durable})
		}
	})
	Must(t, shared.err)
	return shared.stack
}

// scratchFolder is in memory if that has room, since a disk's file system costs the stores a third of their time.
func scratchFolder() string {
	const memory, needed = "/dev/shm", 6 << 30
	var fs syscall.Statfs_t
	if syscall.Statfs(memory, &fs) != nil || fs.Bavail*uint64(fs.Bsize) < needed {
		return os.TempDir()
	}
	return memory
}

// migrateTemplate makes migratedTemplate in the shared stores, which must be running.
var migrateTemplate = sync.OnceValue(func() error {
	ctx := context.Background()
	address, err := createDatabase(ctx, shared.stack, migratedTemplate, emptyTemplate)
	if err != nil {
		return err
	}
	db, err := postgres.Open(ctx, address)
	if err != nil {
		return err
	}
	defer db.Close()
	return db.Migrate()
})

// createDatabase copies a template, and returns the copy's URL.
func createDatabase(ctx context.Context, stack *localstack.Stack, name, template string) (string, error) {
	address, err := url.Parse(stack.PostgresURL)
	if err != nil {
		return "", err
	}
	address.Path = "/" + name
	return address.String(), administer(ctx, stack, "CREATE DATABASE "+name+" TEMPLATE "+template+" STRATEGY FILE_COPY")
}

func administer(ctx context.Context, stack *localstack.Stack, sql string) error {
	conn, err := pgx.Connect(ctx, stack.PostgresURL)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close(ctx) }()
	_, err = conn.Exec(ctx, sql)
	return err
}
