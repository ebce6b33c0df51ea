package parquet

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

// style says how a writer encodes, and where it starts another file.
type style struct {
	options    []pq.WriterProperty
	inputs     inputUse
	groupBytes int // before encoding
	// keys, if set, gives the keys of a file's footer when it ends.
	keys func() map[string]string
	// targetBytes, if set, is the size at which a file ends. It also ends once its footer takes footerBytes of memory.
	targetBytes int64
	footerBytes int
	// hasty is for a file that compaction will soon rewrite, and that is better made quickly than small.
	hasty bool
}

// newStyle gives the style of a table's files.
func newStyle(codec table.Codec) style {
	return style{options: []pq.WriterProperty{pq.WithCompression(Compression(codec)), pq.WithCompressionLevel(fastestLevel)}, groupBytes: maxGroupBytes}
}

// writer encodes batches as files, end to end. It holds the current row group in memory, compressed.
// Batches are encoded in the background while the caller fills the next, so every path must end in finish or wait.
type writer struct {
	style
	filling, spare *batch
	// encodings are under way, the oldest first. failure is the first error of one that has ended.
	encodings []*encoding
	failure   error

	out      *bufio.Writer
	root     *field
	node     *schema.GroupNode
	encoders []columnEncoder
	written  []Info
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

func newWriter(out io.Writer, root *field, s style) (*writer, error) {
	columns, err := root.childNodes()
	if err != nil {
		return nil, err
	}
	node, err := schema.NewGroupNode("schema", pq.Repetitions.Required, columns, -1)
	if err != nil {
		return nil, err
	}
	leaves := root.leaves()
	s.options = slices.Concat(s.options, encodingOptions(root, schema.NewSchema(node), s.inputs), []pq.WriterProperty{
		pq.WithCreatedBy(createdBy), pq.WithDataPageSize(int64(min(maxPageBytes, budget(allPagesBytes, len(leaves))/len(leaves)))),
	})
	w := &writer{
		style: s, root: root, node: node, filling: newBatch(leaves), encoders: newColumnEncoders(root, s),
		out: bufio.NewWriterSize(out, writeBufferBytes), // the buffer also keeps the library from closing out
	}
	return w, w.startFile()
}

// buffer gives the batch that the next write will take.
func (w *writer) buffer() *batch { return w.filling }

func (w *writer) write() error {
	// Sizes lag behind by the batches under way. Near a limit they must be exact.
	if w.group == nil || w.fileIsFull() || w.groupIsFull() {
		if err := w.wait(); err != nil {
			return err
		}
		if err := guarded(w.makeRoom); err != nil {
			return w.explain(err)
		}
	}
	b := w.filling
	w.rowsDone += int64(b.rows)
	w.fileRows += int64(b.rows)
	w.groupRows += b.rows
	w.plainBytes += b.unpackedBytes()
	return w.encodeInBackground()
}

func (w *writer) encodeColumn(i int, c *column) (encodedSize, error) {
	chunk, err := w.group.Column(i)
	if err != nil {
		return encodedSize{}, err
	}
	if c.hasNaN() {
		w.hasNaN[i] = true
		unbound(chunk)
	}
	encoder := &w.encoders[i]
	err = encoder.write(chunk, c)
	return encodedSize{pages: int(chunk.TotalBytesWritten()), dictionaries: encoder.dictionaryBytes, buffers: encoder.memoryBytes()}, err
}

// makeRoom starts another file or row group if the current one is full.
func (w *writer) makeRoom() error {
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
func (w *writer) fileIsFull() bool {
	if w.footerBytes > 0 && w.heldFooterBytes >= w.footerBytes && w.groupIsFull() {
		return true
	}
	if w.targetBytes == 0 || w.fileRows == 0 {
		return false
	}
	size := w.file.TotalBytesWritten() + int64(w.encoded.pages+w.bytesUnderWay()+w.encoded.dictionaries/2) // once they are compressed
	return size >= w.targetBytes && w.inputs.rows-w.rowsDone > w.fileRows/4
}

func (w *writer) groupIsFull() bool {
	memory := w.encoded.pages + w.encoded.buffers + w.bytesUnderWay()
	return w.groupRows >= maxGroupRows || w.plainBytes >= w.groupBytes || memory >= w.groupMemoryBytes()
}

func (w *writer) groupMemoryBytes() int {
	if w.hasty {
		return hastyGroupMemoryBytes
	}
	return budget(maxGroupMemoryBytes, len(w.encoders))
}

func (w *writer) startFile() error {
	hints, err := arrowHints(w.root)
	if err != nil {
		return err
	}
	w.group = nil
	w.fileRows = 0
	w.heldFooterBytes = 0
	w.hasNaN = make([]bool, len(w.encoders))
	w.file, err = file.NewParquetWriterWithError(w.out, w.node,
		file.WithWriterProps(pq.NewWriterProperties(w.options...)), file.WithWriteMetadata(hints))
	return err
}

// endGroup writes the current row group out.
func (w *writer) endGroup() error {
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
func (w *writer) dropLargeBuffers() {
	const largeValueBytes = 2 << 20
	if slices.ContainsFunc(w.encoders, func(e columnEncoder) bool { return e.longestBytes > largeValueBytes }) {
		runtime.GC()
		runtime.GC()
	}
}

func (w *writer) startGroup() (err error) {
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

func (w *writer) endFile() error {
	if w.keys != nil {
		keys := w.keys()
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
	info := Info{Rows: footer.NumRows, Size: w.file.TotalBytesWritten(), root: w.root}
	info.Schema, _ = deltaSchema(w.root) // An opaque table's file need not have one.
	info.Stats, info.Unbounded, err = deltaStats(footer, w.root, w.hasNaN)
	w.written = append(w.written, info)
	return err
}

// finish ends the last file, and returns them all.
func (w *writer) finish() ([]Info, error) {
	if err := w.wait(); err != nil {
		return nil, err
	}
	err := w.explain(guarded(w.endFile))
	return w.written, err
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

func (c *column) hasNaN() bool {
	switch v := c.values.(type) {
	case *vector[float32]:
		return slices.ContainsFunc(v.items, isNaN)
	case *vector[float64]:
		return slices.ContainsFunc(v.items, isNaN)
	}
	return false
}

func isNaN[T float32 | float64](v T) bool { return math.IsNaN(float64(v)) }
