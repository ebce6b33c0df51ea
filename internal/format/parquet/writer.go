package parquet

import (
	"bufio"
	"cmp"
	"io"
	"math"
	"slices"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"golang.org/x/sync/errgroup"
)

const (
	maxGroupRows         = 1 << 20
	maxGroupBytes        = 64 << 20 // before encoding
	maxDictionaryBytes   = 256 << 10
	allDictionariesBytes = 8 << 20 // their hash tables take many times as much
	allPagesBytes        = 16 << 20
	maxPageBytes         = 256 << 10
	writeBufferBytes     = 256 << 10
	createdBy            = "weir version 1.0.0"
)

// writer encodes batches as one file. It holds the current row group in memory, compressed.
// One batch is encoded in the background while the caller fills the other, so every path must end in finish or wait.
type writer struct {
	filling, encoding *batch
	background        errgroup.Group

	out        *bufio.Writer
	file       *file.Writer
	group      file.BufferedRowGroupWriter
	groupLimit int
	groupRows  int
	groupBytes int
	hasNaN     []bool // by column
	plain      []bool // by column: its dictionary overflowed, so later row groups do not try one
}

// newOutputWriter writes a file that is meant to be kept.
func newOutputWriter(out io.Writer, root *field) (*writer, error) {
	columns := len(root.leaves())
	dictionaryBytes := min(maxDictionaryBytes, budget(allDictionariesBytes, columns)/columns)
	return newWriter(out, root, budget(maxGroupBytes, columns), pq.WithDictionaryPageSizeLimit(int64(dictionaryBytes)))
}

// budget halves a size for a wide file, since the library takes tens of kilobytes for each column in any case.
func budget(sizeBytes, columns int) int {
	const wideColumns = 500
	if columns > wideColumns {
		return sizeBytes / 2
	}
	return sizeBytes
}

func newWriter(out io.Writer, root *field, groupBytes int, options ...pq.WriterProperty) (*writer, error) {
	columns, err := root.childNodes()
	if err != nil {
		return nil, err
	}
	node, err := schema.NewGroupNode("schema", pq.Repetitions.Required, columns, -1)
	if err != nil {
		return nil, err
	}
	hints, err := arrowHints(root)
	if err != nil {
		return nil, err
	}
	leaves := root.leaves()
	options = append(options, pq.WithCompression(compress.Codecs.Snappy), pq.WithCreatedBy(createdBy),
		pq.WithDataPageSize(int64(min(maxPageBytes, budget(allPagesBytes, len(leaves))/len(leaves)))))
	// The buffer also keeps the library from closing out.
	w := &writer{out: bufio.NewWriterSize(out, writeBufferBytes), groupLimit: groupBytes}
	w.filling = newBatch(leaves)
	w.encoding = newBatch(leaves)
	w.hasNaN = make([]bool, len(leaves))
	w.plain = make([]bool, len(leaves))
	w.file, err = file.NewParquetWriterWithError(w.out, node,
		file.WithWriterProps(pq.NewWriterProperties(options...)), file.WithWriteMetadata(hints))
	return w, err
}

// buffer gives the batch that the next write will take.
func (w *writer) buffer() *batch { return w.filling }

func (w *writer) write() error {
	if err := w.wait(); err != nil {
		return err
	}
	w.filling, w.encoding = w.encoding, w.filling
	w.background.Go(func() error { return w.encode(w.encoding) })
	return nil
}

func (w *writer) wait() error { return w.background.Wait() }

func (w *writer) encode(b *batch) error {
	if w.group == nil || w.groupRows >= maxGroupRows || w.groupBytes >= w.groupLimit {
		if err := guarded(w.startGroup); err != nil {
			return w.explain(err)
		}
	}
	w.groupRows += b.rows
	w.groupBytes += b.sizeBytes()
	return eachColumn(len(b.columns), b.rows, func(i int) error {
		chunk, err := w.group.Column(i)
		if err != nil {
			return err
		}
		c := b.columns[i]
		if hasNaN(c.values) {
			w.hasNaN[i] = true
			unbound(chunk)
		}
		err = c.values.write(chunk, c.def, c.rep)
		w.plain[i] = chunk.CurrentEncoder().Encoding() == pq.Encodings.Plain
		return err
	})
}

func (w *writer) startGroup() (err error) {
	w.groupRows = 0
	w.groupBytes = 0
	if w.group, err = w.file.AppendBufferedRowGroupChecked(); err != nil {
		return err
	}
	for i := range w.group.NumColumns() {
		chunk, err := w.group.Column(i)
		if err != nil {
			return err
		}
		if w.plain[i] && chunk.CurrentEncoder().Encoding() != pq.Encodings.Plain {
			chunk.FallbackToPlain()
		}
		// The library holds a page's first bound of "" as nil, and then leaves the page out of the chunk's bounds.
		// Giving the bounds a buffer beforehand avoids that.
		stats, ok := chunk.PageStatistics().(*metadata.ByteArrayStatistics)
		if ok {
			stats.SetMinMax(pq.ByteArray{0}, pq.ByteArray{0})
			stats.Reset()
		}
	}
	return nil
}

// finish writes the footer and returns it.
func (w *writer) finish() (*metadata.FileMetaData, error) {
	if err := w.wait(); err != nil {
		return nil, err
	}
	if err := w.explain(guarded(w.file.Close)); err != nil {
		return nil, err
	}
	return w.file.FileMetadata()
}

// explain prefers the destination's own error, which the buffer remembers, to the library's account of it.
func (w *writer) explain(err error) error { return cmp.Or(w.out.Flush(), err) }

// unbound widens a float column's bounds as far as they go. Readers take bounds to hold for every row, NaN included.
func unbound(chunk file.ColumnChunkWriter) {
	switch stats := chunk.PageStatistics().(type) {
	case *metadata.Float32Statistics:
		stats.SetMinMax(float32(math.Inf(-1)), float32(math.Inf(1)))
	case *metadata.Float64Statistics:
		stats.SetMinMax(math.Inf(-1), math.Inf(1))
	}
}

func hasNaN(v values) bool {
	switch v := v.(type) {
	case *vector[float32]:
		return slices.ContainsFunc(v.items, isNaN)
	case *vector[float64]:
		return slices.ContainsFunc(v.items, isNaN)
	}
	return false
}

func isNaN[T float32 | float64](v T) bool { return math.IsNaN(float64(v)) }
