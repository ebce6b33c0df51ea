package packed

import (
	"encoding/binary"
	"slices"

	"github.com/weir/weir/internal/model/schema"
)

// Key takes the values of some columns out of rows, in a form that is equal for equal values. It keeps buffers, so only one
// goroutine may use it.
type Key struct {
	layout *Field
	// places has, for each column, one more than its place in values, or 0.
	places []int
	// values has the sequence last.
	values        []Reader
	sequenceType  schema.Type
	key, sequence []byte
}

// NewKey makes one for rows of the columns. sequenceID may be 0.
func NewKey(columns schema.Schema, ids []int, sequenceID int) *Key {
	k := &Key{layout: Layout(columns), places: make([]int, len(columns)), values: make([]Reader, len(ids)+1)}
	for position, column := range columns {
		k.places[position] = 1 + slices.Index(ids, column.ID)
		if column.ID == sequenceID {
			k.places[position], k.sequenceType = len(k.values), column.Type
		}
	}
	return k
}

// Of returns a row's key, and its sequence as bytes that sort as the values do. Both last until the next call.
func (k *Key) Of(row Reader) (key, sequence []byte) {
	clear(k.values)
	for position := row.Member(); position >= 0; position = row.Member() {
		value := row.Value(k.layout.Fields[position])
		if k.places[position] > 0 {
			k.values[k.places[position]-1] = value
		}
	}
	last := len(k.values) - 1
	k.key = k.key[:0]
	for _, value := range k.values[:last] {
		mark := Present
		if value == nil {
			mark = Null
		}
		k.key = append(append(k.key, mark), value...)
	}
	return k.key, k.sortable(k.values[last])
}

func (k *Key) sortable(value Reader) []byte {
	switch {
	case value == nil:
		return nil
	case k.sequenceType.Kind == schema.String:
		return value.Bytes()
	case IsVarint(k.sequenceType):
		k.sequence = binary.BigEndian.AppendUint64(k.sequence[:0], uint64(value.Integer()))
	default:
		k.sequence = append(k.sequence[:0], value.Bytes()...)
	}
	k.sequence[0] ^= 0x80 // so that negative numbers come first
	return k.sequence
}
