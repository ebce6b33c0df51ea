package rows

import (
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/schema"
)

// doubleDigits is how many decimal digits come back from a double unchanged.
const doubleDigits = 15

// decimal is a number as it was written: digits, without zeros at either end, times a power of ten.
type decimal struct {
	negative bool
	digits   string
	exponent int
}

// cutDigits parts text after the digits that it starts with.
func cutDigits(text string) (digits, rest string) {
	i := 0
	for i < len(text) && '0' <= text[i] && text[i] <= '9' {
		i++
	}
	return text[:i], text[i:]
}

func isDigits(text string) bool {
	_, rest := cutDigits(text)
	return rest == ""
}

// cutNumber gives the digits before and after the point with which text starts, and what follows them.
func cutNumber(text string) (whole, fraction, rest string) {
	whole, rest = cutDigits(text)
	if rest != "" && rest[0] == '.' {
		fraction, rest = cutDigits(rest[1:])
	}
	return whole, fraction, rest
}

func cutSign(text string) (rest string, negative bool) {
	if text != "" && (text[0] == '-' || text[0] == '+') {
		return text[1:], text[0] == '-'
	}
	return text, false
}

func parseDecimal(text string) (n decimal, ok bool) {
	text, n.negative = cutSign(text)
	whole, fraction, rest := cutNumber(text)
	if rest != "" {
		if rest[0] != 'e' && rest[0] != 'E' {
			return decimal{}, false
		}
		exponent, err := strconv.ParseInt(rest[1:], 10, 32)
		if err != nil {
			return decimal{}, false
		}
		n.exponent = int(exponent)
	}
	all := whole + fraction
	trimmed := strings.TrimRight(all, "0")
	n.exponent += len(all) - len(trimmed) - len(fraction)
	n.digits = strings.TrimLeft(trimmed, "0")
	if n.digits == "" {
		n = decimal{}
	}
	return n, all != ""
}

// scaled writes the number times ten to the power of scale, which must be whole.
func (n decimal) scaled(scale int) string {
	text := "0" + n.digits + strings.Repeat("0", n.exponent+scale)
	if n.negative {
		return "-" + text
	}
	return text
}

func notANumber(m *member, text string) string {
	if groupedNumber.MatchString(strings.Clone(text)) {
		return m.mismatch() + ": " + numberAdvice
	}
	return m.mismatch()
}

func outOfRange(m *member) string { return "is beyond the range of the type " + m.Type.Name() }

func inexact(m *member) string { return "would lose digits in the type " + m.Type.Name() }

// appendNumber converts a number that came as text.
func (d *decoder) appendNumber(m *member, text string) string {
	if len(text) > maxScalarBytes {
		return tooLong(m)
	}
	switch m.Type.Kind {
	case schema.Float:
		return d.appendFloatText(m, text)
	case schema.Integer:
		n, err := strconv.ParseInt(text, 10, 64)
		if err == nil {
			return d.appendInteger(m, n)
		}
	}
	n, ok := parseDecimal(text)
	switch {
	case !ok:
		return notANumber(m, text)
	case n.exponent+m.Type.Scale < 0:
		return inexact(m)
	case len(n.digits)+n.exponent+m.Type.Scale > schema.MaxPrecision || m.Type.Kind != schema.Integer && len(n.digits)+n.exponent > m.Type.Precision-m.Type.Scale:
		return outOfRange(m)
	case !packed.IsVarint(m.Type):
		digits, _ := new(big.Int).SetString(n.scaled(m.Type.Scale), 10)
		d.row = packed.AppendDigits(d.row, m.Type, digits)
		return ""
	}
	digits, err := strconv.ParseInt(n.scaled(m.Type.Scale), 10, 64)
	switch {
	case err != nil:
		return outOfRange(m)
	case m.Type.Kind == schema.Integer:
		return d.appendInteger(m, digits)
	}
	d.row = packed.AppendInteger(d.row, digits)
	return ""
}

