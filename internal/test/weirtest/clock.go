package weirtest

import (
	"bytes"
	_ "embed"
	"encoding/binary"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
	"time"
)

//go:embed testdata/clock.c
var clockSource []byte

// Clock is the clock that one Postgres sees. No other process is affected.
type Clock struct{ file *os.File }

// NewWithClock is NewAlone with a Postgres whose clock can be stepped. It has no Stores until Migrate.
func NewWithClock(t testing.TB) (*Env, *Clock) {
	t.Helper()
	compiler, err := exec.LookPath("cc")
	if runtime.GOOS != "linux" || err != nil && !strict() {
		t.Skip("stepping the clock needs Linux and a C compiler")
	}
	Must(t, err)
	// Postgres may run under an account that can reach neither the checkout nor the test's folder.
	dir, err := os.MkdirTemp("/var/tmp", "weir-clock-")
	Must(t, err)
	t.Cleanup(func() { Must(t, os.RemoveAll(dir)) })
	library := filepath.Join(dir, "clock.so")
	compile := exec.CommandContext(t.Context(), compiler, "-shared", "-fPIC", "-o", library, "-x", "c", "-", "-ldl")
	compile.Stdin, compile.Stderr = bytes.NewReader(clockSource), t.Output()
	Must(t, compile.Run())
	file, err := os.Create(filepath.Join(dir, "ahead"))
	Must(t, err)
	t.Cleanup(func() { Must(t, file.Close()) })
	clock := &Clock{file}
	Must(t, errors.Join(clock.Set(0), os.Chmod(dir, 0o755), os.Chmod(library, 0o755), file.Chmod(0o644))) //nolint:gosec // holds no secret
	return newAlone(t, []string{"LD_PRELOAD=" + library, "WEIR_CLOCK_FILE=" + file.Name()}), clock
}

// Set puts the clock so far ahead of the true time, in whole seconds. It lasts through a restart of Postgres.
func (c *Clock) Set(ahead time.Duration) error {
	_, err := c.file.WriteAt(binary.NativeEndian.AppendUint64(nil, uint64(ahead/time.Second)), 0)
	return err
}
