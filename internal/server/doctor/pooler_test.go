package doctor_test

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/weir/weir/internal/dev/localstack"
	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/weirtest"
)

// behindPgBouncer gives the URL of the same database through a pooler in a mode.
func behindPgBouncer(t *testing.T, direct, mode string) string {
	program, addr := weirtest.Tool(t, "pooler", "pgbouncer"), proctest.FreeAddr(t)
	at, err := url.Parse(direct)
	weirtest.Must(t, err)
	password, _ := at.User.Password()
	_, port, _ := net.SplitHostPort(addr)
	config := fmt.Sprintf("[databases]\n* = host=%s port=%s user=%s password=%s\n[pgbouncer]\n"+
		"listen_addr = 127.0.0.1\nlisten_port = %s\nunix_socket_dir =\nauth_type = any\npool_mode = %s\n",
		at.Hostname(), at.Port(), at.User.Username(), password, port, mode)
	if os.Geteuid() == 0 {
		config += "user = nobody\n"
	}
	proctest.Run(t, "pgbouncer", localstack.Command{
		Path: program, Args: []string{proctest.WriteFile(t, "pgbouncer.ini", config)}, Addr: addr,
		Env: []string{weirtest.LibraryPath(t, filepath.Join(filepath.Dir(program), ".."))},
	})
	at.Host = addr
	return at.String()
}

func TestOnlyAPoolerThatKeepsSessionsPasses(t *testing.T) {
	for mode, want := range map[string][]string{"session": nil, "transaction": {"Postgres keeps sessions"}} {
		t.Run(mode, func(t *testing.T) {
			config := weirtest.New(t).Config.StoreConfig
			config.PostgresURL = behindPgBouncer(t, config.PostgresURL, mode)
			weirtest.Equal(t, "failures", failures(t, config), want)
		})
	}
}
