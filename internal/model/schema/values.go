package schema

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var decimalValue = regexp.MustCompile(`^([+-]?)0*(\d*?)(?:\.(\d*?)0*)?$`)

// Canonical returns the canonical text of a partition value, or false if the value is not of this type.
func (t Type) Canonical(value string) (string, bool) {
	switch t.Name {
	case "string":
		return value, true
	case "byte", "short", "integer", "long":
		n, err := strconv.ParseInt(value, 10, t.IntegerBits())
		return strconv.FormatInt(n, 10), err == nil
	case "float":
		return canonicalFloat(value, 32)
	case "double":
		return canonicalFloat(value, 64)
	case "boolean":
		lower := strings.ToLower(value)
		return lower, lower == "true" || lower == "false"
	case "date":
		_, err := time.Parse(time.DateOnly, value)
		return value, err == nil
	case "timestamp":
		return canonicalTime(value, time.DateTime, "2006-01-02T15:04:05", time.RFC3339, "2006-01-02 15:04:05Z07:00", "2006-01-02 15:04:05Z07")
	case "timestamp_ntz":
		return canonicalTime(value, time.DateTime, "2006-01-02T15:04:05")
	}
	return canonicalDecimal(value, t)
}

func canonicalFloat(value string, bits int) (string, bool) {
	f, err := strconv.ParseFloat(value, bits)
	return strconv.FormatFloat(f, 'g', -1, bits), err == nil && !math.IsNaN(f) && !math.IsInf(f, 0)
}

func canonicalTime(value string, layouts ...string) (string, bool) {
	for _, layout := range layouts {
		at, err := time.Parse(layout, value)
		if err == nil {
			at = at.UTC()
			exact := at.Nanosecond()%1000 == 0 && at.Year() >= 0 && at.Year() <= 9999
			if at.Nanosecond() == 0 {
				return at.Format(time.DateTime), exact
			}
			return at.Format("2006-01-02 15:04:05.000000"), exact
		}
	}
	return "", false
}

func canonicalDecimal(value string, t Type) (string, bool) {
	precision, scale, isDecimal := t.Decimal()
	match := decimalValue.FindStringSubmatch(value)
	if !isDecimal || match == nil || !strings.ContainsAny(value, "0123456789") {
		return "", false
	}
	sign := strings.TrimPrefix(match[1], "+")
	whole := match[2]
	fraction := match[3]
	if len(whole) > precision-scale || len(fraction) > scale {
		return "", false
	}
	if whole+fraction == "" {
		sign = ""
	}
	if whole == "" {
		whole = "0"
	}
	if scale == 0 {
		return sign + whole, true
	}
	return fmt.Sprintf("%s%s.%s%s", sign, whole, fraction, strings.Repeat("0", scale-len(fraction))), true
}
