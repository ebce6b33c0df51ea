package packed

import (
	"encoding/binary"
	"math"
	"math/big"
)

const wideBytes = 16

var wideModulus = new(big.Int).Lsh(big.NewInt(1), 8*wideBytes)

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

// AppendDigits appends a decimal, given without its point. It must fit the field.
func (f *Field) AppendDigits(data []byte, digits *big.Int) []byte {
	if f.Kind == NarrowDecimal {
		return AppendInteger(data, digits.Int64())
	}
	return AppendBytes(data, new(big.Int).Mod(digits, wideModulus).FillBytes(make([]byte, wideBytes)))
}

// Reader takes values off the front of packed rows. It panics if they are damaged.
type Reader []byte

func (r *Reader) take(n int) []byte {
	taken := (*r)[:n:len(*r)]
	*r = (*r)[n:]
	return taken
}

func (r *Reader) uvarint() uint64 {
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
func (r *Reader) Member() int { return int(r.uvarint()) - 1 }

// Mark returns what comes next in an array or a map.
func (r *Reader) Mark() byte { return r.take(1)[0] }

// Integer reads a value of any kind that is a varint.
func (r *Reader) Integer() int64 {
	zigzag := r.uvarint()
	return int64(zigzag>>1) ^ -int64(zigzag&1)
}

// Float reads a float.
func (r *Reader) Float() float32 { return math.Float32frombits(binary.LittleEndian.Uint32(r.take(4))) }

// Double reads a double.
func (r *Reader) Double() float64 { return math.Float64frombits(binary.LittleEndian.Uint64(r.take(8))) }

// Bytes reads a string, a binary value or a wide decimal, without copying it.
func (r *Reader) Bytes() []byte { return r.take(int(r.uvarint())) }

// Digits reads a decimal without its point.
func (r *Reader) Digits(f *Field) *big.Int {
	if f.Kind == NarrowDecimal {
		return big.NewInt(r.Integer())
	}
	raw := r.Bytes()
	digits := new(big.Int).SetBytes(raw)
	if raw[0] >= 0x80 {
		digits.Sub(digits, wideModulus)
	}
	return digits
}

// Value returns the bytes of a field's value.
func (r *Reader) Value(f *Field) Reader {
	before := *r
	r.skip(f)
	return before[:len(before)-len(*r)]
}

func (r *Reader) skip(f *Field) {
	switch {
	case f.Kind.IsVarint():
		r.uvarint()
	case f.Kind == Float:
		r.Float()
	case f.Kind == Double:
		r.Double()
	case f.Kind == Struct:
		for position := r.Member(); position >= 0; position = r.Member() {
			r.skip(f.Fields[position])
		}
	case f.Kind == Array || f.Kind == Map:
		for mark := r.Mark(); mark != End; mark = r.Mark() {
			if f.Kind == Map {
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
