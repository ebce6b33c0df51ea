package datafile

import (
	"strings"
	"testing"
)

func TestNormalizeStats(t *testing.T) {
	deep := `{"minValues":` + strings.Repeat(`{"a":`, 200) + `1` + strings.Repeat(`}`, 201)
	brackets := `{"minValues":{"a":"` + strings.Repeat("[", 200) + `"}}`
	for given, want := range map[string]string{
		`{ "nullCount": {"b": 0, "a": 1}, "maxValues": {"a": 1.50e0} }`: `{"maxValues":{"a":1.50e0},"nullCount":{"a":1,"b":0}}`,

		`{"minValues": null}`: `{"minValues":null}`,
		`{}`:                  ``,
		brackets:              brackets,

		`{"minValues": [1]}`:              `stats.minValues: it must be an object`,
		`{"minValue": {}}`:                `unknown field "minValue"`,
		`{"minValues": {"a": 1, "a": 2}}`: `stats is not valid`,
		deep:                              `stats is nested more than`,
	} {
		got, err := NormalizeStats([]byte(given))
		if err == nil && string(got) != want || err != nil && (want == "" || !strings.Contains(err.Error(), want)) {
			t.Errorf("%.80s: got %s, %v; want %s", given, got, err, want)
		}
	}
}
