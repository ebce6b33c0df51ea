package merge

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"

	pq "github.com/apache/arrow-go/v18/parquet"

	"github.com/weir/weir/internal/format/parquet"
	"github.com/weir/weir/internal/model/schema"
)

const signBit = 1 << 63

// keyedBatch is an indexed batch with a key for each row. Comparing keys as bytes gives the order of the rows.
type keyedBatch struct {
	*parquet.Batch
	keys  []byte
	keyAt []int
}

func withKeys(b *parquet.Batch, keys []*parquet.Field) keyedBatch {
	for _, c := range b.Columns {
		c.Index()
	}
	encoders := make([]keyEncoder, len(keys))
	for i, key := range keys {
		encoders[i] = newKeyEncoder(b.Columns[key.Column])
	}
	k := keyedBatch{Batch: b, keyAt: make([]int, b.Rows+1), keys: make([]byte, 0, 9*len(keys)*b.Rows)}
	for row := range b.Rows {
		for i, key := range keys {
			c := b.Columns[key.Column]
			switch {
			case c.Def[row] < key.Present:
				k.keys = append(k.keys, 1)
			case c.ValueAt == nil:
				k.keys = encoders[i](append(k.keys, 0), row)
			default:
				k.keys = encoders[i](append(k.keys, 0), int(c.ValueAt[row]))
			}
		}
		k.keyAt[row+1] = len(k.keys)
	}
	return k
}

func (k *keyedBatch) key(row int32) []byte { return k.keys[k.keyAt[row]:k.keyAt[row+1]] }

// keyEncoder appends the key of a column's value. No key is the start of another.
type keyEncoder func(key []byte, value int) []byte

func newKeyEncoder(c *parquet.Column) keyEncoder {
	t := c.Leaf.Stored
	switch v := c.Values.(type) {
	case *parquet.Vector[bool]:
		return func(key []byte, i int) []byte {
			if v.Items[i] {
				return append(key, 1)
			}
			return append(key, 0)
		}
	case *parquet.Vector[int32]:
		return func(key []byte, i int) []byte { return appendInteger(key, int64(v.Items[i]), t.Unsigned) }
	case *parquet.Vector[int64]:
		return func(key []byte, i int) []byte { return appendInteger(key, v.Items[i], t.Unsigned) }
	case *parquet.Vector[pq.Int96]:
		return func(key []byte, i int) []byte {
			days, nanos := parquet.SplitInt96(v.Items[i])
			return appendInteger(appendInteger(key, days, false), nanos, false)
		}
	case *parquet.Vector[float32]:
		return func(key []byte, i int) []byte { return appendFloat(key, float64(v.Items[i])) }
	case *parquet.Vector[float64]:
		return func(key []byte, i int) []byte { return appendFloat(key, v.Items[i]) }
	case *parquet.Vector[pq.FixedLenByteArray]:
		return func(key []byte, i int) []byte { return appendBytes(key, v.Items[i], t.Kind) }
	}
	items := parquet.ItemsOf[pq.ByteArray](c.Values)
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
		return appendFloat(key, parquet.HalfFloat(value))
	case schema.Decimal:
		value = parquet.TrimSign(value)
		if len(value) == 0 {
			value = []byte{0}
		}
		length := int64(len(value)) // A longer number is further from zero.
		if parquet.SignByte(value) != 0 {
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
