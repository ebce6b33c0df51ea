package faults

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/weir/weir/internal/test/weirtest"
)

var built struct {
	once sync.Once
	dir  string
	err  error
}

func TestMain(m *testing.M) {
	weirtest.Main(m, func() error { return os.RemoveAll(built.dir) })
}

// program builds the weir command once, and returns its path.
func program(t testing.TB) string {
	t.Helper()
	built.once.Do(func() {
		if built.dir, built.err = os.MkdirTemp("", "weir-faults"); built.err != nil {
			return
		}
		build := exec.Command("go", "build", "-buildvcs=false", "-o", built.dir, "./cmd/weir")
		build.Dir = weirtest.Root()
		if output, err := build.CombinedOutput(); err != nil {
			built.err = fmt.Errorf("build weir: %w\n%s", err, output)
		}
	})
	weirtest.Must(t, built.err)
	return filepath.Join(built.dir, "weir")
}

// later starts a call and returns a function that waits for its result.
func later[T any](call func() T) func() T {
	result := make(chan T, 1)
	go func() { result <- call() }()
	return func() T { return <-result }
}
