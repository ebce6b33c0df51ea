package packed

import (
	"encoding/base64"
	"strconv"
	"time"
)

// SecondsPerDay turns a date into a time.
const SecondsPerDay = 24 * 60 * 60

// Text encodes a primitive value as a partition has it.
func (f *Field) Text(value Reader) string {
	switch f.Kind {
	case Boolean:
		return strconv.FormatBool(value.Integer() != 0)
	case Integer:
		return strconv.FormatInt(value.Integer(), 10)
	case Date:
		return f.Time(value).Format(time.DateOnly)
	case Timestamp:
		return f.Time(value).Format("2006-01-02 15:04:05.999999")
	case Float:
		return strconv.FormatFloat(float64(value.Float()), 'g', -1, 32)
	case Double:
		return strconv.FormatFloat(value.Double(), 'g', -1, 64)
	case NarrowDecimal, WideDecimal:
		return DecimalText(value.Digits(f), f.Scale)
	case Binary:
		return base64.StdEncoding.EncodeToString(value.Bytes())
	}
	return string(value.Bytes())
}

// Time gives a date or a timestamp in UTC.
func (f *Field) Time(value Reader) time.Time {
	if f.Kind == Date {
		return time.Unix(value.Integer()*SecondsPerDay, 0).UTC()
	}
	return time.UnixMicro(value.Integer()).UTC()
}
