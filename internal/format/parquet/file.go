package parquet

import (
	"context"
	"errors"
	"fmt"
	"io"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
)

const (
	footerReadBytes = 128 << 10 // holds most footers
	readAheadBytes  = 8 << 20   // a file up to this size is read whole
	maxWindowBytes  = 32 << 20  // a larger row group is streamed column by column
	minBufferBytes  = 32 << 10
)

// inputFile is an open Parquet file whose footer has been read and checked.
type inputFile struct {
	*object
	input     Input
	footer    *file.Reader
	props     *pq.ReaderProperties
	root      *field
	readAhead int64
}

// openFooter opens a file whose rows may not be needed.
func openFooter(ctx context.Context, in Input) (*inputFile, error) {
	return openFile(ctx, in, footerReadBytes)
}

// openRows opens a file whose rows will all be read.
func openRows(ctx context.Context, in Input) (*inputFile, error) {
	return openFile(ctx, in, readAheadBytes)
}

func openFile(ctx context.Context, in Input, readAhead int64) (*inputFile, error) {
	object, err := openObject(ctx, in)
	if err != nil {
		return nil, err
	}
	f := &inputFile{object: object, input: in, props: pq.NewReaderProperties(nil), readAhead: readAhead}
	f.props.BufferedStreamEnabled = true
	f.props.MaxCompressedPageSize = pq.DefaultMaxUncompressedPageSize
	if err := guarded(f.readFooter); err != nil {
		f.close()
		return nil, f.blame(err)
	}
	return f, nil
}

func (f *inputFile) readFooter() (err error) {
	var from int64
	if f.size > f.readAhead {
		from = max(f.size-footerReadBytes, 0)
	}
	if err := f.load(from, max(f.size, 0)); err != nil {
		return err
	}
	f.footer, err = file.NewParquetReader(io.NewSectionReader(f.object, 0, f.size), file.WithReadProps(f.props))
	if err != nil {
		return fmt.Errorf("not a whole Parquet file: %w", err)
	}
	meta := f.footer.MetaData()
	if meta.IsSetEncryptionAlgorithm() {
		return errors.New("the file is encrypted")
	}
	if f.root, err = readTree(meta.Schema); err != nil {
		return err
	}
	applyArrowHints(f.root, meta.KeyValueMetadata())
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
	pages := &checkedPages{PageReader: reader, column: f.footer.MetaData().Schema.Column(column)}
	//nolint:staticcheck // There is no other way to see a page before it is decoded.
	return file.NewColumnReader(pages.column, pages, f.props.Allocator(), f.footer.BufferPool()), pages, nil
}
