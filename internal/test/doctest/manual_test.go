package doctest

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/weir/weir/internal/test/weirtest"
)

var (
	shellBlock   = regexp.MustCompile("(?ms)^```(?:sh|bash)\n(.*?)^```$")
	startsServer = regexp.MustCompile(`(?m)^(\S*/)?weir dev\b.*$`)
)

// prelude makes every failure end the script, HTTP errors included. A make target is only checked to exist.
const prelude = `set -euo pipefail
trap 'echo "failed: $BASH_COMMAND" >&2' ERR
curl() { command curl --fail-with-body --silent --show-error "$@"; }
make() { command make -n -C "$CHECKOUT" "$@" >/dev/null; }
`

func TestTutorial(t *testing.T) {
	t.Parallel()
	output := runPage(t, "docs/tutorial.md")
	weirtest.WantWords(t, output, "timeout", "pro", "events: 4", "That is 2 rows out", "Committed 48 files", "Skipped 48 files", "-2400", "2500",
		"Published mend as version", "visits is sound")
}

func TestReadme(t *testing.T) {
	t.Parallel()
	weirtest.WantWords(t, runPage(t, "README.md"), `"rows":2`, "/pricing")
}

func TestRowsPage(t *testing.T) {
	t.Parallel()
	weirtest.WantWords(t, runPage(t, "docs/rows.md"), `"id":"export-1"`)
}

func TestPutPage(t *testing.T) {
	t.Parallel()
	weirtest.WantWords(t, runPage(t, "docs/put.md"), "zip string", "Skipped 2 files")
}

func TestClientsPage(t *testing.T) {
	t.Parallel()
	weirtest.WantWords(t, runPage(t, "docs/clients.md"), "{'feed': 1}", "/docs")
}

// runPage runs a page's shell blocks in order in one shell. The test's own server stands in for the page's.
func runPage(t *testing.T, page string) string {
	python := python(t)
	blocks := shellBlock.FindAllStringSubmatch(read(t, inRepo(page)), -1)
	if len(blocks) == 0 {
		t.Fatalf("%s has no shell blocks", page)
	}
	d := startDev(t)
	weirtest.Must(t, os.Symlink(binDir(t), filepath.Join(d.dir, "bin")))
	script := prelude
	for _, block := range blocks {
		script += startsServer.ReplaceAllString(block[1], "")
	}
	write(t, d.dir, "page.sh", strings.ReplaceAll(script, "127.0.0.1:8080", strings.TrimPrefix(d.url, "http://")))

	cmd := d.command(t, "bash", "page.sh")
	cmd.Env = append(cmd.Env, "CHECKOUT="+weirtest.Root(), "PATH="+binDir(t)+":"+filepath.Dir(python)+":"+os.Getenv("PATH"))
	output := run(t, cmd)
	t.Log(output)
	return output
}

func TestRecipes(t *testing.T) {
	t.Parallel()
	weirtest.WantWords(t, runPage(t, "docs/recipes.md"), "That is 1 row out and 0 back, for 1 commit.", "bo@example.com", "Would remove 1 file", "Removed 1 file", "has taken 1 row out of 1 file", "change", "rows after leaving: 4")
}

func TestIcebergPage(t *testing.T) {
	t.Parallel()
	weirtest.WantWords(t, runPage(t, "docs/iceberg.md"), "[1, 2]")
}

func TestAlterPage(t *testing.T) {
	t.Parallel()
	weirtest.WantWords(t, runPage(t, "docs/alter.md"), "columnMapping", `"user_id"`)
}

func TestEventsPage(t *testing.T) {
	t.Parallel()
	weirtest.WantWords(t, runPage(t, "docs/events.md"), `"rescued":1`, `"addedColumns":["host","_rescued"]`)
}

func TestKeysPage(t *testing.T) {
	t.Parallel()
	weirtest.WantWords(t, runPage(t, "docs/keys.md"), "[{'id': 1, 'mail': 'ann@example.com', 'plan': 'pro', 'lsn': 12}]")
}
