package uitest

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/dev/localstack"
	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/weirtest"
)

const markup = `<img src=x onerror=alert(1)>`

const tokens = `reader reader-token-0123456789
writer writer-token-0123456789 name=checkout
admin admin-token-0123456789
`

func TestMain(m *testing.M) { proctest.Main(m) }

func TestPagesNeedNoTokenAndAreLockedDown(t *testing.T) {
	env := weirtest.New(t)
	replica := env.Start(env.WithTokens(tokens))
	for _, path := range []string{"/", "/ui", "/ui/", "/ui/main.js", "/docs", "/docs/", "/docs/swagger-ui-bundle.js"} {
		header := replica.Do("GET "+path, "").Want(http.StatusOK).Header
		weirtest.Equal(t, path+" sniffing", header.Get("X-Content-Type-Options"), "nosniff")
		weirtest.Equal(t, path+" has a policy", strings.HasPrefix(header.Get("Content-Security-Policy"), "default-src 'none'"), true)
	}
	replica.Do("GET /ui/missing.js", "").Want(http.StatusNotFound)
}

func TestScriptsTypeCheck(t *testing.T) {
	main := filepath.Join(weirtest.Root(), "handlers", "pages", "static", "ui", "main.js")
	output, err := exec.CommandContext(t.Context(), weirtest.Tool(t, "node", "tsc"), "--noEmit", "--allowJs", "--checkJs", "--strict",
		"--noUnusedLocals", "--skipLibCheck", "--target", "es2024", "--lib", "es2024,dom,dom.iterable", main).CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}

func TestInBrowser(t *testing.T) {
	t.Parallel()
	browse := browser(t)
	env := weirtest.New(t)
	open, guarded := env.Start(), env.Start(env.WithTokens(tokens))

	open.Create("idle", `{"compaction": {"minFiles": 50}}`)
	open.Add("idle", markup, 3)

	open.Create("stuck", `{"partitionBy": ["day"], "compaction": {"maxAttempts": 1}, "throttle": {"slowFiles": 10, "stopFiles": 20}}`)
	open.Add("stuck", "day=1/"+markup, 30)
	job := open.Lease()
	open.Fail(job, api.Failure{Reason: "not Parquet: " + markup, BadInputs: []string{job.Inputs[0].Path}})
	open.Fail(open.Lease(), api.Failure{Reason: "out of memory: " + markup})
	env.Exec(`UPDATE jobs SET retry_at = retry_at + interval '1 hour'`) // it stays parked, however slow the browser

	open.Create("events", `{"verifyFiles": false, "partitionBy": ["day"], "schema": [{"name": "day", "type": "date"}, {"name": "clicks", "type": "long"}],
		"compaction": {"minFiles": 30}, "throttle": {"slowFiles": 500, "stopFiles": 2000}}`)
	env.Background(func(ctx context.Context) error { return traffic(ctx, open.Client) })
	browse("dashboard.mjs", open.URL, guarded.URL, markup)
}

// traffic commits to the table "events" and completes its jobs.
func traffic(ctx context.Context, client *weirtest.Client) error {
	for round := 0; ctx.Err() == nil; round++ {
		commits := make([]string, 20+round*7%13)
		for i := range commits {
			commits[i] = fmt.Sprintf(`{"table": "events", "add": [{"path": "day=2026-03-%02d/writer%d-%05d.parquet", "size": %d, "rows": 9000}]}`,
				16-i*i/150, i, round, 400_000+i*1000)
		}
		client.Do("POST /commits", `{"commits": [`+strings.Join(commits, ",")+`]}`)
		if round%8 == 0 {
			for _, job := range client.Poll("table=events&worker=compactor-1&max=10&wait=0") {
				client.Complete(job)
			}
		}
		time.Sleep(150 * time.Millisecond)
	}
	return nil
}

// browser returns a function that runs a script from testdata, or skips the test if a tool is missing.
func browser(t *testing.T) func(script string, args ...string) {
	modules := filepath.Join(filepath.Dir(weirtest.Tool(t, "node", "playwright-core")), "..", "node_modules")
	node, chromium := program(t, "node"), program(t, "chromium")
	return func(script string, args ...string) {
		command := exec.CommandContext(t.Context(), node, append([]string{filepath.Join("testdata", script)}, args...)...)
		command.Env = append(os.Environ(), "NODE_PATH="+modules, "CHROMIUM="+chromium)
		command.Stdout, command.Stderr = t.Output(), t.Output()
		weirtest.Must(t, command.Run())
	}
}

func program(t *testing.T, name string) string {
	path, err := localstack.Find(name)
	if err != nil && os.Getenv("WEIR_TEST_STRICT") != "1" {
		t.Skip(err)
	}
	weirtest.Must(t, err)
	return path
}
