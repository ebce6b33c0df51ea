package packed

import (
	"encoding/binary"
	"math"
	"math/big"

	"github.com/weir/weir/internal/model/schema"
)

const wideBytes = 16

// AppendMember starts a struct's member.
func AppendMember(data []byte, position int) []byte {
	return binary.AppendUvarint(data, uint64(position)+1)
}

// AppendInteger appends a value of any kind that is a varint.
func AppendInteger(data []byte, n int64) []byte { return binary.AppendVarint(data, n) }

// AppendBoolean appends a boolean.
func AppendBoolean(data []byte, value bool) []byte {
	if value {
		return AppendInteger(data, 1)
	}
	return AppendInteger(data, 0)
}

// AppendFloat appends a float.
func AppendFloat(data []byte, f float32) []byte {
	return binary.LittleEndian.AppendUint32(data, math.Float32bits(f))
}

// AppendDouble appends a double.
func AppendDouble(data []byte, f float64) []byte {
	return binary.LittleEndian.AppendUint64(data, math.Float64bits(f))
}

// AppendBytes appends a string or a binary value.
func AppendBytes[T ~string | ~[]byte](data []byte, value T) []byte {
	return append(binary.AppendUvarint(data, uint64(len(value))), value...)
}

// AppendDigits appends a decimal, given without its point. It must fit the type.
func AppendDigits(data []byte, t schema.Type, digits *big.Int) []byte {
	if IsVarint(t) {
		return AppendInteger(data, digits.Int64())
	}
	return AppendBytes(data, TwosComplement(digits, wideBytes))
}

// Reader takes values off the front of packed rows. It panics if they are damaged.
type Reader []byte

func (r *Reader) take(n int) []byte {
	taken := (*r)[:n:len(*r)]
	*r = (*r)[n:]
	return taken
}

// Uvarint reads a count.
func (r *Reader) Uvarint() uint64 {
	first := (*r)[0]
	if first < 0x80 {
		*r = (*r)[1:]
		return uint64(first)
	}
	n, size := binary.Uvarint(*r)
	if size <= 0 {
		panic("a packed number is damaged")
	}
	*r = (*r)[size:]
	return n
}

// Member returns the position of a struct's next member, or -1 at its end.
func (r *Reader) Member() int { return int(r.Uvarint()) - 1 }

// Mark returns what comes next in an array or a map.
func (r *Reader) Mark() byte { return r.take(1)[0] }

// Integer reads a value of any kind that is a varint.
func (r *Reader) Integer() int64 {
	zigzag := r.Uvarint()
	return int64(zigzag>>1) ^ -int64(zigzag&1)
}

// Float reads a float.
func (r *Reader) Float() float32 { return math.Float32frombits(binary.LittleEndian.Uint32(r.take(4))) }

// Double reads a double.
func (r *Reader) Double() float64 { return math.Float64frombits(binary.LittleEndian.Uint64(r.take(8))) }

// Real reads a float or a double.
func (r *Reader) Real(t schema.Type) float64 {
	if t.Bits == 32 {
		return float64(r.Float())
	}
	return r.Double()
}

// Bytes reads a string, a binary value or a wide decimal, without copying it.
func (r *Reader) Bytes() []byte { return r.take(int(r.Uvarint())) }

// Digits reads a decimal without its point.
func (r *Reader) Digits(t schema.Type) *big.Int {
	if IsVarint(t) {
		return big.NewInt(r.Integer())
	}
	return SignedInteger(r.Bytes())
}

// Value returns the bytes of a field's value.
func (r *Reader) Value(f *Field) Value {
	before := *r
	r.skip(f)
	return before[:len(before)-len(*r)]
}

func (r *Reader) skip(f *Field) {
	switch {
	case f.varint:
		r.Uvarint()
	case f.Type.Kind == schema.Float:
		r.take(f.Type.Bits / 8)
	case f.Type.Kind == schema.Struct:
		for position := r.Member(); position >= 0; position = r.Member() {
			r.skip(f.Fields[position])
		}
	case f.Type.Nested():
		for mark := r.Mark(); mark != End; mark = r.Mark() {
			if f.Type.Kind == schema.Map {
				r.skip(f.Fields[0])
			}
			if mark == Present {
				r.skip(f.Fields[len(f.Fields)-1])
			}
		}
	default:
		r.Bytes()
	}
}

// PowerOfTen is ten to the power of n.
func PowerOfTen(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }

// DecimalText puts the point into a decimal's digits.
func DecimalText(digits *big.Int, scale int) string {
	return new(big.Rat).SetFrac(digits, PowerOfTen(scale)).FloatString(scale)
}

// SignedInteger reads a number in big-endian two's complement.
func SignedInteger(number []byte) *big.Int {
	n := new(big.Int).SetBytes(number)
	if len(number) > 0 && number[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(number))))
	}
	return n
}

// TwosComplement is the inverse of SignedInteger, for a number that fits in length bytes.
func TwosComplement(n *big.Int, length int) []byte {
	return new(big.Int).Mod(n, new(big.Int).Lsh(big.NewInt(1), uint(8*length))).FillBytes(make([]byte, length))
}
