package engines

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/weirtest"
)

// causes has, for each row of the manual's table, the words by which its failures are known.
var causes = map[string][]string{
	"commit a file that is outside the table's location, or is no Parquet": {"lies outside the table's location", "has a size of 0 bytes"},
	"replace a table by one with new required columns":                     {"must be nullable, since older files lack it"},
	"go back to the id of an earlier sort order":                           {"should have expected order"},
	"need format version 1 or 3":                                           {"format version"},
	"move a table to another location":                                     {"AccessDeniedException"},
	"count or move metadata files":                                         {"metadata.json", "write.metadata.", "previous metadata locations"},
}

// TestCatalogTests holds the manual's counts to what Iceberg's own tests give.
func TestCatalogTests(t *testing.T) {
	l := newLake(t)
	output := proctest.Output(t, l.java("catalog", "Conformance.java", l.url+"/iceberg", l.env.Config.Bucket))
	statuses, failures := map[string]int{}, map[string]int{}
	for line := range strings.Lines(output) {
		fields := strings.Split(line, "\t")
		if fields[0] != "RESULT" {
			continue
		}
		name, status, why := fields[1], fields[2], fields[3]
		statuses[status]++
		if status == "FAILED" {
			failures[causeOf(t, name, why)]++
		}
	}
	page, err := os.ReadFile(filepath.Join(weirtest.Root(), "docs", "iceberg.md"))
	weirtest.Must(t, err)
	wanted := []string{fmt.Sprintf("%d pass, %d fail and %d are skipped", statuses["SUCCESSFUL"], statuses["FAILED"], statuses["ABORTED"])}
	for cause := range causes {
		wanted = append(wanted, fmt.Sprintf("| %d | %s |", failures[cause], cause))
	}
	for _, words := range wanted {
		if !strings.Contains(string(page), words) {
			t.Errorf("the manual does not say %q", words)
		}
	}
}

func causeOf(t *testing.T, name, why string) string {
	for cause, words := range causes {
		if slices.ContainsFunc(words, func(word string) bool { return strings.Contains(why, word) }) {
			return cause
		}
	}
	t.Errorf("%s fails for a cause that the manual does not have: %.500s", name, why)
	return ""
}

var pytestResult = regexp.MustCompile(`(?m)^tests/\S+::(\w+)\S* (PASSED|FAILED|ERROR|SKIPPED)`)

// TestPyIcebergsCatalogTests holds the manual's count, and its list of the others, to what PyIceberg's own tests give.
func TestPyIcebergsCatalogTests(t *testing.T) {
	l := newLake(t)
	python := weirtest.Tool(t, "pycatalog", "python")
	// -k leaves out the catalogs that would be looked for at other addresses.
	pytest := exec.CommandContext(t.Context(), python, "-m", "pytest", "tests/integration/test_catalog.py", "-k", "rest_test_catalog",
		"-v", "--tb=line", "-p", "no:cacheprovider", "--disable-warnings")
	pytest.Dir = filepath.Join(filepath.Dir(python), "..")
	const catalog = "PYICEBERG_CATALOG__WEIR__"
	pytest.Env = append(noKeys(l.env), "PYICEBERG_TEST_CATALOG=weir", catalog+"URI="+l.url+"/iceberg", catalog+"TOKEN=TOKEN",
		catalog+"S3__ENDPOINT="+l.env.Config.S3.Endpoint, catalog+"S3__REGION="+l.env.Config.S3.Region)
	output, _ := pytest.CombinedOutput() // some are meant to fail
	t.Logf("%s", output)
	statuses := map[string]string{}
	for _, result := range pytestResult.FindAllStringSubmatch(string(output), -1) {
		if statuses[result[1]] == "" || result[2] != "PASSED" {
			statuses[result[1]] = result[2]
		}
	}
	page, err := os.ReadFile(filepath.Join(weirtest.Root(), "docs", "iceberg.md"))
	weirtest.Must(t, err)
	passed := 0
	for name, status := range statuses {
		if status == "PASSED" {
			passed++
		} else if !strings.Contains(string(page), "`"+strings.TrimPrefix(name, "test_")+"`") {
			t.Errorf("the manual does not say why %s has %s", name, status)
		}
	}
	count := fmt.Sprintf("%d of its %d", passed, len(statuses))
	weirtest.Equal(t, "the manual says that "+count+" pass", strings.Contains(string(page), count), true)
}
