package delta

import (
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/schema"
)

func TestBounds(t *testing.T) {
	for name, values := range map[string]struct{ good, bad []string }{
		"string":        {[]string{`""`, `"é"`}, []string{`1`, `null`, `{}`}},
		"byte":          {[]string{`-128`}, []string{`128`, `"1"`, `1.5`}},
		"long":          {[]string{`9223372036854775807`}, []string{`9223372036854775808`, `true`}},
		"float":         {[]string{`1`, `-1.5e10`}, []string{`1e39`, `"NaN"`}},
		"decimal(4,2)":  {[]string{`-12.34`, `0.100`, `7`}, []string{`123`, `0.123`, `1e1`, `"1"`}},
		"date":          {[]string{`"2001-01-01"`}, []string{`"2001-02-30"`, `11323`, `""`}},
		"timestamp":     {[]string{`"2001-01-01T00:00:00.000Z"`}, []string{`"2001-01-01"`, `"2001-01-01T1:00:00Z"`}},
		"timestamp_ntz": {[]string{`"2001-01-01T00:00:00.000"`, `"2001-01-01 00:00:00"`}, []string{`"2001-01-01T00:00:00+01:00"`}},
	} {
		check := boundCheck(schema.Named(name))
		for want, list := range map[bool][]string{true: values.good, false: values.bad} {
			for _, value := range list {
				if check(jsontext.Value(value)) != want {
					t.Errorf("%s as a bound of %s: want %v", value, name, want)
				}
			}
		}
	}
}

func TestStats(t *testing.T) {
	var schema schema.Schema
	if err := json.Unmarshal([]byte(`[{"name": "a", "type": "long"}, {"name": "day", "type": "date"},
		{"name": "s", "type": {"type": "struct", "fields": [{"name": "x", "type": "long"}]}},
		{"name": "late", "type": "long"}]`), &schema); err != nil {
		t.Fatal(err)
	}
	schema[3].ID = 5
	filter := newStatsFilter(schema, []string{"day"}, map[int]int64{5: 5})
	const ofA = `"minValues":{"a":1},"maxValues":{"a":2}`
	for _, c := range []struct {
		what        string
		version     int64
		given, want string
	}{
		{"none", 1, ``, ``},
		{"the file's rows win", 1, `"numRecords":3`, ``},
		{"older than a column", 5, ofA, `,` + ofA},
		{"silent on a column", 6, ofA, ``},
		{"all null in a column", 6, ofA + `,"nullCount":{"late":10}`, `,` + ofA + `,"nullCount":{"late":10}`},
		{"one wrong bound", 1, `"minValues":{"a":"1"},"maxValues":{"a":2},"nullCount":{"a":0}`, `,"nullCount":{"a":0}`},
		{"unknown and partition columns", 1, `"minValues":{"a":1,"day":"2001-01-01","z":1},"maxValues":{"a":2,"s":{"y":1}}`, `,` + ofA},
		{"nested", 1, `"nullCount":{"s":{"x":1,"y":2}}`, `,"nullCount":{"s":{"x":1}}`},
		{"wrong counts", 1, `"nullCount":{"a":11,"late":-1,"s":0}`, ``},
	} {
		got, _ := filter.apply(&datafile.File{Rows: 10, Stats: jsontext.Value("{" + c.given + "}")}, c.version, datafile.Stats{})
		if want := `{"numRecords":10` + c.want + `}`; got != want {
			t.Errorf("%s: got %s, want %s", c.what, got, want)
		}
	}
}

func TestLongDecimalsAreWidened(t *testing.T) {
	for bound, want := range map[string][2]string{
		"1.500":                           {"1.500", "1.500"},
		"-0.000000000000000001":           {"-0.000000000000000001", "-0.000000000000000001"},
		"1234567890123456":                {"1234567890123440", "1234567890123460"},
		"-12345678901234567890.123456789": {"-12345678901234600000.000000000", "-12345678901234400000.000000000"},
		"0.1234567890123456":              {"0.1234567890123440", "0.1234567890123460"},
	} {
		got := [2]string{string(widenDecimal(jsontext.Value(bound), -1)), string(widenDecimal(jsontext.Value(bound), 1))}
		if got != want {
			t.Errorf("%s: got %s, want %s", bound, got, want)
		}
	}
}
