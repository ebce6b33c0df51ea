package put

import (
	"encoding/binary"

	"github.com/twmb/murmur3"

	"github.com/weir/weir/internal/core/packed"
)

// fingerprint identifies the rows that have been read so far. It goes by their values, so that compression, line ends, the
// order of columns and local spellings make no difference. It is stored in paths, and must not change.
type fingerprint struct {
	rows int64
	// digest covers all rows in order. first and last are the hashes of those two.
	digest, first, last uint64
}

func (f *fingerprint) add(rowHash uint64) {
	if f.rows == 0 {
		f.first = rowHash
	}
	var data [8]byte
	binary.LittleEndian.PutUint64(data[:], rowHash)
	f.digest = murmur3.SeedSum64(f.digest, data[:])
	f.last = rowHash
	f.rows++
}

// hashRow sums the hashes of a row's values, each seeded with its column's id. Nulls add nothing, so a new column changes no
// earlier row.
func hashRow(layout *packed.Field, row packed.Reader) uint64 {
	return hashColumns(layout, row, len(layout.Fields))
}

// hashColumns is hashRow for the table's first columns.
func hashColumns(layout *packed.Field, row packed.Reader, columns int) (sum uint64) {
	for position := row.Member(); position >= 0; position = row.Member() {
		column := layout.Fields[position]
		value := row.Value(column)
		if position < columns {
			sum += murmur3.SeedSum64(uint64(column.ID)<<32, value) // murmur3 mixes the length into the low bits
		}
	}
	return sum
}
