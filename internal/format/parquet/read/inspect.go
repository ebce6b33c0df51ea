package read

import (
	"cmp"
	"context"
	"fmt"

	"github.com/weir/weir/internal/format/parquet"
	"github.com/weir/weir/internal/model/schema"
)

const (
	searchRows  = 4096
	searchBytes = 256 << 10
	// A few bytes can stand for billions of values, so all searches of a file may decode only so many times its size, and
	// freeSearchBytes.
	maxSearchRatio, freeSearchBytes = 200, 1 << 30
)

var errLongSearch = fmt.Errorf("the columns that must be checked decode to more than the limit of %d times its size and %d GiB",
	maxSearchRatio, freeSearchBytes>>30)

type opener func(context.Context, parquet.Input) (*File, error)

// Inspect describes a file from its footer. The only values it reads are INT96 timestamps and, in a small file, floats.
// With [parquet.ErrNoDeltaSchema] it still returns the number of rows.
func Inspect(ctx context.Context, in parquet.Input) (parquet.Info, error) {
	return inspect(ctx, in, OpenFooter, (*File).findNaN)
}

// InspectRows is [Inspect], but reads every row. A file that passes can be merged.
func InspectRows(ctx context.Context, in parquet.Input) (parquet.Info, error) {
	return inspect(ctx, in, OpenRows, (*File).readThrough)
}

// nanFinder tells by column whether there is a NaN, or returns nil if it cannot.
type nanFinder func(*File, context.Context) ([]bool, error)

func inspect(ctx context.Context, in parquet.Input, open opener, find nanFinder) (parquet.Info, error) {
	f, err := open(ctx, in)
	if err != nil {
		return parquet.Info{}, err
	}
	defer f.Close()
	info := parquet.Info{Rows: f.Footer.NumRows(), Size: in.Size, Root: f.Root}
	hasNaN, err := find(f, ctx)
	if err != nil {
		return parquet.Info{}, cmp.Or(ctx.Err(), err)
	}
	if info.Schema, err = parquet.DeltaSchema(f.Root); err != nil {
		return info, f.Blame(err)
	}
	err = parquet.Guarded(func() (err error) {
		if info.Quirks, err = f.quirks(ctx); err != nil {
			return err
		}
		info.Stats, info.Unbounded, err = parquet.DeltaStats(f.Footer.MetaData(), f.Root, hasNaN)
		return err
	})
	if err != nil {
		return parquet.Info{}, cmp.Or(ctx.Err(), f.Blame(err))
	}
	return info, nil
}

// findNaN looks only in a small file.
func (f *File) findNaN(ctx context.Context) ([]bool, error) {
	leaves := f.Root.Leaves()
	found := make([]bool, len(leaves))
	if f.Footer.MetaData().GetCreatedBy() == parquet.CreatedBy {
		return found, nil // the bounds of a column with a NaN are infinite, and so are not used
	}
	if f.size > readAheadBytes {
		return nil, nil
	}
	return found, f.Blame(parquet.Guarded(func() (err error) {
		for i, leaf := range leaves {
			if leaf.Stored.Kind != schema.Float || leaf.Repeats > 0 {
				continue
			}
			if !f.holds(0, f.size) {
				if err := f.memory.takeForFooter(f.size); err != nil {
					return err
				}
				if err := f.load(0, f.size); err != nil {
					return err
				}
			}
			if found[i], err = f.search(ctx, leaf, (*parquet.Column).HasNaN); err != nil {
				return err
			}
		}
		return nil
	}))
}

// readThrough reads the rows as a merge would.
func (f *File) readThrough(ctx context.Context) ([]bool, error) {
	reader, err := NewReader(f, f.Root, nil, parquet.BatchBytes)
	if err != nil {
		return nil, err
	}
	b := parquet.NewBatch(f.Root.Leaves())
	found := make([]bool, len(b.Columns))
	for ctx.Err() == nil {
		err := reader.Read(b)
		if err != nil || b.Rows == 0 {
			return found, err
		}
		for i, c := range b.Columns {
			found[i] = found[i] || c.HasNaN()
		}
	}
	return nil, ctx.Err()
}

// search reads one column until some stretch of it passes the test.
func (f *File) search(ctx context.Context, leaf *parquet.Field, test func(*parquet.Column) bool) (found bool, err error) {
	groups := f.Footer.MetaData().RowGroups
	for i := 0; i < len(groups) && !found && err == nil; i++ {
		if groups[i].NumRows > 0 {
			found, err = f.searchChunk(ctx, i, leaf, test)
		}
	}
	return found, err
}

func (f *File) searchChunk(ctx context.Context, group int, leaf *parquet.Field, test func(*parquet.Column) bool) (found bool, err error) {
	f.memory.dropChunks()
	chunk := f.Footer.MetaData().RowGroups[group].Columns[leaf.Column].MetaData
	f.props.BufferSize = min(max(chunk.TotalCompressedSize, minBufferBytes), readAheadBytes)
	if f.holds(0, f.size) {
		f.props.BufferSize = minBufferBytes
	}
	f.searchedBytes += f.props.BufferSize
	if err := f.memory.take(int(f.props.BufferSize)); err != nil {
		return false, err
	}
	c := columnReader{route: route{source: leaf}, pending: parquet.NewColumn(leaf), maxBytes: searchBytes}
	if c.chunk, c.pages, err = f.openChunk(group, leaf.Column); err != nil {
		return false, err
	}
	for {
		levels, err := c.decode(searchRows)
		f.searchedBytes += int64(c.pendingBytes) + c.pages.seenBytes
		c.pendingBytes, c.pages.seenBytes = 0, 0
		switch {
		case err != nil || levels == 0 || ctx.Err() != nil:
			return false, cmp.Or(err, ctx.Err())
		case test(c.pending):
			return true, nil
		case f.searchedBytes > freeSearchBytes+maxSearchRatio*f.size:
			return false, errLongSearch
		}
		c.pending.Reset()
	}
}
