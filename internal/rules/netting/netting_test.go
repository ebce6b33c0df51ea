package netting

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/txlog"
)

// commitOf reads words such as "job -a -b +c".
func commitOf(words string) *txlog.Applied {
	var commit txlog.Applied
	for word := range strings.FieldsSeq(words) {
		switch word[0] {
		case '+':
			commit.Added = append(commit.Added, datafile.File{Path: word[1:]})
		case '-':
			commit.Removed = append(commit.Removed, word[1:])
		default:
			commit.Job = word
		}
	}
	return &commit
}

func (p *Change) String() string {
	var words []string
	if p.Compaction {
		words = append(words, "job")
	}
	for _, path := range p.Removed {
		words = append(words, "-"+path)
	}
	for _, file := range p.Added() {
		words = append(words, "+"+file.Path)
	}
	return strings.Join(words, " ")
}

const maxRuns = 8

func stepsOf(commits string, options Options) string {
	changes := Log{Options: options}
	for words := range strings.SplitSeq(commits, ";") {
		changes.Add(commitOf(words), &txlog.Entry{})
	}
	return fmt.Sprintf("%q", changes.Changes())
}

func TestRemovalsGetStepsApartFromAppends(t *testing.T) {
	for commits, want := range map[string]string{
		"+a; +b; -c +d; -e; +f":    `["+a +b" "-c -e +d" "+f"]`,
		"+a; -a":                   `["+a" "-a"]`,
		"-a; ; -b":                 `["-a -b"]`,
		"+a; job -a -b +c; -d; +e": `["+a" "-d" "+e" "job -a -b +c"]`,
		"+1; -a; +2; -b; +3; -c; +4; -d; +5; -5; +6": `["+1" "-a" "+2" "-b" "+3" "-c" "+4 +5 +6" "-d -5"]`,
	} {
		if got := stepsOf(commits, Options{MaxRuns: maxRuns}); got != want {
			t.Errorf("%s: got %s, want %s", commits, got, want)
		}
	}
}

func TestMixingAppendsWithRemovals(t *testing.T) {
	for commits, want := range map[string]string{
		"+a; +b; -c":                   "[-c +a +b]",
		"+a; -a":                       "[]",
		"+a; job -a -b +c; +d":         "[+a +d job -a -b +c]",
		"job -a -b +c; job -c -d +e":   "[job -a -b -d +e]",
		"job -a -b +c; -c +d":          "[job -a -b +c -c +d]",
		"job -a -b +c; -d; job -e +f":  "[-d job -a -b -e +c +f]",
		"job -a -b; +c":                "[-a -b +c]",
		"job -a -b +c; job -c -d; +e ": "[job -a -b +c -c -d +e]",
	} {
		if got := strings.ReplaceAll(stepsOf(commits, Options{MixAppends: true}), `"`, ""); got != want {
			t.Errorf("%s: got %s, want %s", commits, got, want)
		}
	}
}

func TestAChosenCommitGetsAStepOfItsOwn(t *testing.T) {
	alone := func(commit *txlog.Applied) bool { return len(commit.Added) == 0 || commit.Added[0].Path == "own" }
	got, want := stepsOf("+a; +own; +b; +c; ; job -a -b +d", Options{Alone: alone}), `["+a" "+own" "+b +c" "" "job -a -b +d"]`
	if got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

// Each version must show the rows that the table had after some commit, and in the order of the commits, as long
// as a segment has room for that.
func TestEveryVersionShowsAStateOfTheTable(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rowsIn := map[string][]string{"a": {"a"}, "b": {"b"}, "c": {"c"}}
		rowsOf := func(paths []string) (rows []string) {
			for _, path := range paths {
				rows = append(rows, rowsIn[path]...)
			}
			slices.Sort(rows)
			return rows
		}
		live := slices.Sorted(maps.Keys(rowsIn))
		shown, states := slices.Clone(live), [][]string{rowsOf(live)}
		changes := Log{Options: Options{MixAppends: rapid.Bool().Draw(t, "mix"), MaxRuns: rapid.SampledFrom([]int{0, maxRuns}).Draw(t, "runs")}}
		appended := map[string]bool{}
		for range rapid.IntRange(1, 30).Draw(t, "commits") {
			commit := &txlog.Applied{}
			live = slices.DeleteFunc(live, func(path string) bool {
				gone := rapid.IntRange(0, 3).Draw(t, "keep") == 0
				if gone {
					commit.Removed = append(commit.Removed, path)
				}
				return gone
			})
			if len(commit.Removed) > 0 && rapid.Bool().Draw(t, "job") {
				commit.Job = "job"
			}
			for i := range rapid.IntRange(0, 2).Draw(t, "adds") {
				path := fmt.Sprint("f", len(rowsIn))
				if rowsIn[path] = nil; commit.Job == "" {
					rowsIn[path] = []string{path}
				} else if i == 0 {
					rowsIn[path] = rowsOf(commit.Removed)
				}
				appended[path] = len(commit.Removed) == 0
				commit.Added, live = append(commit.Added, datafile.File{Path: path}), append(live, path)
			}
			changes.Add(commit, &txlog.Entry{})
			states = append(states, rowsOf(live))
		}

		inOrder := changes.MaxRuns == 0 || !slices.ContainsFunc(changes.segments, func(r *segment) bool { return len(r.runs) >= maxRuns })
		for _, version := range changes.Changes() {
			for path := range version.position {
				if !changes.MixAppends && appended[path] && len(version.Removed) > 0 {
					t.Fatalf("%v hides the append of %s", version, path)
				}
			}
			before := rowsOf(shown)
			for _, path := range version.Removed {
				at := slices.Index(shown, path)
				if at < 0 || version.adds(path) {
					t.Fatalf("%v cannot remove %s", version, path)
				}
				shown = slices.Delete(shown, at, at+1)
			}
			shown = slices.AppendSeq(shown, maps.Keys(version.position))
			rows := rowsOf(shown)
			at := slices.IndexFunc(states, func(state []string) bool { return slices.Equal(state, rows) })
			if at < 0 && inOrder || version.Compaction && !slices.Equal(rows, before) {
				t.Fatalf("%v leads from %v to %v", version, before, rows)
			}
			states = states[max(at, 0):]
		}
		slices.Sort(shown)
		if slices.Sort(live); !slices.Equal(shown, live) {
			t.Fatalf("the last version shows %v, want %v", shown, live)
		}
	})
}
