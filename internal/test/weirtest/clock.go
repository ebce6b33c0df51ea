package weirtest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"
)

// Clock is the clock that one Postgres sees, through libfaketime. No other process is affected.
type Clock struct{ file string }

// NewWithClock is NewAlone with a Postgres whose clock can be stepped. It has no Stores until Migrate.
func NewWithClock(t testing.TB) (*Env, *Clock) {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("libfaketime is preloaded on Linux only")
	}
	library, err := os.ReadFile(filepath.Join(filepath.Dir(Tool(t, "faketime", "faketime")), "..", "lib", "faketime", "libfaketime.so.1"))
	Must(t, err)
	// Postgres may run under an account that can reach neither the checkout nor the test's folder.
	dir, err := os.MkdirTemp("/var/tmp", "weir-clock-")
	Must(t, err)
	t.Cleanup(func() { Must(t, os.RemoveAll(dir)) })
	clock, preload := &Clock{file: filepath.Join(dir, "offset")}, filepath.Join(dir, "libfaketime.so.1")
	Must(t, errors.Join(os.Chmod(dir, 0o755), writeForAll(preload, library), clock.Set(0))) //nolint:gosec // holds no secret
	return newAlone(t, []string{
		"LD_PRELOAD=" + preload, "FAKETIME_TIMESTAMP_FILE=" + clock.file,
		// As in a real step, all sessions see it at once, and only the time of day moves.
		"FAKETIME_NO_CACHE=1", "DONT_FAKE_MONOTONIC=1", "NO_FAKE_STAT=1",
	}), clock
}

// Set puts the clock so far ahead of the true time, in whole seconds. It lasts through a restart of Postgres.
func (c *Clock) Set(ahead time.Duration) error {
	if err := writeForAll(c.file+".new", fmt.Appendf(nil, "%+d\n", int64(ahead.Seconds()))); err != nil {
		return err
	}
	return os.Rename(c.file+".new", c.file)
}

// writeForAll makes a file that every account can read, whatever the umask.
func writeForAll(path string, data []byte) error {
	return errors.Join(os.WriteFile(path, data, 0o600), os.Chmod(path, 0o644)) //nolint:gosec // holds no secret
}
