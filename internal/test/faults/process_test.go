package faults

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/weir/weir/internal/server"
	"github.com/weir/weir/internal/server/localstack"
	"github.com/weir/weir/internal/test/weirtest"
)

// process is a program that runs until the test ends.
type process struct {
	*localstack.Process
	t       testing.TB
	logFile string
}

func run(t testing.TB, name string, command localstack.Command) *process {
	t.Helper()
	p, err := tryRun(t, name, command)
	weirtest.Must(t, err)
	return p
}

// tryRun is safe in any goroutine.
func tryRun(t testing.TB, name string, command localstack.Command) (*process, error) {
	command.LogFile = filepath.Join(t.ArtifactDir(), name+".log")
	started, err := localstack.Run(t.Context(), command)
	if err != nil {
		return nil, err
	}
	p := &process{Process: started, t: t, logFile: command.LogFile}
	t.Cleanup(func() {
		if err := p.Kill(); err != nil {
			t.Error(err)
		}
		for _, line := range p.logged("panic") {
			t.Errorf("%s: %s", name, line)
		}
		if lines := p.logged(""); t.Failed() {
			t.Logf("the log of %s ends with:\n%s", name, strings.Join(lines[max(0, len(lines)-15):], ""))
		}
	})
	return p, nil
}

// logged returns the lines of the process's output that hold a text.
func (p *process) logged(text string) (lines []string) {
	p.t.Helper()
	output, err := os.ReadFile(p.logFile)
	weirtest.Must(p.t, err)
	for line := range strings.Lines(string(output)) {
		if strings.Contains(line, text) {
			lines = append(lines, line)
		}
	}
	return lines
}

func (p *process) url() string { return "http://" + p.Addr() }

func freeAddr(t testing.TB) string {
	t.Helper()
	addr, err := localstack.FreeAddr()
	weirtest.Must(t, err)
	return addr
}

// weirCommand has a bare environment, so that nothing but these stores can be reached.
func weirCommand(t testing.TB, stores server.StoreConfig, args ...string) localstack.Command {
	t.Helper()
	return localstack.Command{Path: program(t), Args: args, Env: []string{
		"WEIR_POSTGRES_URL=" + stores.PostgresURL, "WEIR_REDIS_URL=" + stores.RedisURL,
		"WEIR_S3_ENDPOINT=" + stores.S3.Endpoint, "WEIR_S3_REGION=" + stores.S3.Region, "WEIR_S3_BUCKET=" + stores.Bucket,
		"WEIR_S3_ACCESS_KEY=" + stores.S3.AccessKey, "WEIR_S3_SECRET_KEY=" + stores.S3.SecretKey,
	}}
}

func serveCommand(t testing.TB, stores server.StoreConfig, flags ...string) localstack.Command {
	t.Helper()
	addr := freeAddr(t)
	command := weirCommand(t, stores, append([]string{"serve", "--listen", addr}, flags...)...)
	command.Addr = addr
	return command
}

// serve runs a replica and returns it with a client.
func serve(env *weirtest.Env, name string, flags ...string) (*process, *weirtest.Client) {
	env.T.Helper()
	replica := run(env.T, name, serveCommand(env.T, env.Config.StoreConfig, flags...))
	return replica, env.Client(replica.url(), "")
}

func compactorCommand(t testing.TB, stores server.StoreConfig, url string) localstack.Command {
	t.Helper()
	return weirCommand(t, stores, "compactor", "--url", url, "--temp-dir", t.TempDir())
}

// balance runs nginx, as it is deployed, at addr.
func balance(t testing.TB, addr string, first, second *process) *process {
	t.Helper()
	deployed, err := os.ReadFile(filepath.Join(weirtest.Root(), "docs", "deploy", "nginx.conf"))
	weirtest.Must(t, err)
	config := writeFile(t, "nginx.conf", strings.NewReplacer(
		"weir-1:8080", first.Addr(), "weir-2:8080", second.Addr(), "listen 8080", "listen "+addr).Replace(string(deployed)))
	return run(t, "nginx", localstack.Command{
		Path: weirtest.Tool(t, "proxy", "nginx"), Args: []string{"-p", filepath.Dir(config), "-c", config, "-e", "stderr"},
		Addr: addr, OrphanSignal: syscall.SIGTERM,
	})
}

// writeFile makes a file in a folder of its own.
func writeFile(t testing.TB, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	weirtest.Must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}
