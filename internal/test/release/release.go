// Package release gets Weir's last release from the repository's history, for tests and benchmarks. It is not offered
// to other programs.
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

// Commit is the last release.
const Commit = "c7813995e98346131cbfe8066c8cfcbc2476cef9"

// ErrNoHistory means that the working directory is not in a clone that has Commit.
var ErrNoHistory = errors.New("the last release, commit " + Commit[:7] + ", is not in this checkout's history; use a full clone, or git fetch --unshallow")

// Source returns a folder with the release's files, which callers must not change.
func Source(ctx context.Context) (string, error) {
	if _, err := run(ctx, ".", "git", "cat-file", "-e", Commit); err != nil {
		return "", fmt.Errorf("%w (%w)", ErrNoHistory, err)
	}
	return cached("source", func(path string) error { return extract(ctx, path) })
}

// Weir returns the path of the release's weir program.
func Weir(ctx context.Context) (string, error) {
	source, err := Source(ctx)
	if err != nil {
		return "", err
	}
	// A benchmark must not compare the work of two compilers.
	name := fmt.Sprintf("weir-%s-%s-%s", runtime.Version(), runtime.GOOS, runtime.GOARCH)
	return cached(name, func(path string) error {
		_, err := run(ctx, source, "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", path, "./cmd/weir")
		return err
	})
}

func extract(ctx context.Context, into string) error {
	// From a subfolder, git would archive only that.
	root, err := run(ctx, ".", "git", "rev-parse", "--show-toplevel")
	if err != nil {
		return err
	}
	archive, err := run(ctx, strings.TrimSpace(string(root)), "git", "archive", "--format=zip", Commit)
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
func cached(name string, create func(path string) error) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("find a folder for the release: %w", err)
	}
	dir := filepath.Join(cache, "weir", "release-"+Commit)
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
