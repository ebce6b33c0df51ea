package resume

import (
	"encoding/binary"

	"github.com/twmb/murmur3"

	"github.com/weir/weir/internal/model/packed"
)

// Fingerprint identifies the rows that have been read so far. It goes by their values, so that compression, line ends, the
// order of columns and local spellings make no difference. It is stored in paths, and must not change.
type Fingerprint struct {
	Rows int64
	// digest covers all rows in order. first and last are the hashes of those two.
	digest, first, last uint64
}

func (f *Fingerprint) Add(rowHash uint64) {
	if f.Rows == 0 {
		f.first = rowHash
	}
	var data [8]byte
	binary.LittleEndian.PutUint64(data[:], rowHash)
	f.digest = murmur3.SeedSum64(f.digest, data[:])
	f.last = rowHash
	f.Rows++
}

// HashRow sums the hashes of a row's values, each seeded with its column's id. Nulls add nothing, so a new column changes no
// earlier row.
func HashRow(layout *packed.Field, row packed.Reader) uint64 {
	return HashColumns(layout, row, len(layout.Fields))
}

// HashColumns is hashRow for the table's first columns.
func HashColumns(layout *packed.Field, row packed.Reader, columns int) (sum uint64) {
	for position := row.Member(); position >= 0; position = row.Member() {
		column := layout.Fields[position]
		value := row.Value(column)
		if position < columns {
			sum += murmur3.SeedSum64(uint64(column.ID)<<32, value) // murmur3 mixes the length into the low bits
		}
	}
	return sum
}

// Each file that is split has an offset in the table, which holds the short fingerprint of its last load. It outlasts the log.
// And of two runs that saw the file at different lengths, and so wrote different paths, it lets only one commit.

// ShortFingerprint is 21 bits of the first row's hash, and then 42 of the digest. It is stored.
type ShortFingerprint int64

const shortDigestBits = 42

func (f Fingerprint) Short() ShortFingerprint {
	return ShortFingerprint(f.first>>(shortDigestBits+1)<<shortDigestBits | f.digest>>(64-shortDigestBits))
}

func (s ShortFingerprint) hasFirstRowOf(other ShortFingerprint) bool {
	return s>>shortDigestBits == other>>shortDigestBits
}
