// Package write encodes packed rows, or batches of columns, as Parquet files.
package write

import (
	"bufio"
	"cmp"
	"io"
	"maps"
	"math"
	"runtime"
	"slices"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/weir/weir/internal/format/parquet"
	"github.com/weir/weir/internal/model/table"
)

const (
	maxGroupRows = 1 << 20
	// A row group ends at maxGroupBytes before encoding, which is what readers will hold, or once it takes
	// maxGroupMemoryBytes here.
	maxGroupBytes         = 512 << 20
	maxGroupMemoryBytes   = 48 << 20
	hastyGroupMemoryBytes = 24 << 20
	allPagesBytes         = 16 << 20
	maxPageBytes          = 256 << 10
	writeBufferBytes      = 256 << 10
)

// Style says how a writer encodes, and where it starts another file.
type Style struct {
	Options    []pq.WriterProperty
	Inputs     Inputs
	GroupBytes int // before encoding
	// Keys, if set, gives the keys of a file's footer when it ends.
	Keys func() map[string]string
	// TargetBytes, if set, is the size at which a file ends. It also ends once its footer takes FooterBytes of memory.
	TargetBytes int64
	FooterBytes int
	// hasty is for a file that compaction will soon rewrite, and that is better made quickly than small.
	hasty bool
}

// NewStyle gives the style of a table's files.
func NewStyle(codec table.Codec) Style {
	return Style{Options: []pq.WriterProperty{pq.WithCompression(parquet.Compression(codec)), pq.WithCompressionLevel(parquet.FastestLevel)}, GroupBytes: maxGroupBytes}
}

// Writer encodes batches as files, end to end. It holds the current row group in memory, compressed.
// Batches are encoded in the background while the caller fills the next, so every path must end in Finish or Wait.
type Writer struct {
	Style
	filling, spare *parquet.Batch
	// encodings are under way, the oldest first. failure is the first error of one that has ended.
	encodings []*encoding
	failure   error

	out      *bufio.Writer
	root     *parquet.Field
	node     *schema.GroupNode
	encoders []columnEncoder
	written  []parquet.Info
	rowsDone int64

	// These describe the current file, and its current row group.
	file     *file.Writer
	fileRows int64
	// heldFooterBytes is the memory of the footer's entries for the row groups that have ended.
	heldFooterBytes int
	hasNaN          []bool
	group           file.BufferedRowGroupWriter
	groupRows       int
	plainBytes      int
	// encoded is the group's size after the last encoding that has ended.
	encoded encodedSize
}

// budget halves a size for a wide file, since the library takes tens of kilobytes for each column in any case.
func budget(sizeBytes, columns int) int {
	const wideColumns = 500
	if columns > wideColumns {
		return sizeBytes / 2
	}
	return sizeBytes
}

// New starts the first file, with the columns of root.
func New(out io.Writer, root *parquet.Field, s Style) (*Writer, error) {
	columns, err := root.ChildNodes()
	if err != nil {
		return nil, err
	}
	node, err := schema.NewGroupNode("schema", pq.Repetitions.Required, columns, -1)
	if err != nil {
		return nil, err
	}
	leaves := root.Leaves()
	s.Options = slices.Concat(s.Options, encodingOptions(root, schema.NewSchema(node), s.Inputs), []pq.WriterProperty{
		pq.WithCreatedBy(parquet.CreatedBy), pq.WithDataPageSize(int64(min(maxPageBytes, budget(allPagesBytes, len(leaves))/len(leaves)))),
	})
	w := &Writer{
		Style: s, root: root, node: node, filling: parquet.NewBatch(leaves), encoders: newColumnEncoders(root, s),
		out: bufio.NewWriterSize(out, writeBufferBytes), // the buffer also keeps the library from closing out
	}
	return w, w.startFile()
}

// Buffer gives the batch that the next Write will take.
func (w *Writer) Buffer() *parquet.Batch { return w.filling }

// Write encodes the batch that Buffer gave.
func (w *Writer) Write() error {
	// Sizes lag behind by the batches under way. Near a limit they must be exact.
	if w.group == nil || w.fileIsFull() || w.groupIsFull() {
		if err := w.Wait(); err != nil {
			return err
		}
		if err := parquet.Guarded(w.makeRoom); err != nil {
			return w.explain(err)
		}
	}
	b := w.filling
	w.rowsDone += int64(b.Rows)
	w.fileRows += int64(b.Rows)
	w.groupRows += b.Rows
	w.plainBytes += b.UnpackedBytes()
	return w.encodeInBackground()
}

func (w *Writer) encodeColumn(i int, c *parquet.Column) (encodedSize, error) {
	chunk, err := w.group.Column(i)
	if err != nil {
		return encodedSize{}, err
	}
	if c.HasNaN() {
		w.hasNaN[i] = true
		unbound(chunk)
	}
	encoder := &w.encoders[i]
	err = encoder.write(chunk, c)
	return encodedSize{pages: int(chunk.TotalBytesWritten()), dictionaries: encoder.dictionaryBytes, buffers: encoder.memoryBytes()}, err
}

