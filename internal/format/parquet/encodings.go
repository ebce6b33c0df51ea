package parquet

import (
	"math"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	pqschema "github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/weir/weir/internal/model/schema"
)

// This file chooses how each column of an output is encoded.

const (
	// A dictionary that has not proved itself in the inputs may grow this far. Its hash table takes many times as much.
	maxTrialBytes  = 256 << 10
	allTrialsBytes = 8 << 20
	// No dictionary takes a longer value.
	maxEntryBytes = 4 << 20
	// A hasty writer gives a dictionary up if most of so many first values are distinct.
	hastyTrialRows = 1024
	// entryBytes is about what a hash table takes for each entry of a dictionary.
	entryBytes = 48
	// indexBytes is what a value in a dictionary counts for towards the size of its page.
	indexBytes = 4

	maxBloomBytes  = 1 << 20
	allBloomsBytes = 8 << 20
	// bloomSizes is how many sizes of a filter are tried, each half the one before.
	bloomSizes = 12
)

var deltaEncodings = []pq.Encoding{pq.Encodings.DeltaBinaryPacked, pq.Encodings.DeltaByteArray, pq.Encodings.DeltaLengthByteArray}

// dictionaryState says what a column does with its dictionary.
type dictionaryState int

const (
	dictionaryUndecided dictionaryState = iota // no values have come yet
	dictionaryOnTrial                          // it is given up if it grows large
	dictionaryProved                           // the inputs were far smaller than plain values, so it stays
	dictionaryGivenUp
)

// dictionaryEncoder is what the library's encoder offers while it has a dictionary.
type dictionaryEncoder interface {
	DictEncodedSize() int
	NumEntries() int
	AddRawSize(bytes int64)
}

// columnEncoder is one column's choices, which last from one row group to the next.
type columnEncoder struct {
	// inputBytes is the average that a level took in the inputs before compression, or 0 if that is not known.
	inputBytes float64
	trialBytes int
	hasty      bool
	state      dictionaryState
	// dictionaryBytes and dictionaryEntries describe the current row group's.
	dictionaryBytes, dictionaryEntries int
	// longestBytes and pageBytes are the most that a value and a page of the row group have taken.
	longestBytes, pageBytes int
	// levelBytes is about the size of the levels that have come since the chunk had writtenBytes.
	levelBytes   int
	writtenBytes int64
}

// encodingOptions gives delta encodings and bloom filters to the columns that have them in the inputs.
func encodingOptions(root *field, columns *pqschema.Schema, inputs inputUse) (options []pq.WriterProperty) {
	// The library finds options by dotted path, which two columns may share.
	sharing := map[string]int{}
	for i := range columns.NumColumns() {
		sharing[columns.Column(i).Path()]++
	}
	blooms := 0
	root.eachLeaf("", func(name string, leaf *field) {
		use, path := inputs.columns[name], columns.Column(leaf.column).Path()
		if use == nil || sharing[path] > 1 {
			return
		}
		encoding, ok := use.deltaEncoding(leaf.leaf)
		if ok {
			options = append(options, pq.WithDictionaryFor(path, false), pq.WithEncodingFor(path, encoding))
		}
		if use.bloomFilter && leaf.leaf.Kind != schema.Boolean {
			blooms++
			options = append(options, pq.WithBloomFilterEnabledFor(path, true))
		}
	})
	return append(options,
		pq.WithDictionaryPageSizeLimit(math.MaxInt32), // columnEncoder decides
		pq.WithAdaptiveBloomFilterEnabled(true), pq.WithBloomFilterCandidates(bloomSizes),
		pq.WithMaxBloomFilterBytes(int64(min(maxBloomBytes, allBloomsBytes/max(1, blooms)))))
}

// deltaEncoding finds one that at least half of the inputs' values have, and that suits the output's type.
func (use *columnUse) deltaEncoding(t leafType) (pq.Encoding, bool) {
	for _, encoding := range deltaEncodings {
		suits := t.physical == pq.Types.ByteArray
		if encoding == pq.Encodings.DeltaBinaryPacked {
			suits = t.storedAsInteger()
		}
		if suits && use.levels > 0 && 2*use.deltaLevels[encoding] >= use.levels {
			return encoding, true
		}
	}
	return 0, false
}

func newColumnEncoders(root *field, s style) (encoders []columnEncoder) {
	columns := len(root.leaves())
	trialBytes := min(maxTrialBytes, budget(allTrialsBytes, columns)/columns)
	root.eachLeaf("", func(path string, _ *field) {
		encoder := columnEncoder{trialBytes: trialBytes, hasty: s.hasty}
		use := s.inputs.columns[path]
		if use != nil && use.levels > 0 {
			encoder.inputBytes = float64(use.encodedBytes) / float64(use.levels)
		}
		encoders = append(encoders, encoder)
	})
	return encoders
}

// start begins a row group.
func (e *columnEncoder) start(chunk file.ColumnChunkWriter) {
	*e = columnEncoder{inputBytes: e.inputBytes, trialBytes: e.trialBytes, hasty: e.hasty, state: e.state}
	if e.state == dictionaryGivenUp {
		chunk.FallbackToPlain()
	}
}

