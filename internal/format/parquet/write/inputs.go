package write

import (
	pq "github.com/apache/arrow-go/v18/parquet"

	"github.com/weir/weir/internal/format/parquet"
)

// deltaEncoding finds one that at least half of the inputs' values have, and that suits the output's type.
func (use *ColumnUse) deltaEncoding(t parquet.StoredType) (pq.Encoding, bool) {
	for _, encoding := range parquet.DeltaEncodings {
		suits := t.Physical == pq.Types.ByteArray
		if encoding == pq.Encodings.DeltaBinaryPacked {
			suits = t.StoredAsInteger()
		}
		if suits && use.Levels > 0 && 2*use.DeltaLevels[encoding] >= use.Levels {
			return encoding, true
		}
	}
	return 0, false
}

// Inputs is what a writer learns from the inputs of a merge.
type Inputs struct {
	Rows    int64
	Columns map[string]*ColumnUse // by the path of a leaf
}

// ColumnUse is how the inputs store one leaf column.
type ColumnUse struct {
	Levels, EncodedBytes int64
	// DeltaLevels counts the levels in chunks with each delta encoding.
	DeltaLevels map[pq.Encoding]int64
	BloomFilter bool
}
