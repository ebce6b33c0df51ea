package parquet

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"

	pq "github.com/apache/arrow-go/v18/parquet"

	"github.com/weir/weir/internal/model/schema"
)

const signBit = 1 << 63

// keyedBatch is an indexed batch with a key for each row. Comparing keys as bytes gives the order of the rows.
type keyedBatch struct {
	*batch
	keys  []byte
	keyAt []int
}

func withKeys(b *batch, keys []*field) keyedBatch {
	for _, c := range b.columns {
		c.index()
	}
	encoders := make([]keyEncoder, len(keys))
	for i, key := range keys {
		encoders[i] = newKeyEncoder(b.columns[key.column])
	}
	k := keyedBatch{batch: b, keyAt: make([]int, b.rows+1), keys: make([]byte, 0, 9*len(keys)*b.rows)}
	for row := range b.rows {
		for i, key := range keys {
			c := b.columns[key.column]
			switch {
			case c.def[row] < key.present:
				k.keys = append(k.keys, 1)
			case c.valueAt == nil:
				k.keys = encoders[i](append(k.keys, 0), row)
			default:
				k.keys = encoders[i](append(k.keys, 0), int(c.valueAt[row]))
			}
		}
		k.keyAt[row+1] = len(k.keys)
	}
	return k
}

func (k *keyedBatch) key(row int32) []byte { return k.keys[k.keyAt[row]:k.keyAt[row+1]] }

// keyEncoder appends the key of a column's value. No key is the start of another.
type keyEncoder func(key []byte, value int) []byte

func newKeyEncoder(c *column) keyEncoder {
	t := c.leaf.leaf
	switch v := c.values.(type) {
	case *vector[bool]:
		return func(key []byte, i int) []byte {
			if v.items[i] {
				return append(key, 1)
			}
			return append(key, 0)
		}
	case *vector[int32]:
		return func(key []byte, i int) []byte { return appendInteger(key, int64(v.items[i]), t.unsigned) }
	case *vector[int64]:
		return func(key []byte, i int) []byte { return appendInteger(key, v.items[i], t.unsigned) }
	case *vector[pq.Int96]:
		return func(key []byte, i int) []byte {
			days, nanos := splitInt96(v.items[i])
			return appendInteger(appendInteger(key, days, false), nanos, false)
		}
	case *vector[float32]:
		return func(key []byte, i int) []byte { return appendFloat(key, float64(v.items[i])) }
	case *vector[float64]:
		return func(key []byte, i int) []byte { return appendFloat(key, v.items[i]) }
	case *vector[pq.FixedLenByteArray]:
		return func(key []byte, i int) []byte { return appendBytes(key, v.items[i], t.Kind) }
	}
	items := itemsOf[pq.ByteArray](c.values)
	return func(key []byte, i int) []byte { return appendBytes(key, items[i], t.Kind) }
}

func appendInteger(key []byte, value int64, unsigned bool) []byte {
	if unsigned {
		return binary.BigEndian.AppendUint64(key, uint64(value))
	}
	return binary.BigEndian.AppendUint64(key, uint64(value)^signBit)
}

func appendFloat(key []byte, value float64) []byte {
	bits := math.Float64bits(value) | signBit // Both zeros get the same key.
	if math.IsNaN(value) {
		bits = math.MaxUint64
	} else if value < 0 {
		bits = ^bits
	}
	return binary.BigEndian.AppendUint64(key, bits)
}

func appendBytes(key, value []byte, meaning schema.Kind) []byte {
	switch meaning {
	case schema.Float:
		return appendFloat(key, halfFloat(value))
	case schema.Decimal:
		value = trimSign(value)
		if len(value) == 0 {
			value = []byte{0}
		}
		length := int64(len(value)) // A longer number is further from zero.
		if signByte(value) != 0 {
			length = -length
		}
		return append(appendInteger(key, length, false), value...)
	}
	key = slices.Grow(key, len(value)+bytes.Count(value, []byte{0})+2)
	for _, b := range value {
		key = append(key, b)
		if b == 0 {
			key = append(key, 1)
		}
	}
	return append(key, 0, 0)
}
