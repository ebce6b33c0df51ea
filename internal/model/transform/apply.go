package transform

import (
	"encoding/binary"
	"math"
	"math/big"
	"strconv"
	"unicode/utf8"

	"github.com/twmb/murmur3"

	"github.com/weir/weir/internal/model/packed"
)

// Apply appends the field's value for a packed value of its source. Equal values give equal bytes, which Text encodes.
func (f Field) Apply(out []byte, source *packed.Field, value packed.Reader) []byte {
	switch {
	case f.Kind == Identity:
		return append(out, value...)
	case f.Temporal():
		return packed.AppendInteger(out, f.Ordinal(source.Time(value)))
	case f.Kind == Bucket:
		return packed.AppendInteger(out, int64(hash(source, value)&math.MaxInt32)%int64(f.Width))
	case source.Kind.IsVarint():
		return packed.AppendInteger(out, floor(value.Integer(), int64(f.Width)))
	case source.Kind == packed.WideDecimal:
		digits := value.Digits(source)
		return source.AppendDigits(out, digits.Sub(digits, new(big.Int).Mod(digits, big.NewInt(int64(f.Width)))))
	}
	raw := value.Bytes()
	end := min(len(raw), f.Width)
	if source.Kind == packed.String {
		end = 0
		for runes := 0; runes < f.Width && end < len(raw); runes++ {
			_, size := utf8.DecodeRune(raw[end:])
			end += size
		}
	}
	return packed.AppendBytes(out, raw[:end])
}

// Text encodes what Apply has given.
func (f Field) Text(source *packed.Field, applied packed.Reader) string {
	switch {
	case f.Temporal():
		return f.Encode(applied.Integer())
	case f.Kind == Bucket:
		return strconv.FormatInt(applied.Integer(), 10)
	}
	return source.Text(applied)
}

func hash(source *packed.Field, value packed.Reader) uint32 {
	switch source.Kind {
	case packed.String, packed.Binary:
		return murmur3.Sum32(value.Bytes())
	case packed.NarrowDecimal, packed.WideDecimal:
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
