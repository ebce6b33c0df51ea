package read

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"unsafe"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/weir/weir/internal/format/parquet"
)

// checkedPages sees each page before the library decodes it, since running out of memory cannot be recovered from.
type checkedPages struct {
	file.PageReader
	column *schema.Column
	memory *allowance
	err    error
	// seenBytes is the size of the pages so far, decompressed.
	seenBytes int64

	longestEntry int // of the dictionary
	// These describe the current data page.
	levelsLeft, valueBytes int
	maxStep                int // levels to decode at once
	// lengthsBytes is the most that the library has taken for the lengths of one page's values.
	lengthsBytes int
}

func (p *checkedPages) Err() error { return cmp.Or(p.err, p.PageReader.Err()) }

// GetDictionaryPage finds none, since a dictionary comes before the pages that use it, and so has been through Next.
func (*checkedPages) GetDictionaryPage() (*file.DictionaryPage, error) { return nil, nil }

// Next passes over empty pages. It stops at a damaged dictionary, which claims more values than it has bytes.
func (p *checkedPages) Next() bool {
	for p.PageReader.Next() {
		page := p.Page()
		p.levelsLeft = int(page.NumValues())
		p.seenBytes += int64(len(page.Data()))
		_, isDictionary := page.(*file.DictionaryPage)
		switch {
		case isDictionary:
			if p.levelsLeft > len(page.Data()) {
				return false
			}
			p.err = p.admitDictionary(page)
			return p.err == nil
		case p.levelsLeft > 0:
			p.err = p.admitData(page)
			return p.err == nil
		}
	}
	return false
}

// admitDictionary takes the memory of the entries, which the library decodes beside the page.
func (p *checkedPages) admitDictionary(page file.Page) error {
	switch p.column.PhysicalType() {
	case pq.Types.ByteArray:
		p.longestEntry = longestValue(page.Data())
		fallthrough
	case pq.Types.FixedLenByteArray:
		return p.memory.take(p.levelsLeft * int(unsafe.Sizeof(pq.ByteArray{})))
	}
	return p.memory.take(len(page.Data()))
}

func (p *checkedPages) admitData(page file.Page) error {
	// Values that share prefixes can each be as long as their page. maxPrefixedBytes bounds one step if they are.
	const maxPrefixedBytes, bytesPerLength = 16 << 20, 8
	p.valueBytes, p.maxStep = p.expectedBytes(page), math.MaxInt
	encoding := pq.Encoding(page.Encoding())
	if !slices.Contains(parquet.DeltaEncodings, encoding) {
		return nil
	}
	err := checkDeltaBlocks(page, p.column)
	if err != nil || encoding == pq.Encodings.DeltaBinaryPacked {
		return err
	}
	if encoding == pq.Encodings.DeltaByteArray {
		p.maxStep = maxPrefixedBytes / max(1, len(page.Data()))
	}
	more := max(0, bytesPerLength*p.levelsLeft-p.lengthsBytes)
	p.lengthsBytes += more
	return p.memory.take(more)
}

// expectedBytes says what to allow for each decoded value of a data page.
func (p *checkedPages) expectedBytes(page file.Page) int {
	// Few values that share prefixes are as long as their page, and tiny steps would be slow.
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
	return max(1, min(p.levelsLeft, p.maxStep, sizeBytes/max(1, p.valueBytes)))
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
