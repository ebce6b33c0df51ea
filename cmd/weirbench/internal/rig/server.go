package rig

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/dev/localstack"
)

// Server is a running `weir serve`, with a client that does not retry: a benchmark must not hide failures.
type Server struct {
	*localstack.Process
	Site *Site
	API  *api.Conn

	pprofAddr string
}

// Serve starts a replica.
func (s *Site) Serve(ctx context.Context, flags ...string) (*Server, error) {
	addr, err := localstack.FreeAddr()
	if err != nil {
		return nil, err
	}
	replica := &Server{Site: s}
	args := append([]string{"serve", "--listen", addr}, flags...)
	if s.rig.options.ProfileDir != "" {
		if replica.pprofAddr, err = localstack.FreeAddr(); err != nil {
			return nil, err
		}
		args = append(args, "--pprof-listen", replica.pprofAddr)
	}
	replica.Process, err = s.weir(ctx, localstack.Command{Args: args, Addr: addr, Ready: localstack.HTTPProbe("/readyz")})
	if err != nil {
		return nil, err
	}
	replica.API, err = api.Connect(replica.URL(), api.WithPatience(0), api.WithToken(s.token))
	return replica, err
}

// URL is where the server listens.
func (s *Server) URL() string { return "http://" + s.Addr() }

// Compactor starts a `weir compactor` for the server.
func (s *Server) Compactor(ctx context.Context) (*localstack.Process, error) {
	return s.Site.weir(ctx, localstack.Command{Args: []string{"compactor", "--url", s.URL()}})
}

// Put runs `weir put` to its end, and gives its peak memory.
func (s *Server) Put(ctx context.Context, table, path string) (peakBytes float64, err error) {
	cmd := exec.CommandContext(ctx, s.Site.rig.options.Weir, "put", table, path, "--url", s.URL())
	cmd.Env = s.Site.rig.environment()
	output, err := cmd.CombinedOutput()
	if err != nil {
		return 0, fmt.Errorf("weir put: %w\n%s", err, output)
	}
	return float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) * 1024, nil
}

// CreateTables makes tables with settings given as JSON.
func (s *Server) CreateTables(ctx context.Context, settings string, names ...string) error {
	for _, name := range names {
		if _, err := s.Do(ctx, http.MethodPut, "/tables/"+name, settings); err != nil {
			return err
		}
	}
	return nil
}

// Table reads a table's status.
func (s *Server) Table(ctx context.Context, name string) (api.Table, error) {
	return api.Value(s.API.GetTableWithResponse(ctx, name))
}

// Files counts the live files of some tables.
func (s *Server) Files(ctx context.Context, names ...string) (files int64, err error) {
	for _, name := range names {
		status, err := s.Table(ctx, name)
		if err != nil {
			return 0, err
		}
		files += status.Files
	}
	return files, nil
}

// CheckFiles fails unless the tables hold exactly so many files between them.
func (s *Server) CheckFiles(ctx context.Context, want int64, names ...string) error {
	files, err := s.Files(ctx, names...)
	if err == nil && files != want {
		err = fmt.Errorf("the server counts %d files, but its verdicts add up to %d", files, want)
	}
	return err
}

// CheckRows fails unless a table has exactly so many.
func (s *Server) CheckRows(ctx context.Context, want int64, name string) error {
	status, err := s.Table(ctx, name)
	if err == nil && status.Rows != want {
		err = fmt.Errorf("the table has %d rows of %d", status.Rows, want)
	}
	return err
}

// Do sends a request and returns the reply's body unparsed. Any status but 2xx is an error.
func (s *Server) Do(ctx context.Context, method, path, body string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, s.URL()+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	if s.Site.token != "" {
		request.Header.Set("Authorization", "Bearer "+s.Site.token)
	}
	return Send(request)
}

var client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}

// Send is like Server.Do, for any request.
func Send(request *http.Request) ([]byte, error) {
	reply, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if err == nil && reply.StatusCode/100 != 2 {
		err = fmt.Errorf("%s %s: %s: %.300s", request.Method, request.URL.Path, reply.Status, body)
	}
	return body, err
}

// ExecSQL runs a statement in the server's database.
func (s *Server) ExecSQL(ctx context.Context, statement string) error {
	conn, err := pgx.Connect(ctx, s.Site.PostgresURL)
	if err != nil {
		return err
	}
	_, err = conn.Exec(ctx, statement)
	return errors.Join(err, conn.Close(ctx))
}
