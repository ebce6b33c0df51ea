package weirtest

import (
	"context"
	"net/url"
	"os"
	"path/filepath"
	"sync"

	"github.com/weir/weir/internal/client/compactor"
	"github.com/weir/weir/internal/server"
	"github.com/weir/weir/internal/support/loop"
)

// Replica is a server in the test's process, with a client for it.
type Replica struct {
	*Client
	Server *server.Server
	// Stop shuts the server down. It is also called when the test ends.
	Stop   func()
	config server.Config
}

// Start runs a replica, with the installation's configuration as the tweaks leave it.
func (e *Env) Start(tweaks ...func(*server.Config)) *Replica {
	e.T.Helper()
	r := &Replica{config: e.Config}
	if e.Stack == shared.stack {
		// A new session costs Postgres more than most tests' queries. Tests with stores of their own keep the default.
		r.config.PostgresURL += "&pool_max_conns=5"
	}
	for _, tweak := range tweaks {
		tweak(&r.config)
	}
	r.run(e)
	r.Client = e.Client(r.Server.URL(), "")
	address, err := url.Parse(r.URL)
	Must(e.T, err)
	r.config.Listen = address.Host
	return r
}

// Brisk is a tweak for Start, for a test that waits for publishing or clean-up again and again.
func Brisk(config *server.Config) { config.Speedup = 4 }

// WithTokens is a tweak for Start that gives the replica a tokens file with this text.
func (e *Env) WithTokens(text string) func(*server.Config) {
	e.T.Helper()
	path := filepath.Join(e.T.TempDir(), "tokens")
	Must(e.T, os.WriteFile(path, []byte(text), 0o600))
	return func(config *server.Config) { config.TokensFile = path }
}

// TokensFile is the path of the replica's tokens.
func (r *Replica) TokensFile() string { return r.config.TokensFile }

// Restart stops the replica, if it runs, and starts it again at the same address.
func (r *Replica) Restart() {
	r.env.T.Helper()
	r.Stop()
	r.http.CloseIdleConnections()
	r.run(r.env)
}

func (r *Replica) run(e *Env) {
	e.T.Helper()
	running, err := server.New(e.T.Context(), r.config)
	Must(e.T, err)
	r.Server = running
	r.Stop = e.Background(running.Run)
}

// Services wires the parts of one more replica, for a test that calls them itself. None works in the background.
func (e *Env) Services(hook loop.Hook) *server.Services {
	config := e.Config
	config.Hook = hook
	return server.NewServices(e.Stores, config, nil, nil)
}

// Background runs work until the returned function is called or the test ends.
func (e *Env) Background(work func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	result := Later(func() error { return work(ctx) })
	stop = sync.OnceFunc(func() {
		cancel()
		if err := result(); err != nil {
			e.T.Error(err)
		}
	})
	e.T.Cleanup(stop)
	return stop
}

// Compactor runs a real compactor against the client's server.
func (c *Client) Compactor() (stop func()) {
	options := compactor.Options{Client: c.Conn, Objects: c.env.Stores.Objects, Concurrency: 2, TempDir: c.env.T.TempDir(), Log: c.env.Config.Log}
	return c.env.Background(func(ctx context.Context) error { return compactor.Run(ctx, options) })
}