func (e *columnEncoder) giveUpDictionary(chunk file.ColumnChunkWriter) {
	e.state = dictionaryGivenUp
	e.dictionaryBytes = 0
	e.dictionaryEntries = 0
	chunk.FallbackToPlain()
}

func (e *columnEncoder) write(chunk file.ColumnChunkWriter, c *column) error {
	longest := c.longestBytes()
	e.longestBytes = max(e.longestBytes, longest)
	// The library ends a page only between runs of so many values.
	e.pageBytes = max(e.pageBytes, min(c.plainBytes(), int(pq.DefaultWriteBatchSize)*longest))
	if longest >= maxTrialBytes {
		boundLongValues(chunk, c)
	}
	err := e.encode(chunk, c)
	written := chunk.TotalBytesWritten()
	if written != e.writtenBytes {
		e.writtenBytes, e.levelBytes = written, 0
	}
	e.levelBytes += c.encodedLevelBytes()
	return err
}

// boundLongValues keeps the library from copying long values six times as bounds, by giving it shorter ones around them.
// Those are still too long for a footer, so the file is the same.
func boundLongValues(chunk file.ColumnChunkWriter, c *column) {
	const prefixBytes = int(pq.DefaultMaxStatsSize) + 1
	stats, ok := chunk.PageStatistics().(*metadata.ByteArrayStatistics)
	if !ok || c.leaf.leaf.Kind != schema.String && c.leaf.leaf.Kind != schema.Binary {
		return
	}
	for _, value := range itemsOf[pq.ByteArray](c.values) {
		end := prefixBytes
		for end < len(value) && value[end] == 0xff {
			end++
		}
		if end < len(value) {
			stats.SetMinMax(value[:prefixBytes], append(value[:end:end], 0xff))
		}
	}
}

func (e *columnEncoder) encode(chunk file.ColumnChunkWriter, c *column) error {
	dictionary, ok := chunk.CurrentEncoder().(dictionaryEncoder)
	if !ok || c.values.len() == 0 {
		return c.values.write(chunk, c.def, c.rep)
	}
	plainBytes := c.plainBytes()
	isFirst := e.state == dictionaryUndecided
	if isFirst {
		e.state = dictionaryOnTrial
		if e.inputBytes > 0 && 2*e.inputBytes*float64(len(c.def)) < float64(plainBytes) {
			e.state = dictionaryProved
		}
	}
	if e.state == dictionaryOnTrial && e.longestBytes >= maxTrialBytes || e.longestBytes >= maxEntryBytes {
		e.giveUpDictionary(chunk)
		return c.values.write(chunk, c.def, c.rep)
	}
	if e.state == dictionaryProved {
		// The library sizes pages by their plain values, and would make tiny ones whose headers outweigh them.
		dictionary.AddRawSize(int64(indexBytes*c.values.len() - plainBytes))
	}
	if err := c.values.write(chunk, c.def, c.rep); err != nil {
		return err
	}
	e.dictionaryBytes = dictionary.DictEncodedSize()
	e.dictionaryEntries = dictionary.NumEntries()
	mostlyDistinct := e.hasty && isFirst && 10*e.dictionaryEntries > 9*hastyTrialRows
	if e.state == dictionaryOnTrial && (e.dictionaryBytes >= e.trialBytes || mostlyDistinct) {
		e.giveUpDictionary(chunk)
	}
	return nil
}

// memoryBytes is about what the column takes beyond its finished pages, and beyond what every column may.
func (e *columnEncoder) memoryBytes() int {
	// The library may keep the bounds of the page and of the chunk, and keeps room for a page before and after compression.
	size := 4*e.longestBytes + 2*e.pageBytes + e.levelBytes
	if e.state == dictionaryProved {
		size += e.dictionaryBytes + entryBytes*e.dictionaryEntries
	}
	return size
}

// footerBytes is about the memory of the chunk's entry in the footer, which has its bounds up to a length.
func (e *columnEncoder) footerBytes() int {
	const chunkBytes, copiesOfBounds = 1500, 12
	return chunkBytes + copiesOfBounds*min(e.longestBytes, int(pq.DefaultMaxStatsSize))
}

// encodedLevelBytes is about the size of the column's levels as runs or bits. The library ends a page by its values alone.
func (c *column) encodedLevelBytes() int {
	const runBytes = 4
	if c.values.len() == len(c.def) && len(c.rep) == 0 {
		return 0
	}
	changes := 0
	for i := 1; i < len(c.def); i++ {
		changes += min(1, int(uint16(c.def[i]^c.def[i-1])))
	}
	return min(runBytes*changes, len(c.def)/2) + len(c.rep)/4
}

// plainBytes is the size of the column's values in the plain encoding.
func (c *column) plainBytes() int {
	const lengthBytes = 4
	t := c.leaf.leaf
	switch t.physical {
	case pq.Types.ByteArray:
		return lengthBytes*c.values.len() + totalLength(itemsOf[pq.ByteArray](c.values))
	case pq.Types.FixedLenByteArray:
		return t.length * c.values.len()
	}
	return t.physical.ByteSize() * c.values.len()
}
