package records

import (
	"bytes"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"

	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/strictjson"
)

const (
	localLayout = "2006-01-02T15:04:05.999999"
	zonedLayout = localLayout + "Z"
	clockLayout = "15:04:05.999999"
	// maxScale and maxDecimalBytes are beyond any of Postgres's decimals, and keep a record from asking for endless digits.
	maxScale, maxDecimalBytes = 1 << 17, 1 << 16
	// maxConvertedBytes is more than a request and a row together may have. From there on, decimals are left as they are.
	maxConvertedBytes = 32 << 20
)

// converter appends a value that is not null, or reports that it is not what its shape says.
type converter func(s *Shape, data []byte, value jsontext.Value) (_ []byte, ok bool)

// appendValue takes valid JSON. What it cannot convert it wraps in an object, so that the server rescues it and reads nothing into it.
func (s *Shape) appendValue(data []byte, value jsontext.Value) []byte {
	if s == nil || s.convert == nil || value.Kind() == 'n' {
		return append(data, value...)
	}
	converted, ok := s.convert(s, data, value)
	if ok {
		return converted
	}
	return append(append(append(data, `{"unconverted":`...), value...), '}')
}

// eachMember reports false for anything but an object.
func eachMember(object jsontext.Value, visit func(name string, value jsontext.Value)) bool {
	dec := jsontext.NewDecoder(bytes.NewBuffer(object), lenient)
	token, err := dec.ReadToken()
	if err != nil || token.Kind() != '{' {
		return false
	}
	for dec.PeekKind() != '}' {
		token, err := dec.ReadToken()
		if err != nil {
			return false
		}
		name := token.String()
		value, err := dec.ReadValue()
		if err != nil {
			return false
		}
		visit(name, value)
	}
	return true
}

// closed ends a list whose items each have a comma after them.
func closed(data []byte) []byte { return append(bytes.TrimSuffix(data, []byte(",")), ']') }

func (s *Shape) appendStruct(data []byte, value jsontext.Value) ([]byte, bool) {
	data = append(data, '{')
	ok := eachMember(value, func(name string, member jsontext.Value) {
		data = s.member(name).appendValue(strictjson.AppendName(data, name), member)
	})
	return append(data, '}'), ok
}

func (s *Shape) appendArray(data []byte, value jsontext.Value) ([]byte, bool) {
	var items []jsontext.Value
	err := json.Unmarshal(value, &items)
	data = append(data, '[')
	for _, item := range items {
		data = append(s.parts[0].appendValue(data, item), ',')
	}
	return closed(data), err == nil
}

// appendMap takes an object or pairs, and writes pairs.
func (s *Shape) appendMap(data []byte, value jsontext.Value) ([]byte, bool) {
	data = append(data, '[')
	add := func(key, value jsontext.Value) {
		data = append(s.parts[0].appendValue(append(data, '['), key), ',')
		data = append(s.parts[1].appendValue(data, value), "],"...)
	}
	var pairs [][2]jsontext.Value
	ok := eachMember(value, func(name string, member jsontext.Value) { add(strictjson.AppendText(nil, name), member) })
	if !ok && json.Unmarshal(value, &pairs) != nil {
		return nil, false
	}
	for _, pair := range pairs {
		add(pair[0], pair[1])
	}
	return closed(data), true
}

func appendTime(data []byte, at time.Time, layout string) []byte {
	return append(at.UTC().AppendFormat(append(data, '"'), layout), '"')
}

func days(_ *Shape, data []byte, value jsontext.Value) ([]byte, bool) {
	n, err := strconv.ParseInt(string(value), 10, 32)
	return appendTime(data, time.Unix(n*packed.SecondsPerDay, 0), time.DateOnly), err == nil
}

// ticks converts a number since 1970, or since midnight.
func ticks(perSecond int64, layout string) converter {
	return func(_ *Shape, data []byte, value jsontext.Value) ([]byte, bool) {
		n, err := strconv.ParseInt(string(value), 10, 64)
		wrapsAround := layout == clockLayout && (n < 0 || n/perSecond >= packed.SecondsPerDay)
		return appendTime(data, time.Unix(n/perSecond, n%perSecond*(1e9/perSecond)), layout), err == nil && !wrapsAround
	}
}

func decimal(scale int) converter {
	return func(_ *Shape, data []byte, value jsontext.Value) ([]byte, bool) {
		if value.Kind() == '0' { // decimal.format=NUMERIC
			return append(data, value...), true
		}
		var digits []byte
		if json.Unmarshal(value, &digits) != nil {
			return nil, false
		}
		return appendDecimal(data, digits, scale)
	}
}

func variableDecimal(_ *Shape, data []byte, value jsontext.Value) ([]byte, bool) {
	var given struct {
		Scale int    `json:"scale"`
		Value []byte `json:"value"`
	}
	if json.Unmarshal(value, &given) != nil {
		return nil, false
	}
	return appendDecimal(data, given.Value, given.Scale)
}

// appendDecimal takes digits in two's complement.
func appendDecimal(data, digits []byte, scale int) ([]byte, bool) {
	if len(digits) == 0 || len(digits) > maxDecimalBytes || scale > maxScale || scale < -maxScale || len(data) > maxConvertedBytes {
		return nil, false
	}
	text := packed.DecimalText(packed.SignedInteger(digits), max(0, scale)) + strings.Repeat("0", max(0, -scale))
	return strictjson.AppendText(data, text), true
}

// uuidBytes converts a UUID that Avro has as 16 bytes, and leaves one that is text.
func uuidBytes(_ *Shape, data []byte, value jsontext.Value) ([]byte, bool) {
	var raw [16]byte
	if json.Unmarshal(value, &raw) != nil {
		return append(data, value...), true
	}
	return strictjson.AppendText(data, uuid.UUID(raw).String()), true
}
