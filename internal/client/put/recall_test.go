package put

import "testing"

func TestCommonFolder(t *testing.T) {
	for _, c := range [][3]string{{"a", "b", ""}, {"x/a", "x/b", "x/"}, {"x/y/a", "x/yy/a", "x/"}, {"x/a", "y/a", ""}} {
		if got := commonFolder([]*file{described(c[0]), described(c[1])}); got != c[2] {
			t.Errorf("%q: got %q", c, got)
		}
	}
}
