package read

import (
	"encoding/binary"
	"fmt"
	"math/bits"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"
)

// The library unpacks a whole block of a delta encoding at once, and a few bytes can claim billions of values for one.
// Writers use 128 to 2,048.
const maxDeltaBlockValues = 1 << 16

var errDeltaBlock = fmt.Errorf("a delta encoding has blocks of more than %d values", maxDeltaBlockValues)

// checkDeltaBlocks checks a data page in one of deltaEncodings. Like the library, it panics if that is cut short.
func checkDeltaBlocks(page file.Page, column *schema.Column) error {
	data := deltaReader(page.Data()[levelBytes(page, column):])
	if len(data) == 0 {
		return nil
	}
	blockValues := data.number()
	// Prefixed values have two runs of blocks: the lengths of the prefixes, and those of the rest.
	if blockValues <= maxDeltaBlockValues && pq.Encoding(page.Encoding()) == pq.Encodings.DeltaByteArray {
		data.skipBlocks(blockValues)
		blockValues, _ = binary.Uvarint(data)
	}
	if blockValues > maxDeltaBlockValues {
		return errDeltaBlock
	}
	return nil
}

// levelBytes is where the values of a data page start.
func levelBytes(page file.Page, column *schema.Column) (size int) {
	v2, isV2 := page.(*file.DataPageV2)
	if isV2 {
		return int(v2.RepetitionLevelByteLen()) + int(v2.DefinitionLevelByteLen())
	}
	skip := func(maxLevel int16, encoding pq.Encoding) {
		switch {
		case maxLevel == 0:
		case encoding == pq.Encodings.RLE:
			size += 4 + int(binary.LittleEndian.Uint32(page.Data()[size:]))
		default:
			size += (int(page.NumValues())*bits.Len16(uint16(maxLevel)) + 7) / 8
		}
	}
	v1 := page.(*file.DataPageV1)
	skip(column.MaxRepetitionLevel(), v1.RepetitionLevelEncoding())
	skip(column.MaxDefinitionLevel(), v1.DefinitionLevelEncoding())
	return size
}

type deltaReader []byte

func (r *deltaReader) number() uint64 {
	n, size := binary.Uvarint(*r)
	if size <= 0 {
		panic("a delta encoding is cut short")
	}
	*r = (*r)[size:]
	return n
}

// skipBlocks passes the rest of a header, and the blocks that follow it.
func (r *deltaReader) skipBlocks(blockValues uint64) {
	miniblocks, values := r.number(), r.number()
	r.number() // the first value
	perMiniblock := blockValues / miniblocks
	for done := uint64(1); done < values; {
		r.number() // the least delta
		widths := (*r)[:miniblocks]
		*r = (*r)[miniblocks:]
		for i := 0; i < len(widths) && done < values; i++ {
			*r = (*r)[perMiniblock*uint64(widths[i])/8:]
			done += perMiniblock
		}
	}
}
