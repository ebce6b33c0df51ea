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

// Python is the interpreter of one tool set.
type Python struct{ path string }

// FindPython fails with a MissingError.
func FindPython(toolSet string) (Python, error) {
	path, err := localstack.FindIn(toolSet, "python")
	if err != nil {
		return Python{}, MissingError{err}
	}
	return Python{path}, nil
}

// RunScript runs a script with the site's stores in its WEIR_* variables, and decodes the JSON that it prints.
func RunScript[T any](ctx context.Context, site *Site, python Python, script string, args ...string) (T, error) {
	return runFor[T](ctx, site, site.rig.dir, python.path, append([]string{"-I", "-c", script}, args...))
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
