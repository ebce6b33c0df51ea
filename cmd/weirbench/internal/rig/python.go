package rig

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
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

// RunFlink is RunScript for a Java program with Flink's jars, in a new folder.
func RunFlink[T any](ctx context.Context, site *Site, program string, args ...string) (result T, err error) {
	java, err := localstack.FindIn("java", "java")
	if err != nil {
		return result, MissingError{err}
	}
	folder, err := os.MkdirTemp(site.rig.dir, "flink")
	if err != nil {
		return result, err
	}
	defer os.RemoveAll(folder)
	if err := os.WriteFile(filepath.Join(folder, "Main.java"), []byte(program), 0o600); err != nil {
		return result, err
	}
	options := []string{
		"-Djava.io.tmpdir=" + folder, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
		"--add-opens=java.base/java.util=ALL-UNNAMED", "--add-opens=java.base/java.nio=ALL-UNNAMED",
		"-cp", filepath.Join(filepath.Dir(java), "..", "flink", "*"), "Main.java",
	}
	return runFor[T](ctx, site, folder, java, append(options, args...))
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
