package weirtest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/internal/dev/localstack"
)

// Root is the module's folder.
func Root() string { return root }

// root is found before any test can leave its package's folder.
var root = findRoot()

func findRoot() string {
	dir, _ := os.Getwd() // without it, the first file that a test opens is not found
	for dir != filepath.Dir(dir) {
		_, err := os.Stat(filepath.Join(dir, "go.mod"))
		if err == nil {
			break
		}
		dir = filepath.Dir(dir)
	}
	return dir
}

// strict is set in CI, where a test that cannot run is a failure.
func strict() bool { return os.Getenv("WEIR_TEST_STRICT") == "1" }

// Data returns a path in the folder of real test data, and skips the test if there is none.
func Data(t testing.TB, name string) string {
	t.Helper()
	dir := os.Getenv("WEIR_TEST_DATA")
	if dir == "" {
		t.Skip("WEIR_TEST_DATA does not name a folder of real test data")
	}
	return filepath.Join(dir, name)
}

// Tool returns the path of a program from one of the sets that .ci/tools installs, and skips the test without it.
func Tool(t testing.TB, set, program string) string {
	t.Helper()
	path, err := localstack.FindIn(set, program)
	if err != nil && strict() {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err)
	}
	return path
}

// Glob ends the test if nothing matches, since a loop over nothing would pass.
func Glob(t testing.TB, folder, pattern string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(folder, pattern))
	if err != nil || len(paths) == 0 {
		t.Fatalf("nothing in %s matches %s: %v", folder, pattern, err)
	}
	return paths
}

// LibraryPath is the variable with which a program finds the libraries of packages that were unpacked into root.
func LibraryPath(t testing.TB, root string, more ...string) string {
	var libraries []string
	for _, pattern := range append(more, "lib/*-linux-*", "usr/lib/*-linux-*") {
		folders, err := filepath.Glob(filepath.Join(root, pattern))
		Must(t, err)
		libraries = append(libraries, folders...)
	}
	return "LD_LIBRARY_PATH=" + strings.Join(libraries, ":")
}
