package proctest

import (
	"os"
	"testing"

	"github.com/weir/weir/internal/dev/localstack"
	"github.com/weir/weir/internal/server"
	"github.com/weir/weir/internal/test/release"
	"github.com/weir/weir/internal/test/weirtest"
)

// Weir is a version of the weir program.
type Weir string

const (
	// Current is built from this checkout.
	Current Weir = "current"
	// Released is the last release. Its replicas start only on a database that Current has not migrated: see
	// weirtest.NewUnmigrated.
	Released = Weir(release.Last)
	// FirstRelease is the oldest release whose data must still open.
	FirstRelease = Weir(release.First)
)

// UnderTest is Current, or with WEIR_TEST_RELEASED set the last release, to see that a test fails there.
func UnderTest() Weir {
	if os.Getenv("WEIR_TEST_RELEASED") != "" {
		return Released
	}
	return Current
}

// Command has a bare environment, so that nothing but these stores can be reached.
func (w Weir) Command(t testing.TB, stores server.StoreConfig, args ...string) localstack.Command {
	t.Helper()
	return localstack.Command{Path: w.Path(t), Args: args, Env: []string{
		"WEIR_POSTGRES_URL=" + stores.PostgresURL, "WEIR_REDIS_URL=" + stores.RedisURL,
		"WEIR_S3_ENDPOINT=" + stores.S3.Endpoint, "WEIR_S3_REGION=" + stores.S3.Region, "WEIR_S3_BUCKET=" + stores.Bucket,
		"WEIR_S3_ACCESS_KEY=" + stores.S3.AccessKey, "WEIR_S3_SECRET_KEY=" + stores.S3.SecretKey,
	}}
}

// ServeCommand describes a replica at a free address.
func (w Weir) ServeCommand(t testing.TB, stores server.StoreConfig, flags ...string) localstack.Command {
	t.Helper()
	addr := FreeAddr(t)
	command := w.Command(t, stores, append([]string{"serve", "--listen", addr}, flags...)...)
	command.Addr = addr
	return command
}

// CompactorCommand describes a compactor for the server at url.
func (w Weir) CompactorCommand(t testing.TB, stores server.StoreConfig, url string) localstack.Command {
	t.Helper()
	return w.Command(t, stores, "compactor", "--url", url, "--temp-dir", t.TempDir())
}

// Serve runs a replica and returns it with a client.
func (w Weir) Serve(env *weirtest.Env, name string, flags ...string) (*Process, *weirtest.Client) {
	env.T.Helper()
	replica := Run(env.T, name, w.ServeCommand(env.T, env.Config.StoreConfig, flags...))
	if w != Current {
		return replica, env.ReleaseClient(replica.URL(), "")
	}
	return replica, env.Client(replica.URL(), "")
}

// Output runs a command on the installation to its end, as the function Output does.
func (w Weir) Output(env *weirtest.Env, args ...string) string {
	env.T.Helper()
	return Output(env.T, w.Command(env.T, env.Config.StoreConfig, args...))
}
