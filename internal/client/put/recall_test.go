package put

import (
	"fmt"
	"path"
	"strings"
	"testing"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/packed"
)

func TestHistoryFollowsRowsThroughCompactionsAndUndos(t *testing.T) {
	// A script has a commit in each part: "job" for a compaction, then the paths that it removes and adds.
	for script, want := range map[string]presence{
		"+a":                                     present,
		"+a; -a":                                 absent,
		"job -a -b +m":                           present,
		"+a +b; job -a -b +m; job -m -c +n":      present,
		"+a +b; job -a -b +m; job -m +n; -n":     absent,
		"+a; +b; job -a -b +m; -m +b":            absent,
		"+a; +b; job -a -b +m; -m +a":            present,
		"+a; +b; job -a -b +m; -m +b; -b +m":     present,
		"+a; job -a +m; -m +a; job -a +n; -n +m": present,
		"+a; job -a +m +n; -n":                   uncertain,
		"+a; -a +rest":                           uncertain,
		"+a; -a +rest; job -rest +m":             uncertain,
		"+a; -a +rest; -rest":                    absent,
		"+a; -a +rest; -rest +a":                 present,
		"+a; job -a +m; job -m +a +x; -a -x":     absent,
	} {
		h := newHistory([]*file{described("a")})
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
			h.apply(int64(i+1), commit)
		}
		if got := h.traces["a"].presence(); got != want {
			t.Errorf("%s: got %d, want %d", script, got, want)
		}
	}
}

func TestStoredNamesStayAsTheyAre(t *testing.T) {
	layout := packed.Layout(columns("n", "long").WithIDs(nil))
	key := loadKey{origin: keyOf("origin /sales.csv"), name: keyOf("name sales.csv"), parts: 1}
	for n := range int64(2) {
		key.content.add(hashRow(layout, append(packed.AppendInteger(packed.AppendMember(nil, 0), n), packed.End)))
	}
	id := loadID{keyOf("night-1"), keyOf("input")}
	stored := copyPath("k=1/"+partName(key, span{1, 2}), id, 3)
	const want = "k=1/put-c1fc126ec61f-c96c6d5be8d0-3~put-8b69aa82938f-e44ba27d3af7-" +
		"e5e419431aeb58ab-26b0f65a21427e38-100678ff8ea77db7-2-1-1-2.parquet 1393999975563988075"
	if got := fmt.Sprint(stored, " ", key.content.short()); got != want {
		t.Errorf("got %s", got)
	}
	original, parsedID := originalPath(stored)
	parsed, rows, ok := parsePartName(path.Base(original))
	if !ok || parsed != key || rows != (span{1, 2}) || parsedID != id {
		t.Errorf("it is read back as %+v, %v and %v", parsed, rows, parsedID)
	}
}

func TestCommonFolder(t *testing.T) {
	for _, c := range [][3]string{{"a", "b", ""}, {"x/a", "x/b", "x/"}, {"x/y/a", "x/yy/a", "x/"}, {"x/a", "y/a", ""}} {
		if got := commonFolder([]*file{described(c[0]), described(c[1])}); got != c[2] {
			t.Errorf("%q: got %q", c, got)
		}
	}
}
