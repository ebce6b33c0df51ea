package proctest

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/weir/weir/internal/dev/localstack"
	"github.com/weir/weir/internal/test/weirtest"
)

// Balance runs nginx, as it is deployed, at addr.
func Balance(t testing.TB, addr string, first, second *Process) *Process {
	t.Helper()
	deployed, err := os.ReadFile(filepath.Join(weirtest.Root(), "docs", "deploy", "nginx.conf"))
	weirtest.Must(t, err)
	config := WriteFile(t, "nginx.conf", strings.NewReplacer(
		"weir-1:8080", first.Addr(), "weir-2:8080", second.Addr(), "listen 8080", "listen "+addr).Replace(string(deployed)))
	return Run(t, "nginx", localstack.Command{
		Path: weirtest.Tool(t, "proxy", "nginx"), Args: []string{"-p", filepath.Dir(config), "-c", config, "-e", "stderr"},
		Addr: addr, OrphanSignal: syscall.SIGTERM,
	})
}
