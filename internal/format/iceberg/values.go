package iceberg

import (
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	ice "github.com/apache/iceberg-go"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/model/transform"
)

// This file converts single values. Those of partitions have the type any, as the library has them.

// partitionValue converts a value in its canonical text.
func partitionValue(field transform.Field, source schema.Type, result ice.Type, text string) (any, error) {
	if field.Temporal() {
		start, _ := field.Start(text)
		if result.Equals(types.Date) {
			return ice.Date(field.Ordinal(start)), nil
		}
		return int32(field.Ordinal(start)), nil
	}
	if field.Kind == transform.Bucket || source.Kind == schema.Integer && source.Bits < 64 {
		n, err := strconv.ParseInt(text, 10, 32)
		return int32(n), err
	}
	value, ok := packed.Parse(source, text)
	if !ok {
		return nil, fmt.Errorf("the value %q of the partition field %q has no form in Iceberg", text, field.Name)
	}
	switch source.Kind {
	case schema.Boolean:
		return value.Integer() != 0, nil
	case schema.Integer:
		return value.Integer(), nil
	case schema.Date:
		return ice.Date(value.Integer()), nil
	case schema.Timestamp:
		return ice.Timestamp(value.Integer()), nil
	case schema.Float:
		if source.Bits == 32 {
			return value.Float(), nil
		}
		return value.Double(), nil
	case schema.Decimal:
		return ice.Decimal{Val: decimal128.FromBigInt(value.Digits(source)), Scale: source.Scale}, nil
	case schema.Binary:
		return value.Bytes(), nil
	}
	return text, nil
}

// partitionText is the inverse of partitionValue, but for the canonical text.
func partitionText(field transform.Field, source schema.Type, value any) (string, error) {
	var n int64
	switch v := value.(type) {
	case string:
		return v, nil
	case bool, float32, float64:
		return fmt.Sprint(v), nil
	case []byte:
		return packed.Text(schema.Type{Kind: schema.Binary}, packed.AppendBytes(nil, v)), nil
	case ice.DecimalLiteral:
		if v.Scale == source.Scale {
			return packed.DecimalText(v.Val.BigInt(), v.Scale), nil
		}
		return "", fmt.Errorf("the partition field %q has another scale than its column", field.Name)
	case int:
		n = int64(v)
	case int32:
		n = int64(v)
	case int64:
		n = v
	case ice.Date:
		n = int64(v)
	case ice.Timestamp:
		n = int64(v)
	case time.Time:
		n = v.UnixMicro()
	default:
		return "", fmt.Errorf("the partition field %q has a value of an unknown type", field.Name)
	}
	if field.Kind != transform.Bucket && !packed.IsVarint(source) {
		return "", fmt.Errorf("the partition field %q has a value of another type than its column", field.Name)
	}
	return field.Text(source, packed.AppendInteger(nil, n)), nil
}

// boundBytes gives a bound in Iceberg's binary form, or nil if it is of no use.
func boundBytes(t schema.Type, value packed.Value, upper bool) []byte {
	little := binary.LittleEndian
	switch t.Kind {
	case schema.Integer, schema.Date:
		if t.Bits == 64 {
			return little.AppendUint64(nil, uint64(value.Integer()))
		}
		return little.AppendUint32(nil, uint32(value.Integer()))
	case schema.Timestamp:
		micros := value.Integer()
		if upper && micros%1000 == 0 {
			micros += 999 // Delta's writers cut a bound off at milliseconds
		}
		return little.AppendUint64(nil, uint64(micros))
	case schema.Float:
		bound := signedZero(value.Real(t), upper)
		if t.Bits == 32 {
			return little.AppendUint32(nil, math.Float32bits(float32(bound)))
		}
		return little.AppendUint64(nil, math.Float64bits(bound))
	case schema.Decimal:
		return transform.ShortestBytes(value.Digits(t))
	case schema.String:
		return append([]byte{}, value.Bytes()...)
	}
	return nil
}

// signedZero widens a bound of zero, since Iceberg orders -0 before 0.
func signedZero(bound float64, upper bool) float64 {
	switch {
	case bound != 0:
		return bound
	case upper:
		return 0
	}
	return math.Copysign(0, -1)
}

// boundJSON is the inverse of boundBytes: it encodes a bound as a commit's stats do, or returns nil.
func boundJSON(t schema.Type, raw []byte, upper bool) jsontext.Value {
	var n int64
	switch len(raw) {
	case 4:
		n = int64(int32(binary.LittleEndian.Uint32(raw)))
	case 8:
		n = int64(binary.LittleEndian.Uint64(raw))
	}
	switch {
	case len(raw) == 4 && t.Kind == schema.Date, len(raw) == 8 && t.Kind == schema.Timestamp, (len(raw) == 4 || len(raw) == 8) && t.Kind == schema.Integer:
		return datafile.IntegerBound(t, n, time.Microsecond, upper)
	case t.Kind == schema.Float && t.Bits == 32 && len(raw) == 4:
		return floatJSON(float64(math.Float32frombits(uint32(n))))
	case t.Kind == schema.Float && t.Bits == 64 && len(raw) == 8:
		return floatJSON(math.Float64frombits(uint64(n)))
	case t.Kind == schema.Decimal && len(raw) > 0 && len(raw) <= 16:
		return jsontext.Value(packed.DecimalText(packed.SignedInteger(raw), t.Scale))
	case t.Kind == schema.String && raw != nil && len(raw) <= maxBoundBytes && utf8.Valid(raw):
		quoted, _ := jsontext.AppendQuote(nil, raw)
		return quoted
	}
	return nil
}

const maxBoundBytes = 256

func floatJSON(value float64) jsontext.Value {
	if math.IsNaN(value) || math.IsInf(value, 0) {
		return nil
	}
	return strconv.AppendFloat(nil, value, 'g', -1, 64)
}
