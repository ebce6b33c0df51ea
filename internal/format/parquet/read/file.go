// Package read inspects and checks Parquet files, and reads their rows in the layout that the caller wants. It trusts
// nothing that a file says of its own sizes.
package read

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

	"github.com/weir/weir/internal/format/parquet"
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

// File is an open Parquet file whose footer has been read and checked.
type File struct {
	*object
	Input  parquet.Input
	Footer *file.Reader
	props  *pq.ReaderProperties
	Root   *parquet.Field
	// Renamed is set if Root has the table's name for a field that the file calls otherwise.
	Renamed   bool
	readAhead int64
	memory    allowance
	reserved  parquet.Reservation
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
	// ForRows is for a file whose rows will all be read, and ForFooter for one whose rows may not be needed.
	ForRows   = access{readAhead: readAheadBytes, limitBytes: maxReadBytes}
	ForFooter = access{readAhead: footerReadBytes, limitBytes: maxReadBytes}
)

// OpenFooter opens a file whose rows may not be needed, and that shares the program's memory with any number of others.
func OpenFooter(ctx context.Context, in parquet.Input) (*File, error) {
	how := ForFooter
	how.alone = true
	return openFile(ctx, in, how)
}

// OpenRows opens a file whose rows will all be read.
func OpenRows(ctx context.Context, in parquet.Input) (*File, error) {
	return openFile(ctx, in, ForRows)
}

func openFile(ctx context.Context, in parquet.Input, how access) (*File, error) {
	object, err := openObject(ctx, in)
	if err != nil {
		return nil, err
	}
	f := &File{object: object, Input: in, readAhead: how.readAhead, memory: allowance{limitBytes: how.limitBytes}}
	if how.alone {
		f.memory.cover = func(sizeBytes int64) error { return f.reserved.Cover(ctx, sizeBytes) }
	}
	f.props = pq.NewReaderProperties(&f.memory)
	f.props.BufferedStreamEnabled = true
	// The allowance bounds pages.
	f.props.MaxCompressedPageSize, f.props.MaxUncompressedPageSize = math.MaxInt32, math.MaxInt32
	if err := parquet.Guarded(func() error { return f.readFooter(ctx) }); err != nil {
		f.Close()
		return nil, f.Blame(err)
	}
	return f, nil
}

func (f *File) Close() {
	f.close()
	f.reserved.Release()
}

// Blame makes err a bad input, unless the Source failed or the wait for memory was cut off.
func (f *File) Blame(err error) error {
	if err == nil {
		return nil
	}
	refusal := f.memory.refused()
	if refusal != nil && !errors.Is(refusal, errReadMemory) {
		return refusal
	}
	return f.blame(cmp.Or(refusal, err))
}

// loadFooter brings the footer into the window, and takes the memory that decoding it will need. It leaves a file
// without one to the library, which says what is wrong with it.
func (f *File) loadFooter(ctx context.Context) error {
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

func (f *File) readFooter(ctx context.Context) (err error) {
	if err := f.loadFooter(ctx); err != nil {
		return err
	}
	f.Footer, err = file.NewParquetReader(io.NewSectionReader(f.object, 0, f.size), file.WithReadProps(f.props))
	if err != nil {
		return fmt.Errorf("not a whole Parquet file: %w", err)
	}
	meta := f.Footer.MetaData()
	if meta.IsSetEncryptionAlgorithm() {
		return errEncrypted
	}
	if f.Root, err = parquet.ReadTree(meta.Schema); err != nil {
		return err
	}
	if err := f.memory.takeForFooter(parquet.HintBytes(meta.KeyValueMetadata())); err != nil {
		return err
	}
	parquet.ApplyArrowHints(f.Root, meta.KeyValueMetadata())
	f.Renamed = f.Input.Columns != nil && parquet.NameByID(f.Root, f.Input.Columns)
	if f.Input.Mapping != nil {
		f.Renamed = true
		if err := f.Input.Mapping.Apply(f.Root); err != nil {
			return err
		}
	}
	parquet.AdoptTypes(f.Root, f.Input.Types)
	return f.checkRowGroups()
}

func (f *File) checkRowGroups() error {
	meta := f.Footer.MetaData()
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
func (f *File) checkChunks(group int) error {
	meta := f.Footer.MetaData()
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
func (f *File) span(group int) (from, to int64) {
	from = f.size
	for _, chunk := range f.Footer.MetaData().RowGroups[group].Columns {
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
func (f *File) fetchGroup(group int) error {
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
	f.props.BufferSize = max(minBufferBytes, maxWindowBytes/int64(f.Footer.MetaData().Schema.NumColumns()))
	return nil
}

// openChunk starts reading one column of a row group.
func (f *File) openChunk(group, column int) (file.ColumnChunkReader, *checkedPages, error) {
	reader, err := f.Footer.RowGroup(group).GetColumnPageReader(column)
	if err != nil {
		return nil, nil, err
	}
	columns := f.Footer.MetaData().Schema
	reader.SetMaxPageHeaderSize(min(max(allPageHeadersBytes/columns.NumColumns(), minPageHeaderBytes), maxPageHeaderBytes))
	pages := &checkedPages{PageReader: reader, column: columns.Column(column), memory: &f.memory}
	//nolint:staticcheck // There is no other way to see a page before it is decoded.
	return file.NewColumnReader(pages.column, pages, f.props.Allocator(), f.Footer.BufferPool()), pages, nil
}

// Keys gives the file's own footer keys.
func (f *File) Keys() map[string]string {
	keys := map[string]string{}
	for _, pair := range f.Footer.MetaData().KeyValueMetadata() {
		keys[pair.Key] = pair.GetValue()
	}
	return keys
}
