package parquet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	pq "github.com/apache/arrow-go/v18/parquet"

	"github.com/weir/weir/internal/core/schema"
)

const searchRows = 4096

// ErrNoDeltaSchema is wrapped by the error of [Inspect] for a sound file that only an opaque table can take.
var ErrNoDeltaSchema = errors.New("the file has no Delta schema")

// Info describes a file.
type Info struct {
	Schema schema.Schema
	Rows   int64
	// Stats is a JSON object with Delta's minValues, maxValues and nullCount, or nil if nothing is sure.
	// It has bounds for every column that has values and is not boolean, binary, array or map; or for none.
	Stats []byte
	// NeedsRewrite says that a Delta reader may misread or refuse the file until it has been through [Merge] with
	// Schema.
	NeedsRewrite bool
}

// Inspect describes a file from its footer. The only values it reads are INT96 timestamps and, in a small file, floats.
// With [ErrNoDeltaSchema] it still returns the number of rows.
func Inspect(ctx context.Context, in Input) (Info, error) {
	f, err := openFooter(ctx, in)
	if err != nil {
		return Info{}, err
	}
	defer f.close()
	info := Info{Rows: f.footer.NumRows()}
	if info.Schema, err = deltaSchema(f.root); err != nil {
		return info, f.blame(err)
	}
	err = guarded(func() error {
		if info.NeedsRewrite, err = f.needsRewrite(ctx); err != nil {
			return err
		}
		hasNaN, err := f.findNaN(ctx)
		if err == nil {
			info.Stats, err = deltaStats(f.footer.MetaData(), f.root, hasNaN)
		}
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
	faults := t.Fields.Faults("columns")
	if faults != nil {
		return nil, fmt.Errorf("%w: %s", ErrNoDeltaSchema, strings.Join(faults, "; "))
	}
	return t.Fields, nil
}

// needsRewrite judges INT96 columns by their values, which lets most of Spark's files stay as they are.
func (f *inputFile) needsRewrite(ctx context.Context) (bool, error) {
	if f.root.contains((*field).needsRewrite) {
		return true, nil
	}
	for _, leaf := range f.root.leaves() {
		if f.hasMisorderedDecimals(leaf) {
			return true, nil
		}
		if leaf.leaf.isInt96() {
			found, err := f.search(ctx, leaf, hasAwkwardInt96)
			if found || err != nil {
				return found, err
			}
		}
	}
	return false, nil
}

// hasMisorderedDecimals looks for bounds that old writers found by comparing signed bytes. pyarrow skips rows by them.
func (f *inputFile) hasMisorderedDecimals(leaf *field) bool {
	if leaf.leaf.kind != kindDecimal || leaf.leaf.storedAsInteger() {
		return false
	}
	for _, group := range f.footer.MetaData().RowGroups {
		stats := group.Columns[leaf.column].MetaData.Statistics
		if stats != nil && stats.Min != nil && stats.MinValue == nil {
			return true
		}
	}
	return false
}

// hasAwkwardInt96 looks for a timestamp that readers would garble. They take it to 64-bit nanoseconds, which span
// the years 1678 to 2261, and then to microseconds.
func hasAwkwardInt96(v values) bool {
	return slices.ContainsFunc(itemsOf[pq.Int96](v), func(value pq.Int96) bool {
		nanos, err := int96Ticks(value, time.Nanosecond)
		return err != nil || nanos%int64(time.Microsecond) != 0
	})
}

// findNaN tells by column whether there is a NaN, or returns nil if the file is too large to look.
func (f *inputFile) findNaN(ctx context.Context) (found []bool, err error) {
	if f.size > readAheadBytes {
		return nil, nil
	}
	leaves := f.root.leaves()
	found = make([]bool, len(leaves))
	for i, leaf := range leaves {
		if leaf.leaf.kind != kindFloat || leaf.repeats > 0 {
			continue
		}
		if !f.holds(0, f.size) {
			if err := f.load(0, f.size); err != nil {
				return nil, err
			}
		}
		if found[i], err = f.search(ctx, leaf, hasNaN); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// search reads one column until some of its values pass the test.
func (f *inputFile) search(ctx context.Context, leaf *field, test func(values) bool) (found bool, err error) {
	f.props.BufferSize = readAheadBytes
	c := columnReader{route: route{source: leaf}, pending: newColumn(leaf), maxBytes: batchBytes}
	for i, group := range f.footer.MetaData().RowGroups {
		if group.NumRows == 0 {
			continue
		}
		if c.chunk, c.pages, err = f.openChunk(i, leaf.column); err != nil {
			return false, err
		}
		for levels := 1; levels > 0; c.pending.reset() {
			levels, err = c.decode(searchRows)
			if err != nil || ctx.Err() != nil {
				return false, cmp.Or(err, ctx.Err())
			}
			if test(c.pending.values) {
				return true, nil
			}
		}
	}
	return false, nil
}
