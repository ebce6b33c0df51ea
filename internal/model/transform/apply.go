package transform

import (
	"encoding/binary"
	"math"
	"math/big"
	"strconv"
	"unicode/utf8"

	"github.com/twmb/murmur3"

	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/schema"
)

// Apply appends the field's value for a packed value of its source. Equal values give equal bytes, which Text encodes.
func (f Field) Apply(out []byte, source schema.Type, value packed.Value) []byte {
	switch {
	case f.Kind == Identity:
		return append(out, value...)
	case f.Temporal():
		return packed.AppendInteger(out, f.Ordinal(packed.Time(source, value)))
	case f.Kind == Bucket:
		return packed.AppendInteger(out, int64(hash(source, value)&math.MaxInt32)%int64(f.Width))
	case packed.IsVarint(source):
		return packed.AppendInteger(out, floor(value.Integer(), int64(f.Width)))
	case source.Kind == schema.Decimal:
		digits := value.Digits(source)
		return packed.AppendDigits(out, source, digits.Sub(digits, new(big.Int).Mod(digits, big.NewInt(int64(f.Width)))))
	}
	raw := value.Bytes()
	end := min(len(raw), f.Width)
	if source.Kind == schema.String {
		end = 0
		for runes := 0; runes < f.Width && end < len(raw); runes++ {
			_, size := utf8.DecodeRune(raw[end:])
			end += size
		}
	}
	return packed.AppendBytes(out, raw[:end])
}

// Text encodes what Apply has given.
func (f Field) Text(source schema.Type, applied packed.Value) string {
	switch {
	case f.Temporal():
		return f.Encode(applied.Integer())
	case f.Kind == Bucket:
		return strconv.FormatInt(applied.Integer(), 10)
	}
	return packed.Text(source, applied)
}

func hash(source schema.Type, value packed.Value) uint32 {
	switch source.Kind {
	case schema.String, schema.Binary:
		return murmur3.Sum32(value.Bytes())
	case schema.Decimal:
		return murmur3.Sum32(ShortestBytes(value.Digits(source)))
	}
	var word [8]byte
	binary.LittleEndian.PutUint64(word[:], uint64(value.Integer()))
	return murmur3.Sum32(word[:])
}

// ShortestBytes gives a number in two's complement, big-endian, with as few bytes as hold it.
func ShortestBytes(n *big.Int) []byte {
	magnitude := n
	if n.Sign() < 0 {
		magnitude = new(big.Int).Not(n)
	}
	return packed.TwosComplement(n, magnitude.BitLen()/8+1)
}
