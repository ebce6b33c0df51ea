package parquet

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
)

const (
	footerReadBytes = 128 << 10 // holds most footers
	readAheadBytes  = 8 << 20   // a file up to this size is read whole
	maxWindowBytes  = 32 << 20  // a larger row group is streamed column by column
	minBufferBytes  = 16 << 10
	// A page's header may have long statistics. The library buffers each column's whole.
	minPageHeaderBytes, maxPageHeaderBytes, allPageHeadersBytes = 32 << 10, 4 << 20, 64 << 20
	// tailBytes end a file: the length of its footer, and the magic number.
	tailBytes = 8
)

var errEncrypted = errors.New("the file is encrypted")

// inputFile is an open Parquet file whose footer has been read and checked.
type inputFile struct {
	*object
	input  Input
	footer *file.Reader
	props  *pq.ReaderProperties
	root   *field
	// renamed is set if root has the table's name for a field that the file calls otherwise.
	renamed   bool
	readAhead int64
	memory    allowance
	reserved  reservation
	// searchedBytes counts what search has decoded.
	searchedBytes int64
}

// access says how a file will be read.
type access struct {
	readAhead, limitBytes int64
	// alone is set unless the caller bounds how many files are open. The file then reserves its memory, and may wait
	// for that, so its caller must hold no other.
	alone bool
}

var (
	// forRows is for a file whose rows will all be read, and forFooter for one whose rows may not be needed.
	forRows   = access{readAhead: readAheadBytes, limitBytes: maxReadBytes}
	forFooter = access{readAhead: footerReadBytes, limitBytes: maxReadBytes}
)

// openFooter opens a file whose rows may not be needed, and that shares the program's memory with any number of others.
func openFooter(ctx context.Context, in Input) (*inputFile, error) {
	how := forFooter
	how.alone = true
	return openFile(ctx, in, how)
}

// openRows opens a file whose rows will all be read.
func openRows(ctx context.Context, in Input) (*inputFile, error) { return openFile(ctx, in, forRows) }

func openFile(ctx context.Context, in Input, how access) (*inputFile, error) {
	object, err := openObject(ctx, in)
	if err != nil {
		return nil, err
	}
	f := &inputFile{object: object, input: in, readAhead: how.readAhead, memory: allowance{limitBytes: how.limitBytes}}
	if how.alone {
		f.memory.cover = func(sizeBytes int64) error { return f.reserved.cover(ctx, sizeBytes) }
	}
	f.props = pq.NewReaderProperties(&f.memory)
	f.props.BufferedStreamEnabled = true
	// The allowance bounds pages.
	f.props.MaxCompressedPageSize, f.props.MaxUncompressedPageSize = math.MaxInt32, math.MaxInt32
	if err := guarded(func() error { return f.readFooter(ctx) }); err != nil {
		f.close()
		return nil, f.blame(err)
	}
	return f, nil
}

func (f *inputFile) close() {
	f.object.close()
	f.reserved.release()
}

// blame makes err a bad input, unless the Source failed or the wait for memory was cut off.
func (f *inputFile) blame(err error) error {
	if err == nil {
		return nil
	}
	refusal := f.memory.refused()
	if refusal != nil && !errors.Is(refusal, errReadMemory) {
		return refusal
	}
	return f.object.blame(cmp.Or(refusal, err))
}

// loadFooter brings the footer into the window, and takes the memory that decoding it will need. It leaves a file
// without one to the library, which says what is wrong with it.
func (f *inputFile) loadFooter(ctx context.Context) error {
	var from int64
	if f.size > f.readAhead {
		from = max(f.size-footerReadBytes, 0)
	}
	if err := f.load(from, max(f.size, 0)); err != nil {
		return err
	}
	if f.size < tailBytes {
		return nil
	}
	tail := f.window[len(f.window)-tailBytes:]
	length := int64(binary.LittleEndian.Uint32(tail))
	start := f.size - tailBytes - length
	switch {
	case start < 0 || string(tail[4:]) != "PAR1" && string(tail[4:]) != "PARE":
		return nil
	case string(tail[4:]) == "PARE":
		return errEncrypted
	case length > maxFooterBytes:
		return errLargeFooter
	}
	if err := f.memory.takeForFooter(2 * length); err != nil { // the library copies it
		return err
	}
	if !f.holds(start, f.size) {
		if err := f.load(start, f.size); err != nil {
			return err
		}
	}
	decodedBytes, err := measureFooter(ctx, f.window[start-f.windowAt:][:length])
	if err != nil {
		return fmt.Errorf("its footer cannot be read: %w", err)
	}
	return f.memory.takeForFooter(decodedBytes)
}

