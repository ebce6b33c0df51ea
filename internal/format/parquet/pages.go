package parquet

import (
	"encoding/binary"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"
)

// checkedPages sees each page before the library decodes it, since running out of memory cannot be recovered from.
type checkedPages struct {
	file.PageReader
	column *schema.Column

	longestEntry int // of the dictionary
	// These describe the current data page.
	levelsLeft, valueBytes int
}

// Next passes over empty pages. It stops at a damaged dictionary, which claims more values than it has bytes.
func (p *checkedPages) Next() bool {
	for p.PageReader.Next() {
		page := p.Page()
		p.levelsLeft = int(page.NumValues())
		_, isDictionary := page.(*file.DictionaryPage)
		switch {
		case isDictionary:
			if p.column.PhysicalType() == pq.Types.ByteArray {
				p.longestEntry = longestValue(page.Data())
			}
			return p.levelsLeft <= len(page.Data())
		case p.levelsLeft > 0:
			p.valueBytes = p.expectedBytes(page)
			return true
		}
	}
	return false
}

// expectedBytes says what to allow for each decoded value of a data page.
func (p *checkedPages) expectedBytes(page file.Page) int {
	// Values that share prefixes can each be as long as their page. Few are, and tiny steps would be slow.
	const prefixedPerPage = 16
	if p.column.PhysicalType() != pq.Types.ByteArray {
		return p.column.TypeLength()
	}
	switch pq.Encoding(page.Encoding()) {
	case pq.Encodings.RLEDict, pq.Encodings.PlainDict:
		return p.longestEntry
	case pq.Encodings.DeltaByteArray:
		return len(page.Data()) / prefixedPerPage
	}
	return len(page.Data()) / int(page.NumValues())
}

// levelsWithin says how many levels to decode next, so that their values take about the given size at most.
func (p *checkedPages) levelsWithin(sizeBytes int) int {
	return max(1, min(p.levelsLeft, sizeBytes/max(1, p.valueBytes)))
}

// longestValue measures plain byte arrays, each of which follows its length.
func longestValue(data []byte) (longest int) {
	for len(data) >= 4 {
		length := int(min(int64(binary.LittleEndian.Uint32(data)), int64(len(data)-4)))
		longest = max(longest, length)
		data = data[4+length:]
	}
	return longest
}
