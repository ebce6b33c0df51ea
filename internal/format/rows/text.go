package rows

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/schema"
)

// The functions that append a value return the reason for which they cannot, or "".

var (
	// groupedNumber matches one with a decimal comma, or with its thousands set apart.
	groupedNumber = regexp.MustCompile(`^[+-]?(\d+,\d+|\d{1,3}([.,' \x{a0}\x{202f}]\d{3})+([.,]\d+)?)$`)
	// localDate matches one whose year comes last, or that has other marks than ISO 8601.
	localDate = regexp.MustCompile(`^(\d{1,2}/\d{1,2}/(\d\d|\d{4})|\d{1,2}[.-]\d{1,2}[.-]\d{4}|\d{4}[/.]\d{1,2}[/.]\d{1,2})([ T,].*)?$`)
)

const (
	// maxScalarBytes bounds a number or a date as text, since parsers and their errors copy it. Every double fits in full.
	maxScalarBytes = 4096

	numberAdvice = "write numbers as in 1234.5, with a decimal point and no marks between thousands"
	dateAdvice   = "write a day that exists in ISO 8601, as in 2026-01-31 or 2026-01-31T14:30:00Z"
)

// appendText converts a primitive value that came as text.
func (d *decoder) appendText(m *member, text string) string {
	if m.Type.Kind == schema.String {
		if !utf8.ValidString(text) {
			return "is not UTF-8: save the file as UTF-8"
		}
		d.row = packed.AppendBytes(d.row, text)
		return ""
	}
	text = strings.TrimSpace(text)
	if len(text) > maxScalarBytes && m.Type.Kind != schema.Binary {
		return tooLong(m)
	}
	switch {
	case m.Type.Clock:
		return d.appendClockText(m, text)
	case m.Type.UUID:
		id, err := uuid.Parse(text)
		if err != nil {
			return m.mismatch()
		}
		return d.appendBinary(m, id[:])
	}
	switch m.Type.Kind {
	case schema.Boolean:
		isTrue := strings.EqualFold(text, "true")
		if !isTrue && !strings.EqualFold(text, "false") {
			return "is neither true nor false"
		}
		d.row = packed.AppendBoolean(d.row, isTrue)
	case schema.Binary:
		raw, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(text, "="))
		if err != nil {
			return "is not base64"
		}
		return d.appendBinary(m, raw)
	case schema.Date, schema.Timestamp:
		return d.appendTimeText(m, text)
	case schema.Struct, schema.Array, schema.Map:
		return m.mismatch()
	default:
		return d.appendNumber(m, text)
	}
	return ""
}

func (d *decoder) appendBinary(m *member, raw []byte) string {
	if m.Type.Length > 0 && len(raw) != m.Type.Length {
		return fmt.Sprintf("has %d bytes, and not %d", len(raw), m.Type.Length)
	}
	d.row = packed.AppendBytes(d.row, raw)
	return ""
}

func tooLong(m *member) string {
	return fmt.Sprintf("%s: it has more than %d bytes", m.mismatch(), maxScalarBytes)
}

// quotedValue shows a value in a message, where a time has no zeros after its last digit.
func quotedValue(t schema.Type, value packed.Value) string {
	text := packed.Text(t, value)
	if t.Kind == schema.Timestamp && strings.Contains(text, ".") {
		text = strings.TrimRight(text, "0")
	}
	return quoted(text)
}

// ParseJSON packs a primitive value, unless that would lose something. The JSON must be valid or empty.
func ParseJSON(f *packed.Field, value jsontext.Value) (packed.Value, bool) {
	plain := *f
	plain.Type = f.Type.Plain()
	return ParseAsSent(&plain, value)
}

// ParseAsSent is ParseJSON for a value as rows have it, in which a time or a UUID is its usual text.
func ParseAsSent(f *packed.Field, value jsontext.Value) (packed.Value, bool) {
	var d decoder
	ok := len(value) > 0 && d.jsonPrimitive(&member{Field: f}, value) == ""
	return d.row, ok
}
