package engines

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/dev/localkafka"
	"github.com/weir/weir/internal/dev/localstack"
	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/weirtest"
)

func TestMain(m *testing.M) { proctest.Main(m) }

const (
	tokens = "admin TOKEN"
	eager  = `{"compaction": {"ratio": 1, "minFiles": 4}, "ingest": {"windowMs": 0}}`
)

// lake is a server with a token and a compactor. Engines reach it at url.
type lake struct {
	*weirtest.Client
	env *weirtest.Env
	url string
}

func newEnv(t *testing.T) *weirtest.Env {
	if os.Getenv("WEIR_TEST_ENGINES") != "1" {
		t.Skip("make engines runs this")
	}
	return weirtest.New(t)
}

func newLake(t *testing.T) lake {
	env := newEnv(t)
	url := env.Start(env.WithTokens(tokens)).URL
	l := lake{Client: env.Client(url, "TOKEN"), env: env, url: url}
	l.Compactor()
	return l
}

func (l lake) snippet(heading string) string {
	l.env.T.Helper()
	return l.snippetIn("engines.md", "## "+heading)
}

// snippetIn returns the code under a heading of the manual, for this server and its store.
func (l lake) snippetIn(name, heading string) string {
	l.env.T.Helper()
	page, err := os.ReadFile(filepath.Join(weirtest.Root(), "docs", name))
	weirtest.Must(l.env.T, err)
	_, section, found := strings.Cut(string(page), "\n"+heading+"\n")
	weirtest.Equal(l.env.T, "the manual has "+heading, found, true)
	_, code, _ := strings.Cut(strings.Split(section, "```")[1], "\n")
	s3 := l.env.Config.S3
	return strings.NewReplacer(
		"http://weir:8080", l.url, "minio:9000", strings.TrimPrefix(s3.Endpoint, "http://"), "s3://weir/", "s3://"+l.env.Config.Bucket+"/",
		"=KEY", "="+s3.AccessKey, "'KEY'", "'"+s3.AccessKey+"'", "=SECRET", "="+s3.SecretKey, "'SECRET'", "'"+s3.SecretKey+"'",
	).Replace(code)
}

// quickStart has Java spend little on compiling and collecting.
var quickStart = []string{"-XX:TieredStopAtLevel=1", "-XX:ReservedCodeCacheSize=256m", "-XX:+UseSerialGC"}

func startKafka(t *testing.T) *localkafka.Kafka {
	t.Helper()
	kafka := &localkafka.Kafka{Java: weirtest.Tool(t, "java", "java"), Options: quickStart, Dir: t.TempDir()}
	broker, err := kafka.Broker(t.Context())
	weirtest.Must(t, err)
	proctest.Run(t, "kafka", broker)
	return kafka
}

func startConnect(env *weirtest.Env, kafka *localkafka.Kafka, connector string) *proctest.Process {
	env.T.Helper()
	worker, err := kafka.Worker(connector)
	weirtest.Must(env.T, err)
	worker.Env = noKeys(env)
	return proctest.Run(env.T, "connect", worker)
}

// java runs a program in testdata with one of the sets of jars that .ci/java lists.
func (l lake) java(jars, program string, args ...string) localstack.Command {
	t := l.env.T
	java := weirtest.Tool(t, "java", "java")
	source, err := filepath.Abs(filepath.Join("testdata", program))
	weirtest.Must(t, err)
	_, err = os.ReadFile(source) // so that go test knows when the program has changed
	weirtest.Must(t, err)
	folder := t.TempDir()
	return localstack.Command{
		Path: java, Dir: folder,
		Args: slices.Concat(quickStart, []string{
			"-Djava.io.tmpdir=" + folder, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
			"--add-opens=java.base/java.util=ALL-UNNAMED", "--add-opens=java.base/java.nio=ALL-UNNAMED", "--add-opens=java.base/java.lang=ALL-UNNAMED",
			"-cp", filepath.Join(filepath.Dir(java), "..", jars, "*"), source,
		}, args),
		Env: noKeys(l.env),
	}
}

// noKeys open nothing, so the catalog's must. They keep the credential chain from looking further.
func noKeys(env *weirtest.Env) []string {
	return []string{"AWS_ACCESS_KEY_ID=none", "AWS_SECRET_ACCESS_KEY=none", "AWS_REGION=" + env.Config.S3.Region, "AWS_EC2_METADATA_DISABLED=true"}
}

// wantNoOrphans waits until clean-up has left only live files in the folders where an engine has written.
func (l lake) wantNoOrphans(name string) {
	l.env.T.Helper()
	l.Patch(name, `{"retention": {"removedFileSeconds": 1, "commitSeconds": 1}}`)
	location, live := l.env.Table(name).Location, weirtest.Paths(l.List(name))
	isOrphan := func(key string) bool { return !slices.Contains(live, strings.TrimPrefix(key, location.Key)) }
	weirtest.Eventually(l.env.T, "the orphans are deleted", func() bool {
		return !slices.ContainsFunc(append(l.env.Keys(location.Join("data/")), l.env.Keys(location.Join("metadata/"))...), isOrphan)
	})
}

func span(from, to int64) (ids []int64) {
	for id := from; id < to; id++ {
		ids = append(ids, id)
	}
	return ids
}
