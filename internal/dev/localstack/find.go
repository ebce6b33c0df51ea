package localstack

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// postgresDirs are where Debian and Homebrew keep Postgres, outside PATH.
var postgresDirs = []string{
	"/usr/lib/postgresql/*/bin",
	"/opt/homebrew/opt/postgresql*/bin",
	"/usr/local/opt/postgresql*/bin",
	"/home/linuxbrew/.linuxbrew/opt/postgresql*/bin",
}

// source says how to get a program. An empty name means no such package.
type source struct{ toolSet, conda, apt, brew string }

var sources = map[string]source{
	"redis-server": {"stores", "redis-server", "redis-server", "redis"},
	"postgres":     {"stores", "postgresql", "postgresql", "postgresql@17"},
	"minio":        {"stores", "minio-server", "", "minio"},
	"nginx":        {"proxy", "nginx", "nginx", "nginx"},
	"chromium":     {"browser", "", "chromium", ""},

	"docker-compose":     {toolSet: "compose", conda: "docker-compose"},
	"golangci-lint":      {toolSet: "lint", conda: "golangci-lint"},
	"newman":             {toolSet: "node"},
	"openapi-typescript": {toolSet: "node"},
	"playwright-core":    {toolSet: "node"},
	"redocly":            {toolSet: "node"},
	"tsc":                {toolSet: "node"},
	"tsx":                {toolSet: "node"},
}

// Find returns the absolute path of a program. It looks in */bin under
// $WEIR_TOOLS_DIR, or else under the nearest .tools folder above the working
// directory and above the executable; then in PATH; then where Debian and
// Homebrew keep servers. Its error says what to install.
func Find(program string) (string, error) {
	paths := findAll(program)
	if len(paths) == 0 {
		return "", fmt.Errorf("%s is not installed: %s", program, installHint(program))
	}
	return paths[0], nil
}

// FindIn returns the absolute path of a program in one tool set of `.ci/tools`,
// and looks nowhere else: the python of "readers" has libraries that others lack.
func FindIn(toolSet, program string) (string, error) {
	for _, tools := range toolsDirs() {
		path, err := exec.LookPath(filepath.Join(tools, toolSet, "bin", program))
		if err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is not installed: %s", program, toolSetHint(toolSet))
}

// findVersion returns the first copy of a program whose major version suits.
// want describes such a version to the user.
func findVersion(ctx context.Context, program, want string, suits func(major int) bool) (string, error) {
	var others []string
	for _, path := range findAll(program) {
		major, err := majorVersion(ctx, path)
		switch {
		case ctx.Err() != nil:
			return "", ctx.Err()
		case err != nil:
			others = append(others, fmt.Sprintf("%s does not run (%v)", path, err))
		case suits(major):
			return path, nil
		default:
			others = append(others, fmt.Sprintf("%s is version %d", path, major))
		}
	}
	if len(others) == 0 {
		others = []string{"none is installed"}
	}
	return "", fmt.Errorf("%s %s is needed, but %s: %s", program, want, strings.Join(others, ", "), installHint(program))
}

// Redis prints "v=7.0.15", and Postgres "(PostgreSQL) 15.4".
var versionPattern = regexp.MustCompile(`(?:v=|\) )(\d+)`)

func majorVersion(ctx context.Context, path string) (int, error) {
	out, err := exec.CommandContext(ctx, path, "--version").Output()
	if err != nil {
		return 0, err
	}
	m := versionPattern.FindSubmatch(out)
	if m == nil {
		return 0, fmt.Errorf("no version in %q", out)
	}
	return strconv.Atoi(string(m[1]))
}

func findAll(program string) []string {
	var dirs []string
	for _, tools := range toolsDirs() {
		sets, _ := os.ReadDir(tools) // a missing folder has no sets
		for _, set := range sets {
			dirs = append(dirs, filepath.Join(tools, set.Name(), "bin"), filepath.Join(tools, set.Name(), "sbin"))
		}
	}
	dirs = append(dirs, filepath.SplitList(os.Getenv("PATH"))...)
	for _, pattern := range postgresDirs {
		matches, _ := filepath.Glob(pattern)
		slices.Reverse(matches) // newest first
		dirs = append(dirs, matches...)
	}
	dirs = append(dirs, "/usr/sbin") // not in an ordinary user's PATH on Debian

	var paths []string
	for _, dir := range dirs {
		if !filepath.IsAbs(dir) {
			continue
		}
		path, err := exec.LookPath(filepath.Join(dir, program))
		if err == nil && !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	return paths
}

func toolsDirs() []string {
	dir := os.Getenv("WEIR_TOOLS_DIR")
	if dir != "" {
		abs, _ := filepath.Abs(dir)
		return []string{abs}
	}
	var found []string
	wd, _ := os.Getwd()
	exe, _ := os.Executable()
	for _, dir := range []string{wd, filepath.Dir(exe)} {
		// The walk ends at a folder that all may write to, such as /tmp:
		// anybody could have put programs there.
		for ; dir != filepath.Dir(dir) && !shared(dir); dir = filepath.Dir(dir) {
			tools := filepath.Join(dir, ".tools")
			if exists(tools) {
				found = append(found, tools)
				break
			}
		}
	}
	return found
}

func shared(dir string) bool {
	info, err := os.Stat(dir)
	return err == nil && info.Mode()&os.ModeSticky != 0 && info.Mode()&0o002 != 0
}

func installHint(program string) string {
	src, ok := sources[program]
	if !ok {
		return fmt.Sprintf("install %s and put it in PATH", program)
	}
	var ways []string
	for _, way := range []struct{ command, pkg string }{
		{"conda install -c conda-forge", src.conda},
		{"sudo apt-get install", src.apt},
		{"brew install", src.brew},
	} {
		if way.pkg != "" {
			ways = append(ways, fmt.Sprintf("run `%s %s`", way.command, way.pkg))
		}
	}
	return strings.Join(append(ways, toolSetHint(src.toolSet)), ", or ")
}

func toolSetHint(toolSet string) string {
	return fmt.Sprintf("run `.ci/tools %s` in Weir's checkout", toolSet)
}
