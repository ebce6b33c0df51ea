package rows

import (
	"encoding/csv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestSkippingLinesLeavesTheGuardAsItWouldBe(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		var text strings.Builder
		cell := rapid.StringOfN(rapid.RuneFrom([]rune("a ,\"\n")), 0, 4, -1)
		if err := csv.NewWriter(&text).WriteAll(rapid.SliceOf(rapid.SliceOf(cell)).Draw(r, "rows")); err != nil {
			r.Fatal(err)
		}
		slow, quick := newLineGuard(strings.NewReader(text.String()), ',', false), newLineGuard(strings.NewReader(text.String()), ',', false)
		quick.strict = true
		part := make([]byte, rapid.IntRange(1, 40).Draw(r, "bytes"))
		for err := error(nil); err == nil; {
			_, _ = slow.Read(part)
			_, err = quick.Read(part)
			if quick.delimiters != slow.delimiters || quick.inQuotes != slow.inQuotes {
				r.Fatalf("got %+v, want %+v", quick, slow)
			}
		}
	})
}

func TestLooksOfNumbers(t *testing.T) {
	for want, cells := range map[look][]string{
		looksLong:      {"0", "-0", "7", "-99999999999999999", "9223372036854775807"},
		looksFraction:  {"0.5", ".5", "5.", "-1e3", "1.0000000000000000000", "0.12345678901234567"},
		looksNotFinite: {"NaN", "inf", "-Infinity"},
		looksText:      {"+1", "007", "-00.5", "9223372036854775808", "0.123456789012345678", "1e999", "1e", "-", ".", "0x1", "1_0", "-nan", "+inf"},
	} {
		for _, cell := range cells {
			got := lookOfCell(cell, ',')
			if got != want {
				t.Errorf("%q looks like %b, want %b", cell, got, want)
			}
		}
	}
}
