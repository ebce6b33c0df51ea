package delta

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/model/strictjson"
)

// values holds one kind of statistic by column.
type values = map[string]jsontext.Value

// statsFilter keeps those of a commit's statistics that readers can parse and will not misread.
type statsFilter []statsColumn

type statsColumn struct {
	name string
	// key is the name as JSON, with its colon.
	key string
	// after is the last log version whose files are known to lack the column.
	after  int64
	fields statsFilter
	// isBound is nil for a type without bounds.
	isBound func(jsontext.Value) bool
	// widens is set for a decimal that a double cannot hold.
	widens bool
}

func newStatsFilter(columns schema.Schema, partitionBy []string, columnsAfter map[int]int64) (filter statsFilter) {
	for _, column := range columns {
		if slices.Contains(partitionBy, column.Name) {
			continue
		}
		key, _ := jsontext.AppendQuote(nil, column.Name) // a schema's names are valid UTF-8
		c := statsColumn{
			name: column.Name, key: string(key) + ":", isBound: boundCheck(column.Type),
			fields: newStatsFilter(column.Type.Fields, nil, nil),
		}
		c.widens = column.Type.Precision > doubleDigits
		c.after = columnsAfter[column.ID]
		filter = append(filter, c)
	}
	return filter
}

// apply gives the statistics to publish for a file that came with a log version. If it leaves out the bounds that
// the file has, it names the column that is to blame. constants has the bounds that its partition gives.
func (f statsFilter) apply(file *datafile.File, version int64, constants datafile.Stats) (stats, unbounded string) {
	out := strconv.AppendInt(append(make([]byte, 0, 40+len(file.Stats)), `{"numRecords":`...), file.Rows, 10)
	var given datafile.Stats
	if len(file.Stats) > 0 && json.Unmarshal(file.Stats, &given) == nil {
		if len(given.MinValues)+len(given.MaxValues) > 0 {
			addConstants(&given, constants, file.Rows)
			f.widen(&given)
			unbounded = f.firstUnbounded(&given, file.Rows, version)
		}
		if unbounded == "" {
			out = f.appendObject(out, `"minValues":`, given.MinValues, (*statsColumn).takesBound)
			out = f.appendObject(out, `"maxValues":`, given.MaxValues, (*statsColumn).takesBound)
		}
		out = f.appendObject(out, `"nullCount":`, given.NullCount, func(_ *statsColumn, value jsontext.Value) bool {
			nulls, err := strconv.ParseInt(string(value), 10, 64)
			return err == nil && nulls >= 0 && nulls <= file.Rows
		})
	}
	if file.Vector.ID != "" {
		out = append(out, `,"tightBounds":false`...)
	}
	return string(append(out, '}')), unbounded
}

// constantBound encodes a partition's value as a bound, or gives nil for null.
func constantBound(t schema.Type, text *string, upper bool) jsontext.Value {
	switch {
	case text == nil:
		return nil
	case t.Kind == schema.Timestamp:
		value, _ := packed.Parse(t, *text) // it is in canonical form
		return datafile.IntegerBound(t, value.Integer(), time.Microsecond, upper)
	case t.Kind == schema.String || t.Kind == schema.Date:
		return strictjson.AppendText(nil, *text)
	case t.Kind == schema.Float:
		value, _ := strconv.ParseFloat(*text, t.Bits)
		return strconv.AppendFloat(nil, value, 'g', -1, 64)
	}
	return jsontext.Value(*text)
}

func addConstants(given *datafile.Stats, constants datafile.Stats, rows int64) {
	for name, low := range constants.MinValues {
		switch {
		case low != nil && given.MinValues != nil && given.MaxValues != nil:
			given.MinValues[name], given.MaxValues[name] = low, constants.MaxValues[name]
		case low == nil && given.NullCount != nil:
			given.NullCount[name] = strconv.AppendInt(nil, rows, 10)
		}
	}
}