// appendInteger converts an integer to any kind of number.
func (d *decoder) appendInteger(m *member, n int64) string {
	if m.Type.Clock {
		return m.notNumeric()
	}
	switch m.Type.Kind {
	case schema.Integer:
		high := n >> (m.Type.Bits - 1)
		if high != 0 && high != -1 {
			return outOfRange(m)
		}
		d.row = packed.AppendInteger(d.row, n)
		return ""
	case schema.Float, schema.Decimal:
		return d.appendNumber(m, strconv.FormatInt(n, 10))
	}
	return m.notNumeric()
}

func (m *member) isNumeric() bool {
	return m.Type.Kind == schema.Integer && !m.Type.Clock || m.Type.Kind == schema.Float || m.Type.Kind == schema.Decimal
}

// notNumeric refuses a number for a column of another kind.
func (m *member) notNumeric() string {
	if m.Type.Kind == schema.Date || m.Type.Kind == schema.Timestamp {
		return "is a bare number, whose unit is not known: " + dateAdvice
	}
	return m.mismatch()
}

// appendFloatText takes the nearest double for a fraction, as every reader of such text does. It refuses a whole number
// that the type cannot hold, and more digits than a float keeps.
func (d *decoder) appendFloatText(m *member, text string) string {
	value, err := strconv.ParseFloat(text, 64)
	plain := err == nil && value != 0 && len(text) <= doubleDigits && !isGoSyntax(text)
	if m.Type.Bits == 64 && plain {
		d.row = packed.AppendDouble(d.row, value)
		return ""
	}
	n, isDecimal := parseDecimal(text)
	unsigned, _ := cutSign(text)
	switch {
	case !isDecimal && (err != nil || !math.IsNaN(value) && !math.IsInf(value, 0)):
		return notANumber(m, text)
	case err != nil || value == 0 && n.digits != "":
		return outOfRange(m)
	case isDigits(unsigned) && !keepsDigits(value, n, 64):
		return inexact(m)
	}
	return d.appendDouble(m, value)
}

// isGoSyntax finds the spellings of a number that only Go takes. It is much quicker than strings.ContainsAny on short text.
func isGoSyntax(text string) bool {
	for i := range len(text) {
		if text[i] == 'x' || text[i] == 'X' || text[i] == '_' {
			return true
		}
	}
	return false
}

// keepsDigits reports whether a float of so many bits gives back the digits of n.
func keepsDigits(value float64, n decimal, bits int) bool {
	for _, decimals := range []int{-1, len(n.digits) - 1} {
		back, _ := parseDecimal(strconv.FormatFloat(value, 'e', decimals, bits))
		if back == n {
			return true
		}
	}
	return false
}

// appendDouble converts a double to any kind of number but a decimal.
func (d *decoder) appendDouble(m *member, value float64) string {
	switch m.Type.Kind {
	case schema.Float:
		if m.Type.Bits == 32 {
			return d.appendFloat(m, value)
		}
		d.row = packed.AppendDouble(d.row, value)
	case schema.Integer:
		// From 2^53 on, a double no longer tells neighbours apart.
		if value != math.Trunc(value) || math.Abs(value) >= 1<<53 {
			return "is no exact " + m.Type.Name()
		}
		return d.appendInteger(m, int64(value))
	case schema.Decimal:
		return "is a float, which is not exact: send a decimal or a string"
	default:
		return m.notNumeric()
	}
	return ""
}

func (d *decoder) appendFloat(m *member, value float64) string {
	narrow := float32(value)
	if float64(narrow) != value && !math.IsNaN(value) {
		if math.IsInf(float64(narrow), 0) {
			return outOfRange(m)
		}
		n, _ := parseDecimal(strconv.FormatFloat(value, 'e', -1, 64))
		if !keepsDigits(float64(narrow), n, 32) {
			return inexact(m) + ": round it, or use a double column"
		}
	}
	d.row = packed.AppendFloat(d.row, narrow)
	return ""
}
