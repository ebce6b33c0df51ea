// Package doctest runs the manual, the examples and the command line against a real weir dev, outside the checkout.
package doctest

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/weirtest"
)

// patience is far longer than any program should take, so that a slow machine fails no test.
const patience = 4 * time.Minute

func TestMain(m *testing.M) { proctest.Main(m) }

func weir(t *testing.T) string { return proctest.Current.Path(t) }

// binDir holds weir and the installed Python package.
func binDir(t *testing.T) string { return filepath.Dir(weir(t)) }

var installOnce sync.Once

// python returns an interpreter that has the package weir, as pip installs it from a clone.
func python(t *testing.T) string {
	t.Helper()
	path := weirtest.Tool(t, "readers", "python")
	installOnce.Do(func() {
		run(t, exec.Command(path, "-m", "pip", "install", "--no-index", "--no-deps", "--no-build-isolation",
			"--target", filepath.Join(binDir(t), "python"), inRepo("api/python")))
	})
	return path
}

// dev is a running weir dev, and the environment of a user who has read its env file.
type dev struct {
	url, dir string
	env      []string
}

var exported = regexp.MustCompile(`(?m)^export (\w+)='(.*)'$`)

func startDev(t *testing.T) *dev {
	t.Helper()
	d := &dev{dir: t.TempDir()}
	// The developer's own servers and keys stay out of reach.
	d.env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "WEIR_") || strings.HasPrefix(v, "AWS_") })
	d.env = append(d.env, "WEIR_TOOLS_DIR="+toolsDir(t), "AWS_EC2_METADATA_DISABLED=true", "PYTHONDONTWRITEBYTECODE=1")

	d.env = append(d.env, "PYTHONPATH="+filepath.Join(binDir(t), "python"))

	// It has no time limit, since parallel subtests may wait long for their turn.
	cmd := d.commandUntil(t.Context(), weir(t), "dev", "--listen", "127.0.0.1:0")
	cmd.Stderr = t.Output()
	background(t, cmd)
	var variables [][]string
	weirtest.Eventually(t, "weir dev has written its env file", func() bool {
		text, _ := os.ReadFile(filepath.Join(d.dir, ".weir", "env"))
		variables = exported.FindAllStringSubmatch(string(text), -1)
		return len(variables) > 0
	})
	for _, variable := range variables {
		if d.env = append(d.env, variable[1]+"="+variable[2]); variable[1] == "WEIR_URL" {
			d.url = variable[2]
		}
	}
	return d
}

func toolsDir(t *testing.T) string {
	dir := os.Getenv("WEIR_TOOLS_DIR")
	if dir == "" {
		dir = inRepo(".tools")
	}
	dir, err := filepath.Abs(dir)
	weirtest.Must(t, err)
	return dir
}

func inRepo(path string) string { return filepath.Join(weirtest.Root(), path) }

// command makes a process that gets SIGTERM when the test ends.
func (d *dev) command(t *testing.T, program string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return d.commandUntil(ctx, program, args...)
}

func (d *dev) commandUntil(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = d.dir, slices.Clone(d.env), 30*time.Second
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	return cmd
}

// client sends raw requests to the server.
func (d *dev) client(t *testing.T) *weirtest.Client { return (&weirtest.Env{T: t}).Client(d.url, "") }

func background(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	weirtest.Must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
}

// run ends the test unless the program succeeds, and returns all that it printed.
func run(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%.200s: %v\n%s", cmd, err, output)
	}
	return string(output)
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	weirtest.Must(t, err)
	return string(text)
}

func write(t *testing.T, dir, name, text string) {
	t.Helper()
	weirtest.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
}

// TestClients shares one server, whose compactor must get in the way of none of them.
func TestClients(t *testing.T) {
	t.Parallel()
	d := startDev(t)
	for name, test := range map[string]func(*testing.T, *dev){
		"Postman": testPostman, "TypeScript": testTypeScript, "Python": testPython, "PythonPackage": testPythonPackage, "GoModule": testGoModule,
		"Listings": testListings, "Follow": testFollow, "Stages": testStages, "Errors": testErrors, "Administration": testAdministration,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, d)
		})
	}
}
