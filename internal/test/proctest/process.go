// Package proctest runs weir, of this checkout or of the last release, and other programs as processes of a test.
package proctest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weir/weir/internal/dev/localstack"
	"github.com/weir/weir/internal/test/weirtest"
)

const (
	// exitLimit is what weir serve promises.
	exitLimit = 10 * time.Second
	// runLimit is far longer than any program should take, so that a slow machine fails no test.
	runLimit = 4 * time.Minute
)

// Process is a program that runs until the test ends.
type Process struct {
	*localstack.Process
	t       testing.TB
	logFile string
}

// Run starts a program and waits until it is ready. The name is that of its log.
func Run(t testing.TB, name string, command localstack.Command) *Process {
	t.Helper()
	p, err := TryRun(t, name, command)
	weirtest.Must(t, err)
	return p
}

// TryRun is Run for any goroutine.
func TryRun(t testing.TB, name string, command localstack.Command) (*Process, error) {
	command.LogFile = filepath.Join(t.ArtifactDir(), name+".log")
	started, err := localstack.Run(t.Context(), command)
	if err != nil {
		return nil, err
	}
	p := &Process{Process: started, t: t, logFile: command.LogFile}
	t.Cleanup(func() {
		if err := p.Kill(); err != nil {
			t.Error(err)
		}
		for _, line := range p.Logged("panic") {
			t.Errorf("%s: %s", name, line)
		}
		if t.Failed() {
			lines := p.Logged("")
			t.Logf("the log of %s ends with:\n%s", name, strings.Join(lines[max(0, len(lines)-15):], ""))
		}
	})
	return p, nil
}

// Output runs a program to its end and returns all that it printed. It ends the test unless the program succeeds.
func Output(t testing.TB, command localstack.Command) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), runLimit)
	defer cancel()
	cmd := exec.CommandContext(ctx, command.Path, command.Args...)
	cmd.Env = command.Env
	cmd.Dir = command.Dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%.300s: %v\n%s", cmd, err, output)
	}
	return string(output)
}

// Logged returns the lines of the process's output that hold a text.
func (p *Process) Logged(text string) (lines []string) {
	p.t.Helper()
	output, err := os.ReadFile(p.logFile)
	weirtest.Must(p.t, err)
	for line := range strings.Lines(string(output)) {
		if strings.Contains(line, text) {
			lines = append(lines, line)
		}
	}
	return lines
}

// PeakBytes is the most memory that the process has had resident. It skips the test except on Linux.
func (p *Process) PeakBytes() int64 {
	p.t.Helper()
	if runtime.GOOS != "linux" {
		p.t.Skip("memory is measured on Linux only")
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID()))
	if err != nil {
		p.t.Fatalf("the process has ended, perhaps for lack of memory: %v", err)
	}
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes int64
	_, err = fmt.Sscan(line, &kibibytes)
	weirtest.Must(p.t, err)
	return kibibytes << 10
}

// URL is where the process serves HTTP.
func (p *Process) URL() string { return "http://" + p.Addr() }

// Terminate sends SIGTERM, and requires a clean exit in time.
func (p *Process) Terminate() {
	p.t.Helper()
	weirtest.Must(p.t, p.Signal(syscall.SIGTERM))
	ctx, cancel := context.WithTimeout(p.t.Context(), exitLimit)
	defer cancel()
	if err := p.Wait(ctx); err != nil {
		p.t.Fatalf("no clean exit within %s of SIGTERM: %v", exitLimit, err)
	}
}

// FreeAddr returns a loopback address that nothing listens on.
func FreeAddr(t testing.TB) string {
	t.Helper()
	addr, err := localstack.FreeAddr()
	weirtest.Must(t, err)
	return addr
}

// WriteFile makes a file in a folder of its own.
func WriteFile(t testing.TB, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	weirtest.Must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}
