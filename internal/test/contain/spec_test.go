package contain

import (
	"cmp"
	"os"
	"path/filepath"
	"testing"

	"github.com/weir/weir/internal/dev/localstack"
	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/weirtest"
)

// TestSchemathesisFindsNoBrokenReply makes requests up from openapi.yaml. WEIR_FUZZ_SEED and WEIR_FUZZ_EXAMPLES make it look elsewhere, or longer.
func TestSchemathesisFindsNoBrokenReply(t *testing.T) {
	program, env := weirtest.Tool(t, "fuzzer", "schemathesis"), newEnv(t)
	replica, weir := subject.Serve(env, "replica", "--max-wait", "1")
	weir.Create("events", `{"schema": [{"name": "day", "type": "date"}, {"name": "clicks", "type": "long"}], "partitionBy": ["day"], "verifyFiles": false}`)
	weir.Append("events", "id=first", `{"day": "2001-01-01", "clicks": 1}`)
	weir.Do("PUT /tables/events/stages/backfill", "{}")
	config, err := filepath.Abs(filepath.Join("testdata", "schemathesis.toml"))
	weirtest.Must(t, err)
	t.Log(proctest.Output(t, localstack.Command{
		Path: program, Dir: t.TempDir(), Env: []string{"HOME=" + t.TempDir(), "NO_COLOR=1"},
		Args: []string{
			"--config-file", config, "run", filepath.Join(weirtest.Root(), "openapi.yaml"), "--url", replica.URL(),
			"--seed", cmp.Or(os.Getenv("WEIR_FUZZ_SEED"), "1"), "--max-examples", cmp.Or(os.Getenv("WEIR_FUZZ_EXAMPLES"), "10"),
		},
	}))
	weirtest.Equal(t, "failures in the replica's log", replica.Logged("a request failed"), nil)
}
