package put

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/api"
)

func TestHistoryFollowsRowsThroughCompactions(t *testing.T) {
	h := newHistory([]*file{described("a"), described("b"), described("c"), described("old")})
	job := new("job")
	for _, step := range []struct {
		commit api.AppliedCommit
		want   string
	}{
		{api.AppliedCommit{Added: []api.File{{Path: "a"}, {Path: "b"}, {Path: "c"}, {Path: "other"}}}, "a b c"},
		{api.AppliedCommit{Job: job, Removed: []string{"a", "old"}, Added: []api.File{{Path: "c-1"}}}, "a b c old"},
		{api.AppliedCommit{Job: job, Removed: []string{"c-1", "b"}, Added: []api.File{{Path: "c-2"}}}, "a b c old"},
		{api.AppliedCommit{Removed: []string{"c-2"}}, "c"},
		{api.AppliedCommit{Removed: []string{"c"}}, ""},
	} {
		h.apply(step.commit)
		if got := strings.Join(slices.Sorted(maps.Keys(h.added)), " "); got != step.want {
			t.Fatalf("after %+v: got %q, want %q", step.commit, got, step.want)
		}
	}
}

func TestCommonFolder(t *testing.T) {
	for _, c := range [][3]string{{"a", "b", ""}, {"x/a", "x/b", "x/"}, {"x/y/a", "x/yy/a", "x/"}, {"x/a", "y/a", ""}} {
		if got := commonFolder([]*file{described(c[0]), described(c[1])}); got != c[2] {
			t.Errorf("%q: got %q", c, got)
		}
	}
}
