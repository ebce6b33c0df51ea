package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/big"
	"time"
	"unicode/utf8"

	pq "github.com/apache/arrow-go/v18/parquet"

	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/schema"
)

const (
	julianDayOfEpoch = 2440588
	Day              = 24 * time.Hour
)

var errDecimalRange = errors.New("a value has more digits than its type allows")

// Converter appends the first n values of src to dst, or fails if one cannot be kept exactly.
type Converter func(dst, src Values, n int) error

// NewConverter returns nil if the types are incompatible.
func NewConverter(from, to StoredType) Converter {
	switch {
	case from.Same(to), from.stores(to.Type):
		return copyValues
	case from.Kind == schema.Integer && to.Kind == schema.Decimal:
		if from.Bits > 64 && to.Scale == 0 && to.Precision >= uint64Digits {
			return each(func(v int64) (pq.FixedLenByteArray, error) {
				return resize(binary.BigEndian.AppendUint64([]byte{0}, uint64(v)), to.Length)
			})
		}
		return nil
	case from.Kind == schema.Binary && to.Kind == schema.String && from.Physical == pq.Types.ByteArray:
		return each(checkText) // Impala does not mark its strings.
	case from.IsInt96() && to.Kind == schema.Timestamp: // It does not say whether it has a zone.
		return each(func(v pq.Int96) (int64, error) { return Int96Ticks(v, to.Unit) })
	case !to.Holds(from.Type) || to.IsInt96():
		return nil
	}
	switch from.Kind {
	case schema.Integer:
		return integerConverter(from, to)
	case schema.Float:
		return floatConverter(from, to)
	case schema.Decimal:
		return decimalConverter(from, to)
	case schema.Timestamp:
		return each(func(v int64) (int64, error) { return rescale(v, from.Unit, to.Unit) })
	case schema.String, schema.Binary:
		if to.Physical != pq.Types.ByteArray {
			return nil
		}
		if from.Physical == pq.Types.FixedLenByteArray {
			return each(func(v pq.FixedLenByteArray) (pq.ByteArray, error) { return pq.ByteArray(v), nil })
		}
		return copyValues
	}
	return nil
}

func each[From, To PhysicalValue](convert func(From) (To, error)) Converter {
	return func(dst, src Values, n int) error {
		out := dst.(*Vector[To])
		for _, value := range ItemsOf[From](src)[:n] {
			converted, err := convert(value)
			if err != nil {
				return err
			}
			out.Items = append(out.Items, converted)
		}
		return nil
	}
}

func copyValues(dst, src Values, n int) error {
	dst.AppendFrom(src, n)
	return nil
}

func checkText(v pq.ByteArray) (pq.ByteArray, error) {
	if !utf8.Valid(v) {
		return nil, errors.New("a binary value is not UTF-8, so it is no string")
	}
	return v, nil
}

func integerConverter(from, to StoredType) Converter {
	switch {
	case to.Unsigned && !from.Unsigned:
		return nil
	case from.Physical == to.Physical:
		return copyValues
	case from.Unsigned:
		return each(func(v int32) (int64, error) { return int64(uint32(v)), nil })
	}
	return each(func(v int32) (int64, error) { return int64(v), nil })
}

func floatConverter(from, to StoredType) Converter {
	switch {
	case from.Bits == 32:
		return each(func(v float32) (float64, error) { return float64(v), nil })
	case to.Bits == 32:
		return each(func(v pq.FixedLenByteArray) (float32, error) { return float32(HalfFloat(v)), nil })
	}
	return each(func(v pq.FixedLenByteArray) (float64, error) { return HalfFloat(v), nil })
}

// HalfFloat decodes an IEEE 754 binary16 number, subnormals included.
func HalfFloat(v []byte) float64 {
	bits := binary.LittleEndian.Uint16(v)
	exponent := int(bits >> 10 & 31)
	fraction := float64(bits & 1023)
	var value float64
	switch {
	case exponent == 0:
		value = math.Ldexp(fraction, -24)
	case exponent < 31:
		value = math.Ldexp(1024+fraction, exponent-25)
	case fraction == 0:
		value = math.Inf(1)
	default:
		return math.NaN()
	}
	if bits>>15 == 1 {
		return -value
	}
	return value
}

