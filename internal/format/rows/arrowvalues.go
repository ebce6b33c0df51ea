package rows

import (
	"math/big"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/schema"
)

// arrowPrimitive returns what appends an array's values, or nil if none of its type can be converted.
func (d *decoder) arrowPrimitive(m *member, a arrow.Array) func(i int) string {
	switch a := a.(type) {
	case interface{ Value(int) string }:
		return func(i int) string {
			text := a.Value(i)
			if m.Type.Kind != schema.String {
				d.parsedBytes += len(text)
			}
			return d.appendText(m, text)
		}
	case interface{ Value(int) []byte }:
		if m.Type.Kind == schema.Binary {
			return func(i int) string { return d.appendBinary(m, a.Value(i)) }
		}
	case *array.Time64:
		unit := a.DataType().(*arrow.Time64Type).Unit.Multiplier()
		return func(i int) string { return d.appendClock(m, time.Duration(a.Value(i))*unit) }
	case *array.Time32:
		unit := a.DataType().(*arrow.Time32Type).Unit.Multiplier()
		return func(i int) string { return d.appendClock(m, time.Duration(a.Value(i))*unit) }
	case *array.Boolean:
		if m.Type.Kind == schema.Boolean {
			return func(i int) string {
				d.row = packed.AppendBoolean(d.row, a.Value(i))
				return ""
			}
		}
	case *array.Timestamp:
		t := a.DataType().(*arrow.TimestampType)
		return func(i int) string {
			return d.appendMoment(m, moment{at: timeOf(int64(a.Value(i)), t.Unit), zoned: t.TimeZone != ""})
		}
	case *array.Date32:
		return func(i int) string {
			return d.appendMoment(m, moment{at: timeOf(int64(a.Value(i))*packed.SecondsPerDay, arrow.Second)})
		}
	case *array.Date64:
		return func(i int) string { return d.appendMoment(m, moment{at: timeOf(int64(a.Value(i)), arrow.Millisecond)}) }
	}
	return d.arrowNumber(m, a)
}

func timeOf(count int64, unit arrow.TimeUnit) time.Time {
	perSecond := int64(time.Second / unit.Multiplier())
	return time.Unix(count/perSecond, count%perSecond*int64(unit.Multiplier())).UTC()
}

func (d *decoder) arrowNumber(m *member, a arrow.Array) func(i int) string {
	switch a := a.(type) {
	case *array.Int64:
		return integers(d, m, a.Int64Values())
	case *array.Int32:
		return integers(d, m, a.Int32Values())
	case *array.Int16:
		return integers(d, m, a.Int16Values())
	case *array.Int8:
		return integers(d, m, a.Int8Values())
	case *array.Uint32:
		return integers(d, m, a.Uint32Values())
	case *array.Uint16:
		return integers(d, m, a.Uint16Values())
	case *array.Uint8:
		return integers(d, m, a.Uint8Values())
	case *array.Float64:
		return func(i int) string { return d.appendDouble(m, a.Value(i)) }
	case *array.Float32:
		return func(i int) string { return d.appendDouble(m, float64(a.Value(i))) }
	case *array.Float16:
		return func(i int) string { return d.appendDouble(m, float64(a.Value(i).Float32())) }
	}
	digits := digitsOf(a)
	if digits == nil || !m.isNumeric() {
		return nil
	}
	return func(i int) string { return d.appendNumber(m, digits(i)) }
}

func integers[T int8 | int16 | int32 | int64 | uint8 | uint16 | uint32](d *decoder, m *member, values []T) func(int) string {
	return func(i int) string { return d.appendInteger(m, int64(values[i])) }
}

// digitsOf spells the numbers that 64 bits with a sign may not hold. It returns nil for an array of other values.
func digitsOf(a arrow.Array) func(i int) string {
	var digits func(i int) *big.Int
	switch a := a.(type) {
	case *array.Uint64:
		return func(i int) string { return strconv.FormatUint(a.Value(i), 10) }
	case *array.Decimal32:
		digits = func(i int) *big.Int { return big.NewInt(int64(a.Value(i))) }
	case *array.Decimal64:
		digits = func(i int) *big.Int { return big.NewInt(int64(a.Value(i))) }
	case *array.Decimal128:
		digits = func(i int) *big.Int { return a.Value(i).BigInt() }
	case *array.Decimal256:
		digits = func(i int) *big.Int { return a.Value(i).BigInt() }
	default:
		return nil
	}
	exponent := "e" + strconv.Itoa(-int(a.DataType().(arrow.DecimalType).GetScale()))
	return func(i int) string { return digits(i).String() + exponent }
}

// arrowText shows a primitive value in a message.
func arrowText(a arrow.Array, i int) string {
	const maxScale = 76
	switch t := a.DataType().(type) {
	case *arrow.TimestampType:
		return timeOf(int64(a.(*array.Timestamp).Value(i)), t.Unit).Format(time.RFC3339Nano)
	case arrow.DecimalType:
		if t.GetScale() < 0 || t.GetScale() > maxScale {
			return digitsOf(a)(i)
		}
		exact, _ := new(big.Rat).SetString(digitsOf(a)(i))
		return exact.FloatString(int(t.GetScale()))
	case arrow.BinaryDataType:
		return quoted(a.ValueStr(i))
	}
	return a.ValueStr(i)
}