// makeRoom starts another file or row group if the current one is full.
func (w *Writer) makeRoom() error {
	if w.fileIsFull() {
		if err := w.endFile(); err != nil {
			return err
		}
		if err := w.startFile(); err != nil {
			return err
		}
	}
	if w.group == nil || w.groupIsFull() {
		return w.startGroup()
	}
	return nil
}

// fileIsFull lets a file grow a little more if that saves a small last one.
func (w *Writer) fileIsFull() bool {
	if w.FooterBytes > 0 && w.heldFooterBytes >= w.FooterBytes && w.groupIsFull() {
		return true
	}
	if w.TargetBytes == 0 || w.fileRows == 0 {
		return false
	}
	size := w.file.TotalBytesWritten() + int64(w.encoded.pages+w.bytesUnderWay()+w.encoded.dictionaries/2) // once they are compressed
	return size >= w.TargetBytes && w.Inputs.Rows-w.rowsDone > w.fileRows/4
}

func (w *Writer) groupIsFull() bool {
	memory := w.encoded.pages + w.encoded.buffers + w.bytesUnderWay()
	return w.groupRows >= maxGroupRows || w.plainBytes >= w.GroupBytes || memory >= w.groupMemoryBytes()
}

func (w *Writer) groupMemoryBytes() int {
	if w.hasty {
		return hastyGroupMemoryBytes
	}
	return budget(maxGroupMemoryBytes, len(w.encoders))
}

func (w *Writer) startFile() error {
	hints, err := parquet.ArrowHints(w.root)
	if err != nil {
		return err
	}
	w.group = nil
	w.fileRows = 0
	w.heldFooterBytes = 0
	w.hasNaN = make([]bool, len(w.encoders))
	w.file, err = file.NewParquetWriterWithError(w.out, w.node,
		file.WithWriterProps(pq.NewWriterProperties(w.Options...)), file.WithWriteMetadata(hints))
	return err
}

// endGroup writes the current row group out.
func (w *Writer) endGroup() error {
	if err := w.group.Close(); err != nil {
		return err
	}
	for i := range w.encoders {
		w.heldFooterBytes += w.encoders[i].footerBytes()
	}
	w.dropLargeBuffers()
	return nil
}

// dropLargeBuffers empties the library's pool of buffers after a large value, which takes two collections. The pool hands
// any buffer to any column, so each column would come to hold several of the largest.
func (w *Writer) dropLargeBuffers() {
	const largeValueBytes = 2 << 20
	if slices.ContainsFunc(w.encoders, func(e columnEncoder) bool { return e.longestBytes > largeValueBytes }) {
		runtime.GC()
		runtime.GC()
	}
}

func (w *Writer) startGroup() (err error) {
	if w.group != nil {
		if err := w.endGroup(); err != nil {
			return err
		}
	}
	w.groupRows = 0
	w.plainBytes = 0
	w.encoded = encodedSize{}
	if w.group, err = w.file.AppendBufferedRowGroupChecked(); err != nil {
		return err
	}
	for i := range w.group.NumColumns() {
		chunk, err := w.group.Column(i)
		if err != nil {
			return err
		}
		w.encoders[i].start(chunk)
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

func (w *Writer) endFile() error {
	if w.Keys != nil {
		keys := w.Keys()
		for _, key := range slices.Sorted(maps.Keys(keys)) {
			_ = w.file.AppendKeyValueMetadata(key, keys[key]) // it refuses only what is not UTF-8, as the format does
		}
	}
	if err := w.file.Close(); err != nil {
		return err
	}
	w.dropLargeBuffers()
	footer, err := w.file.FileMetadata()
	if err != nil {
		return err
	}
	info := parquet.Info{Rows: footer.NumRows, Size: w.file.TotalBytesWritten(), Root: w.root}
	info.Schema, _ = parquet.DeltaSchema(w.root) // An opaque table's file need not have one.
	info.Stats, info.Unbounded, err = parquet.DeltaStats(footer, w.root, w.hasNaN)
	w.written = append(w.written, info)
	return err
}

// Finish ends the last file, and returns them all.
func (w *Writer) Finish() ([]parquet.Info, error) {
	if err := w.Wait(); err != nil {
		return nil, err
	}
	err := w.explain(parquet.Guarded(w.endFile))
	return w.written, err
}

// explain prefers the destination's own error, which the buffer remembers, to the library's account of it.
func (w *Writer) explain(err error) error { return cmp.Or(w.out.Flush(), err) }

// unbound widens a float column's bounds as far as they go. Readers take bounds to hold for every row, NaN included.
func unbound(chunk file.ColumnChunkWriter) {
	switch stats := chunk.PageStatistics().(type) {
	case *metadata.Float32Statistics:
		stats.SetMinMax(float32(math.Inf(-1)), float32(math.Inf(1)))
	case *metadata.Float64Statistics:
		stats.SetMinMax(math.Inf(-1), math.Inf(1))
	}
}
