package datafile

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/model/strictjson"
)

const maxStatsBytes = 256 << 10

// Stats are a file's column statistics, in the form that commits give them.
type Stats = statsOf[map[string]jsontext.Value]

type statsOf[ByColumn map[string]jsontext.Value | anyObject] struct {
	MinValues ByColumn `json:"minValues,omitempty"`
	MaxValues ByColumn `json:"maxValues,omitempty"`
	NullCount ByColumn `json:"nullCount,omitempty"`
	// These two let statistics from a Delta log be pasted. A file's rows say the same.
	NumRecords  int64 `json:"numRecords,omitzero"`
	TightBounds bool  `json:"tightBounds,omitzero"`
}

// anyObject takes any JSON object, and keeps nothing of it.
type anyObject struct{}

func (*anyObject) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	value, err := dec.ReadValue()
	if err == nil && value.Kind() != '{' && value.Kind() != 'n' {
		return errors.New("it must be an object")
	}
	return err
}

// NormalizeStats sorts keys but leaves numbers as they are written, since a rounded bound would hide rows.
func NormalizeStats(stats jsontext.Value) (jsontext.Value, error) {
	const maxDepth = 2 * schema.MaxDepth
	if len(stats) == 0 || stats.Kind() == 'n' {
		return nil, nil
	}
	if len(stats) > maxStatsBytes {
		return nil, fmt.Errorf("stats has %d bytes; the limit is %d", len(stats), maxStatsBytes)
	}
	if err := strictjson.Decode(stats, "stats", new(statsOf[anyObject])); err != nil {
		return nil, fmt.Errorf("stats is not valid: %w", err)
	}
	if isDeeper(stats, maxDepth) {
		return nil, fmt.Errorf("stats is nested more than %d deep", maxDepth)
	}
	if err := stats.Format(jsontext.ReorderRawObjects(true)); err != nil {
		return nil, fmt.Errorf("stats is not valid: %w", err)
	}
	if string(stats) == "{}" {
		return nil, nil
	}
	return stats, nil
}

func isDeeper(value jsontext.Value, depth int) bool {
	if bytes.Count(value, []byte("{"))+bytes.Count(value, []byte("[")) <= depth {
		return false
	}
	for dec := jsontext.NewDecoder(bytes.NewReader(value)); dec.StackDepth() <= depth; {
		if _, err := dec.ReadToken(); err != nil {
			return false
		}
	}
	return true
}

// FitStats gives a footer's statistics in canonical form, or nil if a commit cannot have them.
func FitStats(stats jsontext.Value) jsontext.Value {
	normalized, _ := NormalizeStats(stats)
	return normalized
}

// timeBound encodes a time as a bound in Stats, or gives nil for one outside the years that readers take.
func timeBound(at time.Time, layout string) jsontext.Value {
	at = at.UTC()
	if at.Year() < 1 || at.Year() > 9999 {
		return nil
	}
	return jsontext.Value(`"` + at.Format(layout) + `"`)
}

// IntegerBound encodes a bound of an integer, of a date in days, or of a timestamp in ticks of unit. It returns nil for
// other types. Delta keeps times in milliseconds, so they are rounded outwards.
func IntegerBound(t schema.Type, bound int64, unit time.Duration, upper bool) jsontext.Value {
	switch t.Kind {
	case schema.Integer:
		return strconv.AppendInt(nil, bound, 10)
	case schema.Date:
		return timeBound(time.Unix(0, 0).UTC().AddDate(0, 0, int(bound)), time.DateOnly)
	case schema.Timestamp:
		perMilli := int64(time.Millisecond / unit)
		millis, rest := bound/perMilli, bound%perMilli
		if upper && rest > 0 {
			millis++
		} else if !upper && rest < 0 {
			millis--
		}
		if t.Zoned {
			return timeBound(time.UnixMilli(millis), "2006-01-02T15:04:05.000Z07:00")
		}
		return timeBound(time.UnixMilli(millis), "2006-01-02T15:04:05.000")
	}
	return nil
}

// RenameStats gives statistics the names that the same fields have in another form of their schema.
func RenameStats(encoded jsontext.Value, from, to schema.Schema) jsontext.Value {
	var stats Stats
	if from.Equal(to) || json.Unmarshal(encoded, &stats) != nil {
		return encoded
	}
	stats.MinValues, stats.MaxValues = renamed(stats.MinValues, from, to), renamed(stats.MaxValues, from, to)
	stats.NullCount = renamed(stats.NullCount, from, to)
	encoded, _ = json.Marshal(stats, json.Deterministic(true)) // it was JSON a moment ago
	return encoded
}

func renamed(values map[string]jsontext.Value, from, to schema.Schema) map[string]jsontext.Value {
	result := make(map[string]jsontext.Value, len(values))
	for i, field := range from {
		value, has := values[field.Name]
		var members map[string]jsontext.Value
		if field.Type.Kind == schema.Struct && json.Unmarshal(value, &members) == nil {
			value, _ = json.Marshal(renamed(members, field.Type.Fields, to[i].Type.Fields), json.Deterministic(true))
		}
		if has {
			result[to[i].Name] = value
		}
	}
	return result
}
