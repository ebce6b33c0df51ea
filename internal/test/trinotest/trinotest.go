// Package trinotest runs Trino on loopback for tests.
//
// Trino is large, so its tests run only with WEIR_TEST_TRINO=1.
package trinotest

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/internal/dev/localstack"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/weirtest"
)

// Server is a Trino whose catalog "delta" reads the object store of the test's package. Its catalog "iceberg" is one replica's.
type Server struct{ *proctest.Process }

// Start runs Trino until the test ends.
func Start(env *weirtest.Env, weirURL string) *Server {
	t := env.T
	t.Helper()
	if os.Getenv("WEIR_TEST_TRINO") != "1" {
		t.Skip("Trino takes 1.4 GB to install: make trino runs its tests")
	}
	java := weirtest.Tool(t, "trino", "java")
	home := filepath.Join(filepath.Dir(java), "..", "opt", "trino-server")
	dir, addr := t.TempDir(), proctest.FreeAddr(t)
	configure(t, dir, home, addr, weirURL, env)
	s := &Server{proctest.Run(t, "trino", localstack.Command{
		Path: java, Dir: dir, Addr: addr,
		Args: []string{
			// A short life gains nothing from the optimising compiler.
			// With only its first compiler, Java would give code a cache that Trino's generated classes can fill.
			"-Xmx1500m", "-XX:TieredStopAtLevel=1", "-XX:ReservedCodeCacheSize=256m",
			"-XX:+UseSerialGC", "-XX:-UsePerfData", "-Duser.timezone=UTC",
			"-Djdk.attach.allowAttachSelf=true", "-Djava.io.tmpdir=" + dir, "-Dconfig=etc/config.properties",
			"-cp", filepath.Join(home, "lib", "*"), "io.trino.server.TrinoServer",
		},
		Env: []string{"AWS_EC2_METADATA_DISABLED=true", "LANG=C.UTF-8"},
	})}
	weirtest.Eventually(t, "Trino has started", func() bool {
		_, err := s.TryQuery(t.Context(), "CREATE SCHEMA IF NOT EXISTS delta.weir")
		return err == nil
	})
	// It takes statements before it counts itself as a worker.
	weirtest.Eventually(t, "Trino has a worker", func() bool {
		nodes, _ := s.TryQuery(t.Context(), "SELECT count(*) FROM system.runtime.nodes WHERE state = 'active'")
		return nodes == "[[1]]"
	})
	return s
}

func configure(t testing.TB, dir, home, addr, weirURL string, env *weirtest.Env) {
	t.Helper()
	host, port, err := net.SplitHostPort(addr)
	weirtest.Must(t, err)
	s3 := env.Config.S3
	store := []string{
		"hive.s3.endpoint=" + s3.Endpoint, "hive.s3.region=" + s3.Region, "hive.s3.path-style-access=true",
		"hive.s3.aws-access-key=" + s3.AccessKey, "hive.s3.aws-secret-key=" + s3.SecretKey,
	}
	files := map[string][]string{
		"etc/config.properties": {
			"node.environment=test", "node.bind-ip=" + host, "node.internal-address=" + host,
			"http-server.http.port=" + port, "http-server.log.enabled=false", "discovery.uri=http://" + addr,
			"plugin.dir=" + filepath.Join(dir, "plugin"), "task.concurrency=2",
		},
		"etc/catalog/delta.properties": append([]string{
			"connector.name=delta_lake", "delta.register-table-procedure.enabled=true",
			"hive.metastore=file", "hive.metastore.catalog.dir=file://" + filepath.Join(dir, "metastore"),
		}, store...),
		"etc/catalog/iceberg.properties": append([]string{
			"connector.name=iceberg", "iceberg.catalog.type=rest", "iceberg.rest-catalog.uri=" + weirURL + "/iceberg",
		}, store...),
	}
	weirtest.Must(t, os.MkdirAll(filepath.Join(dir, "etc", "catalog"), 0o700))
	for name, lines := range files {
		weirtest.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(strings.Join(lines, "\n")), 0o600))
	}
	// Each plugin takes seconds to load.
	weirtest.Must(t, os.Mkdir(filepath.Join(dir, "plugin"), 0o700))
	for _, plugin := range []string{"delta-lake", "iceberg"} {
		weirtest.Must(t, os.Symlink(filepath.Join(home, "plugin", plugin), filepath.Join(dir, "plugin", plugin)))
	}
}

// Register makes a published table known to Trino, and returns its name there. Trino has seen none of its log yet.
func (s *Server) Register(env *weirtest.Env, name string) string {
	env.T.Helper()
	t := env.Table(name)
	alias := "t" + ident.NewID()
	s.Query(env.T, fmt.Sprintf("CALL delta.system.register_table('weir', '%s', '%s')", alias, strings.TrimSuffix(t.Location.String(), "/")))
	return "delta.weir." + alias
}
