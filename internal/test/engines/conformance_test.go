package engines

import (
	"fmt"
	"os"
	"path/filepath"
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
	"register a table":                                                     {"/register"},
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