func (f statsFilter) widen(given *datafile.Stats) {
	for _, c := range f {
		if c.widens && c.isBound(given.MinValues[c.name]) && c.isBound(given.MaxValues[c.name]) {
			given.MinValues[c.name] = widenDecimal(given.MinValues[c.name], -1)
			given.MaxValues[c.name] = widenDecimal(given.MaxValues[c.name], 1)
		}
	}
}

func (c *statsColumn) takesBound(value jsontext.Value) bool {
	return c.isBound != nil && c.isBound(value)
}

// firstUnbounded names a top-level column that may hold a value and lacks a bound. Once a file has any, delta-rs
// takes a missing one to mean that no row matches a filter on that column.
func (f statsFilter) firstUnbounded(given *datafile.Stats, rows, version int64) string {
	for _, c := range f {
		low, high, nulls := given.MinValues[c.name], given.MaxValues[c.name], given.NullCount[c.name]
		if c.isBound == nil || c.isBound(low) && c.isBound(high) {
			continue
		}
		absent := version <= c.after && low == nil && high == nil && nulls == nil
		if !absent && string(nulls) != strconv.FormatInt(rows, 10) {
			return c.name
		}
	}
	return ""
}

// appendObject adds a member to the open object in out, with the values that fit their columns, unless none does.
func (f statsFilter) appendObject(out []byte, key string, given values, fits func(*statsColumn, jsontext.Value) bool) []byte {
	before := len(out)
	out = append(appendKey(out, key), '{')
	opened := len(out)
	for i := range f {
		c := &f[i]
		value, ok := given[c.name]
		var inner values
		if ok && c.fields == nil && fits(c, value) {
			out = append(appendKey(out, c.key), value...)
		} else if ok && c.fields != nil && json.Unmarshal(value, &inner) == nil {
			out = c.fields.appendObject(out, c.key, inner, fits)
		}
	}
	if len(out) == opened {
		return out[:before]
	}
	return append(out, '}')
}

func appendKey(out []byte, key string) []byte {
	if out[len(out)-1] != '{' {
		out = append(out, ',')
	}
	return append(out, key...)
}

// boundCheck returns the test that a minimum or maximum of this type must pass, or nil for a type without bounds.
func boundCheck(t schema.Type) func(jsontext.Value) bool {
	switch t.Kind {
	case schema.String:
		return func(value jsontext.Value) bool { return value.Kind() == '"' }
	case schema.Integer:
		return func(value jsontext.Value) bool {
			_, err := strconv.ParseInt(string(value), 10, t.Bits)
			return err == nil
		}
	case schema.Float:
		return func(value jsontext.Value) bool {
			_, err := strconv.ParseFloat(string(value), t.Bits)
			return err == nil
		}
	case schema.Date:
		return timeCheck(time.DateOnly)
	case schema.Timestamp:
		if t.Zoned {
			return timeCheck(time.RFC3339)
		}
		return timeCheck("2006-01-02T15:04:05", time.DateTime)
	case schema.Decimal:
		return decimalCheck(t.Precision, t.Scale)
	}
	return nil
}

func decimalCheck(precision, scale int) func(jsontext.Value) bool {
	return func(value jsontext.Value) bool {
		whole, fraction, _ := strings.Cut(strings.TrimPrefix(string(value), "-"), ".")
		return value.Kind() == '0' && !strings.ContainsAny(string(value), "eE") &&
			len(strings.TrimLeft(whole, "0")) <= precision-scale && len(strings.TrimRight(fraction, "0")) <= scale
	}
}

func timeCheck(layouts ...string) func(jsontext.Value) bool {
	return func(value jsontext.Value) bool {
		return value.Kind() == '"' && slices.ContainsFunc(layouts, func(layout string) bool {
			text := string(value[1 : len(value)-1])
			at, err := time.Parse(layout, text)
			// Go also takes a comma before the fraction, and an hour of one digit.
			return err == nil && at.Year() >= 1 && !strings.Contains(text, ",") && (len(text) == len(time.DateOnly) || text[13] == ':')
		})
	}
}
