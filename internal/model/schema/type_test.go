package schema

import "testing"

func TestWiden(t *testing.T) {
	for _, c := range [][3]string{
		{"byte", "long", "long"}, {"double", "float", "double"}, {"void", "date", "date"}, {"long", "double", ""}, {"binary", "string", ""},
		{"decimal(5,2)", "decimal(9,0)", "decimal(11,2)"}, {"decimal(38,0)", "decimal(2,1)", ""}, {"long", "decimal(20,0)", ""},
		{"timestamp", "timestamp_ntz", ""},
	} {
		for _, pair := range [][2]string{{c[0], c[1]}, {c[1], c[0]}} {
			got, ok := Widen(Named(pair[0]), Named(pair[1]))
			if ok != (c[2] != "") || ok && got.Name() != c[2] {
				t.Errorf("%q: got %v, %t, want %q", pair, got, ok, c[2])
			}
		}
	}
}
