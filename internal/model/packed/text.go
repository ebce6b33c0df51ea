package packed

import (
	"encoding/base64"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/internal/model/schema"
)

// SecondsPerDay turns a date into a time.
const SecondsPerDay = 24 * 60 * 60

// Value is one packed value. Its type is kept beside it.
type Value = Reader

var (
	decimalText  = regexp.MustCompile(`^([+-]?)0*(\d*?)(?:\.(\d*?)0*)?$`)
	localLayouts = []string{time.DateTime, "2006-01-02T15:04:05"}
	zonedLayouts = append(localLayouts, time.RFC3339, "2006-01-02 15:04:05Z07:00", "2006-01-02 15:04:05Z07")
)

// Text gives the canonical text of a primitive value, which partitions are stored with.
func Text(t schema.Type, value Value) string {
	switch t.Kind {
	case schema.Boolean:
		return strconv.FormatBool(value.Integer() != 0)
	case schema.Integer:
		return strconv.FormatInt(value.Integer(), 10)
	case schema.Date:
		return Time(t, value).Format(time.DateOnly)
	case schema.Timestamp:
		return strings.TrimSuffix(Time(t, value).Format("2006-01-02 15:04:05.000000"), ".000000")
	case schema.Float:
		return strconv.FormatFloat(value.Real(t), 'g', -1, t.Bits)
	case schema.Decimal:
		return DecimalText(value.Digits(t), t.Scale)
	case schema.Binary:
		return base64.StdEncoding.EncodeToString(value.Bytes())
	}
	return string(value.Bytes())
}

// Parse is the inverse of Text. It also takes other common forms of a value, but none that it would have to round.
func Parse(t schema.Type, text string) (Value, bool) {
	switch t.Kind {
	case schema.Boolean:
		lower := strings.ToLower(text)
		return AppendBoolean(nil, lower == "true"), lower == "true" || lower == "false"
	case schema.Integer:
		n, err := strconv.ParseInt(text, 10, t.Bits)
		return AppendInteger(nil, n), err == nil
	case schema.Date:
		at, err := time.Parse(time.DateOnly, text)
		return AppendInteger(nil, at.Unix()/SecondsPerDay), err == nil
	case schema.Timestamp:
		return parseTimestamp(t, text)
	case schema.Float:
		f, err := strconv.ParseFloat(text, t.Bits)
		ok := err == nil && !math.IsNaN(f) && !math.IsInf(f, 0)
		if t.Bits == 32 {
			return AppendFloat(nil, float32(f)), ok
		}
		return AppendDouble(nil, f), ok
	case schema.Decimal:
		return parseDecimal(t, text)
	case schema.Binary:
		raw, err := base64.StdEncoding.DecodeString(text)
		return AppendBytes(nil, raw), err == nil
	}
	return AppendBytes(nil, text), t.Kind == schema.String
}

func parseTimestamp(t schema.Type, text string) (Value, bool) {
	layouts := localLayouts
	if t.Zoned {
		layouts = zonedLayouts
	}
	for _, layout := range layouts {
		at, err := time.Parse(layout, text)
		if err == nil {
			at = at.UTC()
			return AppendInteger(nil, at.UnixMicro()), at.Nanosecond()%1000 == 0 && at.Year() >= 0 && at.Year() <= 9999
		}
	}
	return nil, false
}

func parseDecimal(t schema.Type, text string) (Value, bool) {
	match := decimalText.FindStringSubmatch(text)
	if match == nil || !strings.ContainsAny(text, "0123456789") {
		return nil, false
	}
	sign, whole, fraction := match[1], match[2], match[3]
	if len(whole) > t.Precision-t.Scale || len(fraction) > t.Scale {
		return nil, false
	}
	digits, _ := new(big.Int).SetString(sign+"0"+whole+fraction+strings.Repeat("0", t.Scale-len(fraction)), 10)
	return AppendDigits(nil, t, digits), true
}

// Canonical turns any text that Parse takes into the one that Text gives.
func Canonical(t schema.Type, text string) (string, bool) {
	if t.Kind == schema.String {
		return text, true
	}
	value, ok := Parse(t, text)
	if !ok {
		return "", false
	}
	return Text(t, value), true
}

// Time gives a date or a timestamp in UTC.
func Time(t schema.Type, value Value) time.Time {
	if t.Kind == schema.Date {
		return time.Unix(value.Integer()*SecondsPerDay, 0).UTC()
	}
	return time.UnixMicro(value.Integer()).UTC()
}
