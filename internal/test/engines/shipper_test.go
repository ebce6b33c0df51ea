package engines

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weir/weir/internal/dev/localstack"
	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/weirtest"
)

func TestSyslogNGLandsAChangingStreamAcrossAReplicasDeath(t *testing.T) {
	const events = 3000
	env := newEnv(t)
	tokensFile := proctest.WriteFile(t, "tokens", "admin ADMIN\nsender TOKEN")
	doomed, _ := proctest.Current.Serve(env, "doomed", "--tokens-file", tokensFile)
	survivor, _ := proctest.Current.Serve(env, "survivor", "--tokens-file", tokensFile)
	balancer := proctest.Balance(t, proctest.FreeAddr(t), doomed, survivor)
	l := lake{Client: env.Client(survivor.URL(), "ADMIN"), env: env, url: balancer.URL()}
	l.Create("app", `{"schema": [{"name": "id", "type": "long"}, {"name": "at", "type": "timestamp"}], "partitionBy": ["day(at)"],
		"ingest": {"unknownFields": "add"}}`)

	logFile, err := os.Create(filepath.Join(t.TempDir(), "app.log"))
	weirtest.Must(t, err)
	defer logFile.Close()
	startSyslogNG(t, strings.ReplaceAll(l.snippetIn("events.md", "### syslog-ng"), "/var/log/app.log", logFile.Name()))
	logEvents := func(from, to int, fields string) {
		for id := from; id < to; id++ {
			_, err := fmt.Fprintf(logFile, `{"id": %d, %s}`+"\n", id, fields)
			weirtest.Must(t, err)
			time.Sleep(time.Millisecond)
		}
	}
	logEvents(0, 1000, `"status": 200`)
	weirtest.Eventually(t, "the first events land", func() bool { return l.Table("app").Rows > 0 })
	logEvents(1000, 1500, `"status": 200, "user": {"name": "ann"}`)
	// It stands still first, so that it dies with a batch in hand.
	weirtest.Must(t, doomed.Signal(syscall.SIGSTOP))
	logEvents(1500, events, `"status": "timeout", "user": {"name": "ann", "age": 40}`)
	time.Sleep(2 * time.Second)
	weirtest.Must(t, doomed.Kill())
	_, err = logFile.WriteString(`{"id": 1, "sta` + "\n")
	weirtest.Must(t, err)

	duck := l.engine("duckdb")
	duck(strings.ReplaceAll(l.snippet("DuckDB"), "'TOKEN'", "'ADMIN'"))
	weirtest.Eventually(t, "every line has landed", func() bool {
		return duck("SELECT count(DISTINCT id), bool_or(id IS NULL) FROM weir.default.app") == fmt.Sprint(events, ",True")
	})
	weirtest.Equal(t, "the events", duck(`SELECT count(DISTINCT id), status, "user".name, "user".age, _rescued FROM weir.default.app
		WHERE "at" IS NOT NULL GROUP BY ALL ORDER BY min(id)`),
		`1000,200,None,None,None 500,200,ann,None,None 1500,None,ann,40,{"status":"timeout"} 0,None,None,None,None`)
	weirtest.Equal(t, "the cut line", duck("SELECT DISTINCT message FROM weir.default.app WHERE id IS NULL"), `{"id": 1, "sta`)
}

// startSyslogNG runs the program from its unpacked packages.
func startSyslogNG(t *testing.T, config string) {
	program, state := weirtest.Tool(t, "shipper", "syslog-ng"), t.TempDir()
	root := filepath.Join(filepath.Dir(program), "..")
	proctest.Run(t, "syslog-ng", localstack.Command{
		Path: program, Env: []string{weirtest.LibraryPath(t, root, "usr/lib/syslog-ng")},
		Args: []string{
			"--foreground", "--stderr", "--no-caps", "--module-path", filepath.Dir(weirtest.Glob(t, root, "usr/lib/syslog-ng/*/libhttp.so")[0]),
			"--cfgfile", proctest.WriteFile(t, "syslog-ng.conf", config),
			"--persist-file", filepath.Join(state, "persist"), "--pidfile", filepath.Join(state, "pid"), "--control", filepath.Join(state, "ctl"),
		},
	})
}
