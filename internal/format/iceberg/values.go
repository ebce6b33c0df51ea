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

	"github.com/weir/weir/internal/format/rows"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/transform"
)

// This file converts single values. Those of partitions have the type any, as the library has them.

// partitionValue converts a value in its canonical spelling.
func partitionValue(field transform.Field, source *packed.Field, result ice.Type, text string) (any, error) {
	if field.Temporal() {
		start, _ := field.Start(text)
		if result.Equals(types.Date) {
			return ice.Date(field.Ordinal(start)), nil
		}
		return int32(field.Ordinal(start)), nil
	}
	if field.Kind == transform.Bucket || source.Kind == packed.Integer && source.Bits < 64 {
		n, err := strconv.ParseInt(text, 10, 32)
		return int32(n), err
	}
	value, ok := rows.ParseText(source, text)
	if !ok {
		return nil, fmt.Errorf("the value %q of the partition field %q has no form in Iceberg", text, field.Name)
	}
	switch source.Kind {
	case packed.Boolean:
		return value.Integer() != 0, nil
	case packed.Integer:
		return value.Integer(), nil
	case packed.Date:
		return ice.Date(value.Integer()), nil
	case packed.Timestamp:
		return ice.Timestamp(value.Integer()), nil
	case packed.Float:
		return value.Float(), nil
	case packed.Double:
		return value.Double(), nil
	case packed.NarrowDecimal, packed.WideDecimal:
		return ice.Decimal{Val: decimal128.FromBigInt(value.Digits(source)), Scale: source.Scale}, nil
	case packed.Binary:
		return value.Bytes(), nil
	}
	return text, nil
}

// partitionText is the inverse of partitionValue, but for the canonical spelling.
func partitionText(field transform.Field, source *packed.Field, value any) (string, error) {
	var n int64
	switch v := value.(type) {
	case string:
		return v, nil
	case bool, float32, float64:
		return fmt.Sprint(v), nil
	case []byte:
		return (&packed.Field{Kind: packed.Binary}).Text(packed.AppendBytes(nil, v)), nil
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
	if field.Kind != transform.Bucket && !source.Kind.IsVarint() {
		return "", fmt.Errorf("the partition field %q has a value of another type than its column", field.Name)
	}
	return field.Text(source, packed.AppendInteger(nil, n)), nil
}

// boundBytes gives a bound in Iceberg's binary form, or nil if it is of no use.
func boundBytes(f *packed.Field, value packed.Reader, upper bool) []byte {
	little := binary.LittleEndian
	switch f.Kind {
	case packed.Integer, packed.Date:
		if f.Bits == 64 {
			return little.AppendUint64(nil, uint64(value.Integer()))
		}
		return little.AppendUint32(nil, uint32(value.Integer()))
	case packed.Timestamp:
		micros := value.Integer()
		if upper && micros%1000 == 0 {
			micros += 999 // Delta's writers cut a bound off at milliseconds
		}
		return little.AppendUint64(nil, uint64(micros))
	case packed.Float:
		return little.AppendUint32(nil, math.Float32bits(float32(signedZero(float64(value.Float()), upper))))
	case packed.Double:
		return little.AppendUint64(nil, math.Float64bits(signedZero(value.Double(), upper)))
	case packed.NarrowDecimal, packed.WideDecimal:
		return transform.ShortestBytes(value.Digits(f))
	case packed.String:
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
func boundJSON(f *packed.Field, raw []byte, upper bool) jsontext.Value {
	var n int64
	switch len(raw) {
	case 4:
		n = int64(int32(binary.LittleEndian.Uint32(raw)))
	case 8:
		n = int64(binary.LittleEndian.Uint64(raw))
	}
	isWord := len(raw) == 4 || len(raw) == 8
	switch {
	case f.Kind == packed.Integer && isWord:
		return strconv.AppendInt(nil, n, 10)
	case f.Kind == packed.Date && len(raw) == 4:
		return datafile.TimeBound(time.Unix(n*packed.SecondsPerDay, 0), time.DateOnly)
	case f.Kind == packed.Timestamp && len(raw) == 8:
		at, layout := time.UnixMicro(n), "2006-01-02T15:04:05.000"
		if upper {
			at = at.Add(999 * time.Microsecond)
		}
		if f.Zoned {
			layout += "Z07:00"
		}
		return datafile.TimeBound(at, layout)
	case f.Kind == packed.Float && len(raw) == 4:
		return floatJSON(float64(math.Float32frombits(uint32(n))))
	case f.Kind == packed.Double && len(raw) == 8:
		return floatJSON(math.Float64frombits(uint64(n)))
	case (f.Kind == packed.NarrowDecimal || f.Kind == packed.WideDecimal) && len(raw) > 0 && len(raw) <= 16:
		return jsontext.Value(packed.DecimalText(packed.SignedInteger(raw), f.Scale))
	case f.Kind == packed.String && raw != nil && len(raw) <= maxBoundBytes && utf8.Valid(raw):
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
