package transform

import (
	"math/big"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/schema"
)

func integer(n int64) []byte { return packed.AppendInteger(nil, n) }

func micros(text string) []byte {
	at, _ := time.Parse(time.RFC3339, text)
	return integer(at.UnixMicro())
}

// The values are those of appendix B in Iceberg's table spec.
func TestHashesOfTheSpec(t *testing.T) {
	for _, c := range []struct {
		source string
		value  []byte
		want   int32
	}{
		{"integer", integer(34), 2017239379},
		{"long", integer(34), 2017239379},
		{"decimal(9,2)", integer(1420), -500754589},
		{"decimal(30,2)", packed.AppendDigits(nil, schema.Named("decimal(30,2)"), big.NewInt(1420)), -500754589},
		{"date", integer(17486), -653330422},
		{"timestamp_ntz", micros("2017-11-16T22:31:08Z"), -2047944441},
		{"timestamp", micros("2017-11-16T14:31:08.000001-08:00"), -1207196810},
		{"string", packed.AppendBytes(nil, "iceberg"), 1210000089},
		{"binary", packed.AppendBytes(nil, "\x00\x01\x02\x03"), -188683207},
	} {
		if got := int32(hash(schema.Named(c.source), c.value)); got != c.want {
			t.Errorf("%s: got %d, want %d", c.source, got, c.want)
		}
	}
}

func TestValues(t *testing.T) {
	for _, c := range []struct {
		transform, source string
		value             []byte
		name, want        string
	}{
		{"truncate(10, c)", "integer", integer(1), "c_trunc", "0"},
		{"truncate(10, c)", "long", integer(-1), "c_trunc", "-10"},
		{"truncate(10, c)", "byte", integer(-128), "c_trunc", "-130"},
		{"truncate(50,c)", "decimal(9,2)", integer(1065), "c_trunc", "10.50"},
		{"truncate(50,c)", "decimal(30,2)", packed.AppendDigits(nil, schema.Named("decimal(30,2)"), big.NewInt(-1)), "c_trunc", "-0.50"},
		{"truncate(3, c)", "string", packed.AppendBytes(nil, "iceberg"), "c_trunc", "ice"},
		{"truncate(2, c)", "string", packed.AppendBytes(nil, "été"), "c_trunc", "ét"},
		{"truncate(3, c)", "binary", packed.AppendBytes(nil, "\x01\x02\x03\x04\x05"), "c_trunc", "AQID"},
		{"bucket(16, c)", "long", integer(34), "c_bucket", "3"},
		{"bucket(100, c)", "date", integer(17486), "c_bucket", "26"},
		{"Year( c )", "date", integer(-1), "c_year", "1969"},
		{"month(c)", "timestamp", micros("2026-01-31T23:00:00-02:00"), "c_month", "2026-02"},
		{"day(c)", "timestamp", integer(-1), "c_day", "1969-12-31"},
		{"hour(c)", "timestamp_ntz", integer(-1), "c_hour", "1969-12-31-23"},
	} {
		f, ok := Parse(c.transform)
		source := schema.Named(c.source)
		got := f.Text(source, f.Apply(nil, source, c.value))
		canonical, valid := f.Canonical(source, got)
		if !ok || !f.Takes(source) || f.Name != c.name || got != c.want || !valid || canonical != got {
			t.Errorf("%s of %s: got %s=%s (%v, %v), want %s=%s", c.transform, c.source, f.Name, got, ok, valid, c.name, c.want)
		}
	}
}

func TestWhatIsNoTransformOrValue(t *testing.T) {
	for _, text := range []string{"c", "days(c)", "day(c", "bucket(c)", "bucket(0, c)", "bucket(c, 4)", "truncate(99999999999, c)"} {
		if _, ok := Parse(text); ok {
			t.Errorf("%q was parsed", text)
		}
	}
	for _, c := range [][3]string{
		{"day(c)", "date", "2026-02-30"}, {"month(c)", "date", "2026-01-01"}, {"bucket(4, c)", "long", "4"},
		{"truncate(10, c)", "long", "5"}, {"truncate(2, c)", "string", "abc"}, {"truncate(50, c)", "decimal(9,2)", "0.1"},
	} {
		f, _ := Parse(c[0])
		if _, ok := f.Canonical(schema.Named(c[1]), c[2]); ok {
			t.Errorf("%s was taken as a value of %s", c[2], c[0])
		}
	}
}

func TestATimeLiesInItsSpan(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := Field{Kind: rapid.SampledFrom([]Kind{Year, Month, Day, Hour}).Draw(t, "kind")}
		at := time.UnixMicro(rapid.Int64Range(-6e16, 25e16).Draw(t, "micros")).UTC()
		ordinal := f.Ordinal(at)
		start, ok := f.Start(f.Encode(ordinal))
		if !ok || at.Before(start) || !at.Before(f.StartOf(ordinal+1)) {
			t.Fatalf("%v is not in %s", at, f.Encode(ordinal))
		}
	})
}
