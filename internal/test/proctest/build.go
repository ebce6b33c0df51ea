package proctest

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/weir/weir/internal/test/release"
	"github.com/weir/weir/internal/test/weirtest"
)

// Version is what this checkout's weir calls itself.
const Version = "v1.2.3"

// binDir holds this checkout's weir, once it is built.
var binDir string

// Main is weirtest.MainDurable for a package that runs weir.
func Main(m *testing.M) {
	weirtest.MainDurable(m, func() error { return os.RemoveAll(binDir) })
}

var buildCurrent = sync.OnceValues(func() (path string, err error) {
	if err := DependOnSources(); err != nil {
		return "", err
	}
	binDir, err = os.MkdirTemp("", "weir-bin")
	if err != nil {
		return "", err
	}
	path = filepath.Join(binDir, "weir")
	return path, copyCurrent(path)
})

// copyCurrent copies this checkout's weir from the user's cache folder, where go build links it only if it has changed.
func copyCurrent(to string) error {
	cache, err := os.UserCacheDir()
	if err != nil {
		return err
	}
	dir := filepath.Join(cache, "weir", "current")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	// Test binaries take turns, also those of other checkouts.
	lock, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	built := filepath.Join(dir, "weir")
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w -X main.version="+Version, "-o", built, "./cmd/weir")
	build.Dir = weirtest.Root()
	output, err := build.CombinedOutput()
	if err == nil {
		// A file that this process had open for writing could not be run while one of its forks still held it.
		output, err = exec.Command("cp", built, to).CombinedOutput()
	}
	if err != nil {
		return fmt.Errorf("build weir: %w\n%s", err, output)
	}
	return nil
}

// DependOnSources lists the module's folders. go test cannot see what a child process reads, and would otherwise
// answer from its cache after weir has changed.
func DependOnSources() error {
	return fs.WalkDir(os.DirFS(weirtest.Root()), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != "." && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		return err
	})
}

var builds = map[Weir]func() (string, error){
	Current:      buildCurrent,
	FirstRelease: buildRelease(release.First),
	Released:     buildRelease(release.Last),
}

func buildRelease(commit release.Commit) func() (string, error) {
	return sync.OnceValues(func() (string, error) { return commit.Weir(context.Background()) })
}

// Root is the folder of the program's source. It skips the test if the checkout's history lacks that.
func (w Weir) Root(t testing.TB) string {
	t.Helper()
	if w == Current {
		return weirtest.Root()
	}
	return weirtest.ReleaseRoot(t, release.Commit(w))
}

// Path builds the program on first use.
func (w Weir) Path(t testing.TB) string {
	t.Helper()
	w.Root(t) // skips the test if there is no release to build
	path, err := builds[w]()
	weirtest.Must(t, err)
	return path
}
