package parquet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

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

// createdBy names Weir in the footers that it writes.
const createdBy = "weir version 1.0.0"

type opener func(context.Context, Input) (*inputFile, error)

// ErrNoDeltaSchema is wrapped by the error of [Inspect] for a sound file that only an opaque table can take.
var ErrNoDeltaSchema = errors.New("the file has no Delta schema")

// Info describes a file.
type Info struct {
	// Schema gives each column the narrowest Delta type that holds it, or Void.
	Schema     schema.Schema
	Rows, Size int64
	// Stats is a JSON object with Delta's minValues, maxValues and nullCount, or nil if nothing is sure.
	// It has bounds for every column that has values and is not boolean, binary, array or map; or for none.
	Stats []byte
	// Unbounded says why Stats has no bounds, if so.
	Unbounded string
	// Quirks name the columns that a Delta reader may misread or refuse until the file has been through [Merge].
	Quirks []string

	root *field
}

// Inspect describes a file from its footer. The only values it reads are INT96 timestamps and, in a small file, floats.
// With [ErrNoDeltaSchema] it still returns the number of rows.
func Inspect(ctx context.Context, in Input) (Info, error) {
	return inspect(ctx, in, openFooter, (*inputFile).findNaN)
}

// InspectRows is [Inspect], but reads every row. A file that passes can be merged.
func InspectRows(ctx context.Context, in Input) (Info, error) {
	return inspect(ctx, in, openRows, (*inputFile).readThrough)
}

// nanFinder tells by column whether there is a NaN, or returns nil if it cannot.
type nanFinder func(*inputFile, context.Context) ([]bool, error)

func inspect(ctx context.Context, in Input, open opener, find nanFinder) (Info, error) {
	f, err := open(ctx, in)
	if err != nil {
		return Info{}, err
	}
	defer f.close()
	info := Info{Rows: f.footer.NumRows(), Size: in.Size, root: f.root}
	hasNaN, err := find(f, ctx)
	if err != nil {
		return Info{}, cmp.Or(ctx.Err(), err)
	}
	if info.Schema, err = deltaSchema(f.root); err != nil {
		return info, f.blame(err)
	}
	err = guarded(func() (err error) {
		if info.Quirks, err = f.quirks(ctx); err != nil {
			return err
		}
		info.Stats, info.Unbounded, err = deltaStats(f.footer.MetaData(), f.root, hasNaN)
		return err
	})
	if err != nil {
		return Info{}, cmp.Or(ctx.Err(), f.blame(err))
	}
	return info, nil
}

func deltaSchema(root *field) (schema.Schema, error) {
	t, err := root.deltaType("")
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoDeltaSchema, err)
	}
	faults := t.Fields.Faults("columns", schema.Void)
	if faults != nil {
		return nil, fmt.Errorf("%w: %s", ErrNoDeltaSchema, strings.Join(faults, "; "))
	}
	return t.Fields, nil
}

// findNaN looks only in a small file.
func (f *inputFile) findNaN(ctx context.Context) ([]bool, error) {
	leaves := f.root.leaves()
	found := make([]bool, len(leaves))
	if f.footer.MetaData().GetCreatedBy() == createdBy {
		return found, nil // the bounds of a column with a NaN are infinite, and so are not used
	}
	if f.size > readAheadBytes {
		return nil, nil
	}
	return found, f.blame(guarded(func() (err error) {
		for i, leaf := range leaves {
			if leaf.leaf.Kind != schema.Float || leaf.repeats > 0 {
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
			if found[i], err = f.search(ctx, leaf, (*column).hasNaN); err != nil {
				return err
			}
		}
		return nil
	}))
}

// readThrough reads the rows as a merge would.
func (f *inputFile) readThrough(ctx context.Context) ([]bool, error) {
	reader, err := newRowReader(f, f.root, nil, batchBytes)
	if err != nil {
		return nil, err
	}
	b := newBatch(f.root.leaves())
	found := make([]bool, len(b.columns))
	for ctx.Err() == nil {
		err := reader.read(b)
		if err != nil || b.rows == 0 {
			return found, err
		}
		for i, c := range b.columns {
			found[i] = found[i] || c.hasNaN()
		}
	}
	return nil, ctx.Err()
}

// search reads one column until some stretch of it passes the test.
func (f *inputFile) search(ctx context.Context, leaf *field, test func(*column) bool) (found bool, err error) {
	groups := f.footer.MetaData().RowGroups
	for i := 0; i < len(groups) && !found && err == nil; i++ {
		if groups[i].NumRows > 0 {
			found, err = f.searchChunk(ctx, i, leaf, test)
		}
	}
	return found, err
}

func (f *inputFile) searchChunk(ctx context.Context, group int, leaf *field, test func(*column) bool) (found bool, err error) {
	f.memory.dropChunks()
	chunk := f.footer.MetaData().RowGroups[group].Columns[leaf.column].MetaData
	f.props.BufferSize = min(max(chunk.TotalCompressedSize, minBufferBytes), readAheadBytes)
	if f.holds(0, f.size) {
		f.props.BufferSize = minBufferBytes
	}
	f.searchedBytes += f.props.BufferSize
	if err := f.memory.take(int(f.props.BufferSize)); err != nil {
		return false, err
	}
	c := columnReader{route: route{source: leaf}, pending: newColumn(leaf), maxBytes: searchBytes}
	if c.chunk, c.pages, err = f.openChunk(group, leaf.column); err != nil {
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
		c.pending.reset()
	}
}
