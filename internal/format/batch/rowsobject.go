package batch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/txlog"
)

// A rows object holds a batch's packed rows from its commit until they are in files. It starts with rowsMagic, which ends in the
// format's version. Each commit with rows then has two uvarints, its position and the length of the rest: two more for its schema and spec,
// and its packed.Runs. The CRC-32C of
// all that ends it, little-endian. A shared one has those of several batches, end to end.
const rowsMagic = "WROW\x01"

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// ErrDamagedRows says that a rows object is not as it was written.
var ErrDamagedRows = errors.New("its checksum is wrong")

// EncodeRows returns the rows object of a batch, or nil if that has no packed rows.
func EncodeRows(commits []txlog.Commit) []byte {
	var all []CommitRows
	for position := range commits {
		if commits[position].PackedBytes() > 0 {
			rows := commits[position].Rows
			all = append(all, CommitRows{position, rows.SchemaID, rows.SpecID, rows.Runs})
		}
	}
	return RowsObject(all)
}

// RowsObject encodes the rows of some commits, in order of position. It returns nil for none.
func RowsObject(commits []CommitRows) []byte {
	if len(commits) == 0 {
		return nil
	}
	size := len(rowsMagic) + crc32.Size
	for _, commit := range commits {
		size += len(commit.Runs) + 4*binary.MaxVarintLen32
	}
	data := append(make([]byte, 0, size), rowsMagic...)
	for _, commit := range commits {
		shape := binary.AppendUvarint(binary.AppendUvarint(make([]byte, 0, 2*binary.MaxVarintLen32), uint64(commit.SchemaID)), uint64(commit.SpecID))
		data = binary.AppendUvarint(binary.AppendUvarint(data, uint64(commit.Position)), uint64(len(shape)+len(commit.Runs)))
		data = append(append(data, shape...), commit.Runs...)
	}
	return binary.LittleEndian.AppendUint32(data, crc32.Checksum(data, castagnoli))
}

// CommitRows is what one commit has in a rows object.
type CommitRows struct {
	Position, SchemaID, SpecID int
	Runs                       packed.Runs
}

// ReplayRows returns the rows of an entry's commits that have applied, given its part of the object. They point into that.
func ReplayRows(e *txlog.Entry, object []byte) (all []CommitRows, err error) {
	end := len(object) - crc32.Size
	if end < len(rowsMagic) || crc32.Checksum(object[:end], castagnoli) != binary.LittleEndian.Uint32(object[end:]) {
		return nil, ErrDamagedRows
	}
	rest, known := bytes.CutPrefix(object[:end], []byte(rowsMagic))
	if !known {
		return nil, fmt.Errorf("a rows object is %w", fault.ErrNewerFormat)
	}
	// Positions and rows are laid out like the counts and rows of runs.
	for position, runs := range packed.Runs(rest).All() {
		_, skipped := slices.BinarySearch(e.Outcomes.NotApplied, int(position))
		if !skipped {
			schemaID, specID := runs.Uvarint(), runs.Uvarint()
			all = append(all, CommitRows{int(position), int(schemaID), int(specID), packed.Runs(runs)})
		}
	}
	return all, nil
}
