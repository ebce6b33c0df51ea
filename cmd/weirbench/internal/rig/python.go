package rig

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/weir/weir/internal/dev/localstack"
)

// scriptTimeout ends a script that hangs.
const scriptTimeout = 5 * time.Minute

// MissingError says that an optional tool is not installed, and how to get it.
type MissingError struct{ error }

// Python names the tool set whose interpreter runs a script.
type Python string

// The tool sets of .ci/tools that have one.
const (
	Readers Python = "readers"
	DuckDB  Python = "duckdb"
	Peers   Python = "peers"
)

// RunScript runs a script with the site's stores in its WEIR_* variables, and decodes the JSON that it prints. It may fail with
// a MissingError.
func RunScript[T any](ctx context.Context, site *Site, python Python, script string, args ...string) (result T, err error) {
	path, err := localstack.FindIn(string(python), "python")
	if err != nil {
		return result, MissingError{err}
	}
	return runFor[T](ctx, site, site.rig.dir, path, append([]string{"-I", "-c", script}, args...))
}

func runFor[T any](ctx context.Context, site *Site, folder, program string, args []string) (result T, err error) {
	ctx, cancel := context.WithTimeout(ctx, scriptTimeout)
	defer cancel()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = folder
	cmd.Env = append(site.rig.environment(), site.variables()...)
	cmd.Stderr = &stderr
	// A group of its own lets the script's workers be ended with it.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	out, err := cmd.Output()
	if err != nil {
		return result, fmt.Errorf("%s: %w\n%s", filepath.Base(program), err, stderr.Bytes()[max(0, stderr.Len()-2000):])
	}
	return result, json.Unmarshal(out, &result)
}
