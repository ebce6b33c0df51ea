package proctest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/internal/test/weirtest"
)

// OutsideModule returns the folder of a Go module of its own with this program, which uses the Weir at root.
func OutsideModule(t testing.TB, root, program string) string {
	t.Helper()
	const module = "github.com/weir/weir"
	// Weir's own requirements and sums pin the versions that the module cache has.
	own, modErr := os.ReadFile(filepath.Join(root, "go.mod"))
	sums, sumErr := os.ReadFile(filepath.Join(root, "go.sum"))
	weirtest.Must(t, errors.Join(modErr, sumErr))
	requirements := strings.Replace(string(own), "module "+module, "module example.com/outside", 1)
	dir := t.TempDir()
	for name, text := range map[string]string{
		"go.mod":  fmt.Sprintf("%s\nrequire %s v0.0.0\nreplace %[2]s => %q\n", requirements, module, root),
		"go.sum":  string(sums),
		"main.go": program,
	} {
		weirtest.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return dir
}
