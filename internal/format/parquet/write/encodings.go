package write

import (
	"math"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	pqschema "github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/weir/weir/internal/format/parquet"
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
func encodingOptions(root *parquet.Field, columns *pqschema.Schema, inputs Inputs) (options []pq.WriterProperty) {
	// The library finds options by dotted path, which two columns may share.
	sharing := map[string]int{}
	for i := range columns.NumColumns() {
		sharing[columns.Column(i).Path()]++
	}
	blooms := 0
	root.EachLeaf("", func(name string, leaf *parquet.Field) {
		use, path := inputs.Columns[name], columns.Column(leaf.Column).Path()
		if use == nil || sharing[path] > 1 {
			return
		}
		encoding, ok := use.deltaEncoding(leaf.Stored)
		if ok {
			options = append(options, pq.WithDictionaryFor(path, false), pq.WithEncodingFor(path, encoding))
		}
		if use.BloomFilter && leaf.Stored.Kind != schema.Boolean {
			blooms++
			options = append(options, pq.WithBloomFilterEnabledFor(path, true))
		}
	})
	return append(options,
		pq.WithDictionaryPageSizeLimit(math.MaxInt32), // columnEncoder decides
		pq.WithAdaptiveBloomFilterEnabled(true), pq.WithBloomFilterCandidates(bloomSizes),
		pq.WithMaxBloomFilterBytes(int64(min(maxBloomBytes, allBloomsBytes/max(1, blooms)))))
}

func newColumnEncoders(root *parquet.Field, s Style) (encoders []columnEncoder) {
	columns := len(root.Leaves())
	trialBytes := min(maxTrialBytes, budget(allTrialsBytes, columns)/columns)
	root.EachLeaf("", func(path string, _ *parquet.Field) {
		encoder := columnEncoder{trialBytes: trialBytes, hasty: s.hasty}
		use := s.Inputs.Columns[path]
		if use != nil && use.Levels > 0 {
			encoder.inputBytes = float64(use.EncodedBytes) / float64(use.Levels)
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

func (e *columnEncoder) write(chunk file.ColumnChunkWriter, c *parquet.Column) error {
	longest := c.LongestBytes()
	e.longestBytes = max(e.longestBytes, longest)
	// The library ends a page only between runs of so many values.
	e.pageBytes = max(e.pageBytes, min(plainBytes(c), int(pq.DefaultWriteBatchSize)*longest))
	if longest >= maxTrialBytes {
		boundLongValues(chunk, c)
	}
	err := e.encode(chunk, c)
	written := chunk.TotalBytesWritten()
	if written != e.writtenBytes {
		e.writtenBytes, e.levelBytes = written, 0
	}
	e.levelBytes += encodedLevelBytes(c)
	return err
}

// boundLongValues keeps the library from copying long values six times as bounds, by giving it shorter ones around them.
// Those are still too long for a footer, so the file is the same.
func boundLongValues(chunk file.ColumnChunkWriter, c *parquet.Column) {
	const prefixBytes = int(pq.DefaultMaxStatsSize) + 1
	stats, ok := chunk.PageStatistics().(*metadata.ByteArrayStatistics)
	if !ok || c.Leaf.Stored.Kind != schema.String && c.Leaf.Stored.Kind != schema.Binary {
		return
	}
	for _, value := range parquet.ItemsOf[pq.ByteArray](c.Values) {
		end := prefixBytes
		for end < len(value) && value[end] == 0xff {
			end++
		}
		if end < len(value) {
			stats.SetMinMax(value[:prefixBytes], append(value[:end:end], 0xff))
		}
	}
}

func (e *columnEncoder) encode(chunk file.ColumnChunkWriter, c *parquet.Column) error {
	dictionary, ok := chunk.CurrentEncoder().(dictionaryEncoder)
	if !ok || c.Values.Len() == 0 {
		return c.Values.Write(chunk, c.Def, c.Rep)
	}
	plainBytes := plainBytes(c)
	isFirst := e.state == dictionaryUndecided
	if isFirst {
		e.state = dictionaryOnTrial
		if e.inputBytes > 0 && 2*e.inputBytes*float64(len(c.Def)) < float64(plainBytes) {
			e.state = dictionaryProved
		}
	}
	if e.state == dictionaryOnTrial && e.longestBytes >= maxTrialBytes || e.longestBytes >= maxEntryBytes {
		e.giveUpDictionary(chunk)
		return c.Values.Write(chunk, c.Def, c.Rep)
	}
	if e.state == dictionaryProved {
		// The library sizes pages by their plain values, and would make tiny ones whose headers outweigh them.
		dictionary.AddRawSize(int64(indexBytes*c.Values.Len() - plainBytes))
	}
	if err := c.Values.Write(chunk, c.Def, c.Rep); err != nil {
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
func encodedLevelBytes(c *parquet.Column) int {
	const runBytes = 4
	if c.Values.Len() == len(c.Def) && len(c.Rep) == 0 {
		return 0
	}
	changes := 0
	for i := 1; i < len(c.Def); i++ {
		changes += min(1, int(uint16(c.Def[i]^c.Def[i-1])))
	}
	return min(runBytes*changes, len(c.Def)/2) + len(c.Rep)/4
}

// plainBytes is the size of the column's values in the plain encoding.
func plainBytes(c *parquet.Column) int {
	const lengthBytes = 4
	t := c.Leaf.Stored
	switch t.Physical {
	case pq.Types.ByteArray:
		return lengthBytes*c.Values.Len() + parquet.TotalLength(parquet.ItemsOf[pq.ByteArray](c.Values))
	case pq.Types.FixedLenByteArray:
		return t.Length * c.Values.Len()
	}
	return t.Physical.ByteSize() * c.Values.Len()
}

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
