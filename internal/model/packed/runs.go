package packed

import (
	"encoding/binary"
	"iter"
)

// Runs is the rows of one commit. Each run holds rows of one partition, after two uvarints: their number and their length.
type Runs []byte

// Append adds a run.
func (r Runs) Append(count int64, rows []byte) Runs {
	return AppendBytes(binary.AppendUvarint(r, uint64(count)), rows)
}

// All yields each run's number of rows, and those. It panics if they are damaged.
func (r Runs) All() iter.Seq2[int64, Reader] {
	return func(yield func(int64, Reader) bool) {
		for rest := Reader(r); len(rest) > 0; {
			if !yield(int64(rest.Uvarint()), rest.Bytes()) {
				return
			}
		}
	}
}
