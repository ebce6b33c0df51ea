package localstack

import (
	"errors"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestFailedStartQuotesTheLog(t *testing.T) {
	addr, err := FreeAddr()
	must(t, err)
	_, err = Run(t.Context(), Command{
		Path: "/bin/sh", Args: []string{"-c", "echo bad setting >&2; exit 3"},
		Addr: addr, LogFile: filepath.Join(t.TempDir(), "log"),
	})
	if err == nil || !strings.Contains(err.Error(), "exit status 3") || !strings.Contains(err.Error(), "bad setting") {
		t.Errorf("got %v, want the exit status and the program's output", err)
	}
}

func TestStopEndsAFrozenProcess(t *testing.T) {
	p, err := Run(t.Context(), Command{Path: "sleep", Args: []string{"600"}})
	must(t, err)
	must(t, p.Signal(syscall.SIGSTOP))
	must(t, p.Stop())
	var exit *exec.ExitError
	if err := p.Wait(t.Context()); !errors.As(err, &exit) || exit.Sys().(syscall.WaitStatus).Signal() != syscall.SIGTERM {
		t.Errorf("got %v, want an end by SIGTERM", err)
	}
}
