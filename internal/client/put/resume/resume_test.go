package resume

import (
	"fmt"
	"path"
	"strings"
	"testing"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/schema"
)

func TestHistoryFollowsRowsThroughCompactionsAndUndos(t *testing.T) {
	// A script has a commit in each part: "job" for a compaction, then the paths that it removes and adds.
	for script, want := range map[string]Presence{
		"+a":                                     Present,
		"+a; -a":                                 Absent,
		"job -a -b +m":                           Present,
		"+a +b; job -a -b +m; job -m -c +n":      Present,
		"+a +b; job -a -b +m; job -m +n; -n":     Absent,
		"+a; +b; job -a -b +m; -m +b":            Absent,
		"+a; +b; job -a -b +m; -m +a":            Present,
		"+a; +b; job -a -b +m; -m +b; -b +m":     Present,
		"+a; job -a +m; -m +a; job -a +n; -n +m": Present,
		"+a; job -a +m +n; -n":                   Uncertain,
		"+a; -a +rest":                           Uncertain,
		"+a; -a +rest; job -rest +m":             Uncertain,
		"+a; -a +rest; -rest":                    Absent,
		"+a; -a +rest; -rest +a":                 Present,
		"+a; job -a +m; job -m +a +x; -a -x":     Absent,
	} {
		h := NewHistory([]string{"a"})
		for i, step := range strings.Split(script, ";") {
			var commit api.AppliedCommit
			for word := range strings.FieldsSeq(step) {
				switch word[0] {
				case '+':
					commit.Added = append(commit.Added, api.File{Path: word[1:]})
				case '-':
					commit.Removed = append(commit.Removed, word[1:])
				default:
					commit.Job = &word
				}
			}
			h.Apply(int64(i+1), commit)
		}
		if got := h.Traces["a"].Presence(); got != want {
			t.Errorf("%s: got %d, want %d", script, got, want)
		}
	}
}

func TestStoredNamesStayAsTheyAre(t *testing.T) {
	layout := packed.Layout(schema.Schema{{Name: "n", Type: schema.Named("long")}}.WithIDs(nil))
	key := LoadKey{Origin: KeyOf("origin /sales.csv"), Name: KeyOf("name sales.csv"), Parts: 1}
	for n := range int64(2) {
		key.Content.Add(HashRow(layout, append(packed.AppendInteger(packed.AppendMember(nil, 0), n), packed.End)))
	}
	id := LoadID{KeyOf("night-1"), KeyOf("input")}
	stored := copyPath("k=1/"+PartName(key, Span{1, 2}), id, 3)
	const want = "k=1/put-c1fc126ec61f-c96c6d5be8d0-3~put-8b69aa82938f-e44ba27d3af7-" +
		"e5e419431aeb58ab-26b0f65a21427e38-100678ff8ea77db7-2-1-1-2.parquet 1393999975563988075"
	if got := fmt.Sprint(stored, " ", key.Content.Short()); got != want {
		t.Errorf("got %s", got)
	}
	original, parsedID := OriginalPath(stored)
	parsed, rows, ok := parsePartName(path.Base(original))
	if !ok || parsed != key || rows != (Span{1, 2}) || parsedID != id {
		t.Errorf("it is read back as %+v, %v and %v", parsed, rows, parsedID)
	}
}
