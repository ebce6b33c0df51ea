package localstack

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

const (
	minPostgresMajor = 15
	postgresRole     = "weir"
)

// Durability is left at Postgres's defaults.
var postgresSettings = []string{
	"listen_addresses=127.0.0.1",
	"unix_socket_directories=",
	"max_connections=300",
	"shared_buffers=256MB",
	"max_wal_size=2GB",
}

func (s *Stack) startPostgres(ctx context.Context, program string, st state, env []string) error {
	data := s.path("postgres")
	account, err := postgresAccount()
	if err != nil {
		return err
	}
	s.postgresBin, err = s.reachableBin(ctx, account, program)
	if err != nil {
		return err
	}
	if !exists(data) {
		if err := s.initPostgres(ctx, account, s.postgresBin, data, st.PostgresPassword); err != nil {
			return err
		}
	}
	s.PostgresURL = fmt.Sprintf("postgres://%s:%s@%s/postgres?sslmode=disable", postgresRole, st.PostgresPassword, loopback(st.PostgresPort))
	s.Postgres, err = s.runPostgres(ctx, account, data, st.PostgresPort, env)
	return err
}

func (s *Stack) runPostgres(ctx context.Context, account *syscall.Credential, data string, port int, env []string, settings ...string) (*Process, error) {
	c := s.postgresCommand(account, filepath.Join(s.postgresBin, "postgres"))
	data, err := s.handOver(&c, data)
	if err != nil {
		return nil, err
	}
	c.Args = []string{"-D", data, "-p", strconv.Itoa(port)}
	for _, setting := range slices.Concat(postgresSettings, settings) {
		c.Args = append(c.Args, "-c", setting)
	}
	if s.disposable {
		c.Args = append(c.Args, "-c", "fsync=off", "-c", "full_page_writes=off")
	}
	c.Env = append(c.Env, env...)
	c.Addr = loopback(port)
	c.Ready = postgresProbe
	c.StopSignal = syscall.SIGINT    // does not wait for clients
	c.OrphanSignal = syscall.SIGQUIT // ends busy backends too, unlike SIGKILL
	return Run(ctx, c)
}

func (s *Stack) postgresCommand(account *syscall.Credential, program string) Command {
	c := s.command("postgres", program)
	c.user = account
	c.Dir = "/" // the account may have no access to the working directory
	c.Env = append(c.Env, "TZ=GMT")
	return c
}

// findPostgres picks the major version that made data, or any recent one if
// there is no data yet.
func findPostgres(ctx context.Context, data string) (string, error) {
	text, err := os.ReadFile(filepath.Join(data, "PG_VERSION"))
	if errors.Is(err, fs.ErrNotExist) {
		return findVersion(ctx, "postgres", fmt.Sprintf("%d or later", minPostgresMajor),
			func(major int) bool { return major >= minPostgresMajor })
	}
	if err != nil {
		return "", err
	}
	made := strings.TrimSpace(string(text))
	return findVersion(ctx, "postgres", fmt.Sprintf("%s exactly, which made %s,", made, data),
		func(major int) bool { return strconv.Itoa(major) == made })
}

// initPostgres builds the cluster under another name, so that an interrupted
// start leaves nothing that looks like data.
func (s *Stack) initPostgres(ctx context.Context, account *syscall.Credential, bin, data, password string) error {
	draft, passwordFile := data+".new", data+".password"
	if err := errors.Join(os.RemoveAll(draft), os.Mkdir(draft, 0o700)); err != nil {
		return err
	}
	if err := os.WriteFile(passwordFile, []byte(password), 0o600); err != nil {
		return err
	}
	defer os.Remove(passwordFile)

	c := s.postgresCommand(account, filepath.Join(bin, "initdb"))
	draftArg, err := s.handOver(&c, draft)
	if err != nil {
		return err
	}
	passwordArg, err := s.handOver(&c, passwordFile)
	if err != nil {
		return err
	}
	c.Args = []string{
		"--pgdata", draftArg, "--username", postgresRole, "--pwfile", passwordArg,
		"--auth", "scram-sha-256", "--encoding", "UTF8", "--locale", "C", "--no-instructions",
	}
	if s.disposable {
		c.Args = append(c.Args, "--no-sync")
	}
	if err := runToEnd(ctx, c); err != nil {
		return err
	}
	return os.Rename(draft, data)
}

// postgresProbe opens a session. Postgres asks for a password only once it is
// done starting and recovering; until then it answers with an error.
func postgresProbe(ctx context.Context, addr string) error {
	const protocol3, authenticationRequest = 3 << 16, 'R'
	params := "user\x00" + postgresRole + "\x00database\x00postgres\x00\x00"
	startup := binary.BigEndian.AppendUint32(nil, uint32(8+len(params)))
	startup = binary.BigEndian.AppendUint32(startup, protocol3)
	return exchange(ctx, addr, append(startup, params...), func(r *bufio.Reader) error {
		kind, err := r.ReadByte()
		if err == nil && kind != authenticationRequest {
			return errors.New("it does not accept sessions yet")
		}
		return err
	})
}
