// Package release gets Weir's releases from the repository's history, for tests and benchmarks.
//
// The source and the program are kept in the user's cache folder. Each is renamed into place once it is whole, so any
// number of processes may ask at once, and the folder may be deleted between runs.
package release

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

// Commit names a release.
type Commit string

// The releases, from the oldest.
const (
	First Commit = "c7813995e98346131cbfe8066c8cfcbc2476cef9"
	Last  Commit = "dce2b8f19632f10b5646149bca2d771e9d699b30"
)

// Short is the commit as the manual names it.
func (c Commit) Short() string { return string(c[:7]) }

// ErrNoHistory means that the working directory is not in a clone that has the release.
var ErrNoHistory = errors.New("the release is not in this checkout's history; use a full clone, or git fetch --unshallow")

// Source returns a folder with the release's files, which callers must not change.
func (c Commit) Source(ctx context.Context) (string, error) {
	if _, err := run(ctx, ".", "git", "cat-file", "-e", string(c)); err != nil {
		return "", fmt.Errorf("%w (%w)", ErrNoHistory, err)
	}
	return c.cached("source", func(path string) error { return c.extract(ctx, path) })
}

// Weir returns the path of the release's weir program.
func (c Commit) Weir(ctx context.Context) (string, error) {
	source, err := c.Source(ctx)
	if err != nil {
		return "", err
	}
	// A benchmark must not compare the work of two compilers.
	name := fmt.Sprintf("weir-%s-%s-%s", runtime.Version(), runtime.GOOS, runtime.GOARCH)
	return c.cached(name, func(path string) error {
		_, err := run(ctx, source, "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", path, "./cmd/weir")
		return err
	})
}

func (c Commit) extract(ctx context.Context, into string) error {
	// From a subfolder, git would archive only that.
	root, err := run(ctx, ".", "git", "rev-parse", "--show-toplevel")
	if err != nil {
		return err
	}
	archive, err := run(ctx, strings.TrimSpace(string(root)), "git", "archive", "--format=zip", string(c))
	if err != nil {
		return err
	}
	files, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	if err != nil {
		return fmt.Errorf("read git's archive: %w", err)
	}
	return os.CopyFS(into, files)
}

// cached returns the path of a file or folder in the cache, after calling create if it is missing.
func (c Commit) cached(name string, create func(path string) error) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("find a folder for the release: %w", err)
	}
	dir := filepath.Join(cache, "weir", "release-"+string(c))
	path := filepath.Join(dir, name)
	if exists(path) {
		return path, nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	scratch, err := os.MkdirTemp(dir, "scratch")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(scratch)
	draft := filepath.Join(scratch, name)
	if err := create(draft); err != nil {
		return "", fmt.Errorf("make the release's %s: %w", name, err)
	}
	// Another process may have been faster.
	err = os.Rename(draft, path)
	if err != nil && !exists(path) {
		return "", err
	}
	return path, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// run returns a program's standard output.
func run(ctx context.Context, dir, program string, args ...string) ([]byte, error) {
	var complaints bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "GOWORK=off")
	cmd.Stderr = &complaints
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w %s", program, args[0], err, bytes.TrimSpace(complaints.Bytes()))
	}
	return output, nil
}
