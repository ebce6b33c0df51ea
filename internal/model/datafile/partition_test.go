package datafile

import (
	"reflect"
	"testing"

	"pgregory.net/rapid"
)

func TestAKeyReadsBackAsItsPartition(t *testing.T) {
	for _, alphabet := range []string{`a:,{} nul`, "a\"\\:\né😀"} {
		text := rapid.StringOf(rapid.RuneFrom([]rune(alphabet)))
		rapid.Check(t, func(r *rapid.T) {
			want := Partition(rapid.MapOf(text, rapid.Ptr(text, true)).Draw(r, "partition"))
			if got := want.Key().Values(); !reflect.DeepEqual(got, want) {
				r.Fatalf("%s reads back as %s", want.Key(), got.Key())
			}
		})
	}
}
