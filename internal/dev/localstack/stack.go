// Package localstack runs Redis, Postgres and an S3 server on loopback, for
// `weir dev`, tests and benchmarks.
//
// A folder belongs to one stack at a time. It keeps the data, the logs, the
// generated credentials and the ports, so a later stack finds all as it was.
// No child outlives Stop, nor, on Linux, the program that started it.
package localstack

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
)

// Options configure a stack.
type Options struct {
	// Dir holds everything the stack keeps. It is created if missing.
	Dir string
	// Log receives a few lines at start-up. Nil discards them.
	Log *slog.Logger
	// EmbeddedS3 gives a new Dir the embedded S3 server even if MinIO is installed.
	EmbeddedS3 bool
	// PostgresEnv is added to the environment of the Postgres server.
	PostgresEnv []string
	// Disposable puts speed first: Postgres and Redis do not wait for the disk, so a crash may lose their data.
	Disposable bool
}

// Stack is a running set of stores.
type Stack struct {
	// PostgresURL names a superuser and the database "postgres".
	PostgresURL string
	RedisURL    string
	// S3Endpoint is a URL. No bucket exists at first.
	S3Endpoint  string
	S3Region    string
	S3AccessKey string
	S3SecretKey string
	// EmbeddedS3 reports that the S3 server runs in this process, in MinIO's place.
	EmbeddedS3 bool

	Postgres, Redis, S3 *Process

	dir        string
	log        *slog.Logger
	lock       *dirLock
	disposable bool
	// postgresBin is the folder from which Postgres runs.
	postgresBin string

	mu       sync.Mutex
	releases []func() error
}

// Start starts the three stores and returns once all of them answer.
// The context bounds start-up only; the stores run until Stop.
func Start(ctx context.Context, opts Options) (*Stack, error) {
	if opts.Dir == "" {
		return nil, errors.New("the local stores need a folder for their data")
	}
	dir, err := filepath.Abs(opts.Dir)
	if err != nil {
		return nil, err
	}
	s := &Stack{dir: dir, log: opts.Log, disposable: opts.Disposable}
	if s.log == nil {
		s.log = slog.New(slog.DiscardHandler)
	}
	if err := s.start(ctx, opts); err != nil {
		return nil, errors.Join(err, s.Stop())
	}
	return s, nil
}

func (s *Stack) start(ctx context.Context, opts Options) error {
	// Nothing starts unless all can, or a folder would be tied to the embedded S3 server before MinIO is installed.
	postgres, noPostgres := findPostgres(ctx, s.path("postgres"))
	redis, noRedis := findRedis(ctx)
	if err := errors.Join(noPostgres, noRedis); err != nil {
		return err
	}
	if err := os.MkdirAll(s.path("logs"), 0o700); err != nil {
		return err
	}
	lock, err := lockDir(ctx, s.dir)
	if err != nil {
		return err
	}
	s.lock = lock
	s.onStop(lock.release)

	st, err := loadState(s.path(stateFile))
	if err != nil {
		return err
	}
	for _, port := range []*int{&st.PostgresPort, &st.RedisPort, &st.S3Port} {
		var claim io.Closer
		if *port, claim, err = claimPort(*port); err != nil {
			return err
		}
		s.onStop(claim.Close)
	}
	if err := st.save(s.path(stateFile)); err != nil {
		return err
	}

	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error { return s.startPostgres(ctx, postgres, st, opts.PostgresEnv) })
	g.Go(func() error { return s.startRedis(ctx, redis, st) })
	g.Go(func() error { return s.startS3(ctx, st, opts.EmbeddedS3) })
	if err := g.Wait(); err != nil {
		return err
	}
	s.log.Info("local stores are ready", "dir", s.dir,
		"postgres", s.Postgres.Addr(), "redis", s.Redis.Addr(), "s3", s.S3.Addr())
	return nil
}

// Stop shuts the stores down and frees the folder. Calling it again does nothing.
func (s *Stack) Stop() error {
	s.mu.Lock()
	defer s.mu.Unlock()

	stores := []*Process{s.Postgres, s.Redis, s.S3}
	errs := make([]error, len(stores))
	var wg sync.WaitGroup
	for i, p := range stores {
		if p != nil {
			wg.Go(func() { errs[i] = p.Stop() })
		}
	}
	wg.Wait()

	for _, release := range slices.Backward(s.releases) {
		errs = append(errs, release())
	}
	s.releases = nil
	if err := errors.Join(errs...); err != nil {
		return fmt.Errorf("stop the local stores: %w", err)
	}
	return nil
}

// onStop registers work for Stop to do once the stores have exited.
func (s *Stack) onStop(release func() error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.releases = append(s.releases, release)
}

func (s *Stack) path(elem ...string) string {
	return filepath.Join(s.dir, filepath.Join(elem...))
}

// command holds what the stores' commands share. The environment is bare, so
// that the user's PG* and MINIO_* variables cannot redirect a store.
func (s *Stack) command(name, program string) Command {
	return Command{
		Path:    program,
		Env:     []string{"PATH=/usr/bin:/bin", "LC_ALL=C"},
		LogFile: s.path("logs", name+".log"),
		// Stores inherit the lock, so the folder stays taken while any is alive.
		files: []*os.File{s.lock.file},
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
