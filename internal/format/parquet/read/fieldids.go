package read

import (
	"context"
	"encoding/binary"
	"io"

	"github.com/weir/weir/internal/format/parquet"
	"github.com/weir/weir/internal/model/schema"
)

// WithIDs returns a view of a file in which its fields have the columns' ids. Only the footer differs, and that is made again
// whenever the view is opened, so any number of views take no memory.
func WithIDs(ctx context.Context, in parquet.Input, columns schema.Schema) (parquet.Input, error) {
	view, err := tailWithIDs(ctx, in, columns)
	open := func(ctx context.Context) (parquet.Source, error) {
		view, err := tailWithIDs(ctx, in, columns)
		if err == nil {
			view.Source, err = in.Open(ctx)
		}
		return view, err
	}
	return parquet.Input{Name: in.Name, Size: view.dataBytes + int64(len(view.tail)), Open: open}, err
}

// newTail reads as a source's first dataBytes, and then tail.
type newTail struct {
	parquet.Source
	dataBytes int64
	tail      []byte
}

func tailWithIDs(ctx context.Context, in parquet.Input, columns schema.Schema) (view newTail, err error) {
	f, err := OpenFooter(ctx, in)
	if err != nil {
		return view, err
	}
	defer f.Close()
	var end [tailBytes]byte
	if _, err := io.ReadFull(io.NewSectionReader(f.object, f.size-tailBytes, tailBytes), end[:]); err != nil {
		return view, err
	}
	view.dataBytes = f.size - tailBytes - int64(binary.LittleEndian.Uint32(end[:]))
	view.tail, err = parquet.TailWithIDs(f.Footer.MetaData(), f.Root, columns)
	return view, err
}

func (v newTail) ReadAt(p []byte, offset int64) (n int, err error) {
	if offset < v.dataBytes {
		if n, err = io.ReadFull(io.NewSectionReader(v.Source, offset, v.dataBytes-offset), p[:min(int64(len(p)), v.dataBytes-offset)]); err != nil {
			return n, err
		}
	}
	if n < len(p) {
		n += copy(p[n:], v.tail[min(offset+int64(n)-v.dataBytes, int64(len(v.tail))):])
	}
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}
