package auth

import (
	"strings"
	"testing"
)

func TestGlobs(t *testing.T) {
	for _, c := range []struct {
		glob, name string
		want       bool
	}{
		{"a", "a", true}, {"a", "ab", false}, {"a", "default.a", true}, {"a", "n.a", false}, {"default.*", "a", true},
		{"default.*", "n.a", false}, {"d*", "default.a", false}, {"team.*", "team.a", true}, {"team.*", "teams.a", false}, {"*", "n.a", true},
	} {
		grants, err := parse([]byte("writer hush Tables=x," + c.glob + " # a note"))
		if err != nil || (Access{grants: []*grant{&grants[0]}}).Sees(c.name) != c.want {
			t.Errorf("%+v: %v", c, err)
		}
	}
	for _, options := range []string{"tables=", "tables=a, b", "tables=a;b", "table=a", "name=weir", "name=", "name=a name=b", "tables=[a]"} {
		if _, err := parse([]byte("writer hush " + options)); err == nil || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s: %v", options, err)
		}
	}
}