func (f *inputFile) readFooter(ctx context.Context) (err error) {
	if err := f.loadFooter(ctx); err != nil {
		return err
	}
	f.footer, err = file.NewParquetReader(io.NewSectionReader(f.object, 0, f.size), file.WithReadProps(f.props))
	if err != nil {
		return fmt.Errorf("not a whole Parquet file: %w", err)
	}
	meta := f.footer.MetaData()
	if meta.IsSetEncryptionAlgorithm() {
		return errEncrypted
	}
	if f.root, err = readTree(meta.Schema); err != nil {
		return err
	}
	if err := f.memory.takeForFooter(hintBytes(meta.KeyValueMetadata())); err != nil {
		return err
	}
	applyArrowHints(f.root, meta.KeyValueMetadata())
	f.renamed = nameByID(f.root, f.input.Columns)
	return f.checkRowGroups()
}

func (f *inputFile) checkRowGroups() error {
	meta := f.footer.MetaData()
	var rows int64
	for i, group := range meta.RowGroups {
		if len(group.Columns) != meta.Schema.NumColumns() || group.NumRows < 0 {
			return fmt.Errorf("row group %d does not match the schema", i)
		}
		if err := f.checkChunks(i); err != nil {
			return err
		}
		from, to := f.span(i)
		if group.NumRows > 0 && (from < 0 || to < from || to > f.size) {
			return fmt.Errorf("row group %d lies outside the file", i)
		}
		rows += group.NumRows
	}
	// Some writers leave the total at zero, and readers go by the row groups.
	if meta.NumRows != 0 && meta.NumRows != rows {
		return fmt.Errorf("the footer counts %d rows and the row groups %d", meta.NumRows, rows)
	}
	meta.NumRows = rows
	return nil
}

// checkChunks refuses, from the footer alone, what a merge could not read.
func (f *inputFile) checkChunks(group int) error {
	meta := f.footer.MetaData()
	for i, chunk := range meta.RowGroups[group].Columns {
		column := meta.Schema.Column(i).Path()
		if chunk.GetFilePath() != "" {
			return fmt.Errorf("column %q lies in another file, %.200q", column, chunk.GetFilePath())
		}
		if _, err := compress.GetCodec(compress.Compression(chunk.MetaData.Codec)); err != nil {
			return fmt.Errorf("column %q is compressed with the codec %v, which Weir cannot read", column, chunk.MetaData.Codec)
		}
	}
	return nil
}

// span gives the range of bytes that holds a row group.
func (f *inputFile) span(group int) (from, to int64) {
	from = f.size
	for _, chunk := range f.footer.MetaData().RowGroups[group].Columns {
		start := chunk.MetaData.DataPageOffset
		dictionary := chunk.MetaData.GetDictionaryPageOffset()
		if dictionary > 0 {
			start = min(start, dictionary)
		}
		from = min(from, start)
		to = max(to, start+chunk.MetaData.TotalCompressedSize)
	}
	return from, to
}

// fetchGroup prepares to read all columns of a row group in few requests.
func (f *inputFile) fetchGroup(group int) error {
	f.memory.dropChunks()
	from, to := f.span(group)
	f.props.BufferSize = minBufferBytes
	switch {
	case f.holds(from, to):
		return nil
	case to-from <= maxWindowBytes:
		return f.load(from, min(f.size, max(to, from+f.readAhead)))
	}
	f.window = nil
	f.props.BufferSize = max(minBufferBytes, maxWindowBytes/int64(f.footer.MetaData().Schema.NumColumns()))
	return nil
}

// openChunk starts reading one column of a row group.
func (f *inputFile) openChunk(group, column int) (file.ColumnChunkReader, *checkedPages, error) {
	reader, err := f.footer.RowGroup(group).GetColumnPageReader(column)
	if err != nil {
		return nil, nil, err
	}
	columns := f.footer.MetaData().Schema
	reader.SetMaxPageHeaderSize(min(max(allPageHeadersBytes/columns.NumColumns(), minPageHeaderBytes), maxPageHeaderBytes))
	pages := &checkedPages{PageReader: reader, column: columns.Column(column), memory: &f.memory}
	//nolint:staticcheck // There is no other way to see a page before it is decoded.
	return file.NewColumnReader(pages.column, pages, f.props.Allocator(), f.footer.BufferPool()), pages, nil
}
