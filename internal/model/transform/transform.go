// Package transform derives partition values from columns, with the meaning and the text form that Iceberg gives them.
package transform

import (
	"bytes"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/schema"
)

// Kind names a transform.
type Kind string

// The transforms.
const (
	Identity Kind = ""
	Year     Kind = "year"
	Month    Kind = "month"
	Day      Kind = "day"
	Hour     Kind = "hour"
	Bucket   Kind = "bucket"
	Truncate Kind = "truncate"
)

// Forms lists the transforms for a message.
const Forms = "year(c), month(c), day(c), hour(c), bucket(N, c) and truncate(N, c)"

var layouts = map[Kind]string{Year: "2006", Month: "2006-01", Day: time.DateOnly, Hour: "2006-01-02-15"}

// Field is one part of a table's partitions.
type Field struct {
	// Name is the field's own, such as ts_day, and Source that of its column.
	Name, Source string
	Kind         Kind
	// Width is the number of buckets, or the width to truncate to.
	Width int
}

// Of is the field that has a column's own value.
func Of(column string) Field { return Field{Name: column, Source: column} }

// Parse reads a transform such as "day(ts)" or "bucket(16, id)".
func Parse(text string) (f Field, ok bool) {
	name, rest, _ := strings.Cut(text, "(")
	arguments, closed := strings.CutSuffix(rest, ")")
	f.Kind = Kind(strings.ToLower(strings.TrimSpace(name)))
	ok = f.Temporal()
	if f.Kind == Bucket || f.Kind == Truncate {
		var width string
		width, arguments, _ = strings.Cut(arguments, ",")
		f.Width, _ = strconv.Atoi(strings.TrimSpace(width))
		ok = f.Width >= 1 && f.Width <= math.MaxInt32
	}
	f.Source = strings.TrimSpace(arguments)
	f.Name = f.Source + "_" + string(f.Kind)
	if f.Kind == Truncate {
		f.Name = f.Source + "_trunc"
	}
	return f, ok && closed
}

// String is the inverse of Parse.
func (f Field) String() string {
	switch {
	case f.Kind == Identity:
		return f.Source
	case f.Temporal():
		return string(f.Kind) + "(" + f.Source + ")"
	}
	return string(f.Kind) + "(" + strconv.Itoa(f.Width) + ", " + f.Source + ")"
}

// Temporal reports whether the field's values are spans of time.
func (f Field) Temporal() bool {
	return f.Kind == Year || f.Kind == Month || f.Kind == Day || f.Kind == Hour
}

// Takes reports whether a column of a primitive type can be the source.
func (f Field) Takes(t schema.Type) bool {
	isTime := t.Kind == schema.Date || t.Kind == schema.Timestamp
	isDiscrete := t.Kind != schema.Boolean && t.Kind != schema.Float
	if !t.IsPlain() {
		return f.Kind == Bucket
	}
	switch f.Kind {
	case Year, Month, Day:
		return isTime
	case Hour:
		return t.Kind == schema.Timestamp
	case Bucket:
		return isDiscrete
	case Truncate:
		return isDiscrete && !isTime
	}
	return true
}

// Canonical returns the canonical text of a value, or false if no value of the source's type gives it.
func (f Field) Canonical(source schema.Type, value string) (string, bool) {
	switch {
	case f.Kind == Identity:
		return packed.Canonical(source, value)
	case f.Temporal():
		start, ok := f.Start(value)
		return start.Format(layouts[f.Kind]), ok
	case f.Kind == Bucket:
		n, err := strconv.Atoi(value)
		return strconv.Itoa(n), err == nil && n >= 0 && n < f.Width
	}
	if source.Kind == schema.Integer {
		source.Bits = max(source.Bits, 32) // as Iceberg has them, so the least values have room below
	}
	parsed, ok := packed.Parse(source, value)
	if !ok {
		return "", false
	}
	return packed.Text(source, parsed), bytes.Equal(f.Apply(nil, source, parsed), parsed)
}

// Example describes a transform's values for a message.
func (f Field) Example() string {
	switch {
	case f.Temporal():
		return time.Date(2026, time.January, 31, 14, 0, 0, 0, time.UTC).Format(layouts[f.Kind])
	case f.Kind == Bucket:
		return "0 to " + strconv.Itoa(f.Width-1)
	}
	return "a value that it leaves as it is"
}

// Start reads the value of a temporal field as the first moment of its span.
func (f Field) Start(value string) (time.Time, bool) {
	start, err := time.Parse(layouts[f.Kind], value)
	return start, err == nil
}

// Ordinal counts a temporal field's whole spans from 1970 to a time in UTC.
func (f Field) Ordinal(at time.Time) int64 {
	const epochYear = 1970
	switch f.Kind {
	case Year:
		return int64(at.Year() - epochYear)
	case Month:
		return int64(12*(at.Year()-epochYear) + int(at.Month()) - 1)
	case Day:
		return floor(at.Unix(), packed.SecondsPerDay) / packed.SecondsPerDay
	}
	return floor(at.Unix(), 3600) / 3600
}

// StartOf is the first moment of the span with an ordinal.
func (f Field) StartOf(ordinal int64) time.Time {
	epoch := time.Unix(0, 0).UTC()
	switch f.Kind {
	case Year:
		return epoch.AddDate(int(ordinal), 0, 0)
	case Month:
		return epoch.AddDate(0, int(ordinal), 0)
	case Day:
		return epoch.AddDate(0, 0, int(ordinal))
	}
	return time.Unix(3600*ordinal, 0).UTC()
}

// Encode gives the value of a temporal field for an ordinal.
func (f Field) Encode(ordinal int64) string { return f.StartOf(ordinal).Format(layouts[f.Kind]) }

// floor rounds down to a multiple of width.
func floor(n, width int64) int64 { return n - (n%width+width)%width }