func decimalConverter(from, to StoredType) Converter {
	switch from.Physical {
	case pq.Types.Int32:
		return toDecimal(from, to, func(v int32) []byte { return binary.BigEndian.AppendUint32(nil, uint32(v)) })
	case pq.Types.Int64:
		return toDecimal(from, to, func(v int64) []byte { return binary.BigEndian.AppendUint64(nil, uint64(v)) })
	case pq.Types.ByteArray:
		return toDecimal(from, to, pq.ByteArray.Bytes)
	}
	return toDecimal(from, to, pq.FixedLenByteArray.Bytes)
}

// toDecimal converts values by way of their big-endian two's complement.
func toDecimal[From PhysicalValue](from, to StoredType, bytesOf func(From) []byte) Converter {
	encode := bytesOf
	if from.Scale < to.Scale {
		factor := packed.PowerOfTen(to.Scale - from.Scale)
		encode = func(v From) []byte { return multiply(bytesOf(v), factor) }
	}
	switch to.Physical {
	case pq.Types.Int32:
		return each(func(v From) (int32, error) {
			number, err := decodeSigned(encode(v), 4)
			return int32(number), err
		})
	case pq.Types.Int64:
		return each(func(v From) (int64, error) { return decodeSigned(encode(v), 8) })
	}
	return each(func(v From) (pq.FixedLenByteArray, error) { return resize(encode(v), to.Length) })
}

// multiply scales a two's complement number, into enough bytes for any result.
func multiply(number []byte, factor *big.Int) []byte {
	product := packed.SignedInteger(number)
	return packed.TwosComplement(product.Mul(product, factor), len(number)+factor.BitLen()/8+1)
}

// TrimSign removes the leading bytes of a two's complement number that only repeat its sign.
func TrimSign(number []byte) []byte {
	for len(number) > 1 && number[0] == SignByte(number[1:]) {
		number = number[1:]
	}
	return number
}

// SignByte is the byte that extends a two's complement number to the left.
func SignByte(number []byte) byte {
	if len(number) > 0 && number[0] >= 0x80 {
		return 0xff
	}
	return 0
}

func decodeSigned(number []byte, maxLength int) (int64, error) {
	number = TrimSign(number)
	if len(number) > maxLength {
		return 0, errDecimalRange
	}
	value := int64(int8(SignByte(number)))
	for _, digit := range number {
		value = value<<8 | int64(digit)
	}
	return value, nil
}

func resize(number []byte, length int) ([]byte, error) {
	number = TrimSign(number)
	if len(number) > length {
		return nil, errDecimalRange
	}
	resized := make([]byte, length)
	padding := length - len(number)
	for i := range padding {
		resized[i] = SignByte(number)
	}
	copy(resized[padding:], number)
	return resized, nil
}

// rescale changes the unit of a time since the epoch.
func rescale(ticks int64, from, to time.Duration) (int64, error) {
	if from < to {
		if ticks%int64(to/from) != 0 {
			return 0, errors.New("a timestamp in nanoseconds is not a whole number of microseconds")
		}
		return ticks / int64(to/from), nil
	}
	factor := int64(from / to)
	if ticks > math.MaxInt64/factor || ticks < math.MinInt64/factor {
		return 0, fmt.Errorf("a timestamp is out of range for units of %v", to)
	}
	return ticks * factor, nil
}

// SplitInt96 gives the days since the epoch and the nanoseconds since midnight.
func SplitInt96(v pq.Int96) (days, nanos int64) {
	return int64(int32(binary.LittleEndian.Uint32(v[8:]))) - julianDayOfEpoch, int64(binary.LittleEndian.Uint64(v[:8]))
}

// Int96Ticks gives an INT96 timestamp in units since the epoch, or fails if that is not exact.
func Int96Ticks(v pq.Int96, unit time.Duration) (int64, error) {
	days, nanos := SplitInt96(v)
	sinceMidnight, err := rescale(nanos, time.Nanosecond, unit)
	if err != nil {
		return 0, err
	}
	// Spark's microseconds wrap around on the way to a negative Julian day, so they must wrap around on the way back.
	if unit == time.Microsecond && days < -julianDayOfEpoch {
		return days*Day.Microseconds() + sinceMidnight, nil
	}
	midnight, err := rescale(days, Day, unit)
	ticks := midnight + sinceMidnight
	if err == nil && (ticks < midnight) == (sinceMidnight < 0) {
		return ticks, nil
	}
	return 0, fmt.Errorf("a timestamp is out of range for units of %v", unit)
}
