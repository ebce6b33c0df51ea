package parquet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	pq "github.com/apache/arrow-go/v18/parquet"

	"github.com/weir/weir/internal/table"
)

// ErrNoDeltaSchema is wrapped by the error of [Inspect] for a sound file that only an opaque table can take.
var ErrNoDeltaSchema = errors.New("the file has no Delta schema")

// Info describes a file.
type Info struct {
	Schema table.Schema
	Rows   int64
	// Stats is a JSON object with Delta's minValues, maxValues and nullCount, or nil if nothing is sure.
	Stats []byte
	// NeedsRewrite says that a Delta reader may misread or refuse the file until it has been through [Merge] with
	// Schema.
	NeedsRewrite bool
}

// Inspect describes a file from its footer. The only values it reads are INT96 timestamps.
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
	info.NeedsRewrite = f.root.contains((*field).needsRewrite)
	err = guarded(func() (err error) {
		if !info.NeedsRewrite {
			if info.NeedsRewrite, err = hasAwkwardInt96(ctx, f); err != nil {
				return err
			}
		}
		info.Stats, err = deltaStats(f.footer.MetaData(), f.root, nil)
		return err
	})
	if err != nil {
		return Info{}, cmp.Or(ctx.Err(), f.blame(err))
	}
	return info, nil
}

func deltaSchema(root *field) (table.Schema, error) {
	t, err := root.deltaType("")
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoDeltaSchema, err)
	}
	if faults := t.Fields.Faults("columns"); faults != nil {
		return nil, fmt.Errorf("%w: %s", ErrNoDeltaSchema, strings.Join(faults, "; "))
	}
	return t.Fields, nil
}

// hasAwkwardInt96 looks for an INT96 timestamp that readers would garble: they take it to 64-bit nanoseconds, which
// span the years 1678 to 2261, and then to microseconds. Looking lets most of Spark's files stay as they are.
func hasAwkwardInt96(ctx context.Context, f *inputFile) (bool, error) {
	f.props.BufferSize = readAheadBytes
	for _, leaf := range f.root.leaves() {
		if !leaf.leaf.isInt96() {
			continue
		}
		for i, group := range f.footer.MetaData().RowGroups {
			if group.NumRows == 0 {
				continue
			}
			chunk, err := f.openChunk(i, leaf.column)
			if err != nil {
				return false, err
			}
			c := columnReader{route: route{source: leaf}, chunk: chunk, pending: newColumn(leaf)}
			if found, err := c.findAwkwardInt96(ctx); found || err != nil {
				return found, err
			}
		}
	}
	return false, nil
}

func (c *columnReader) findAwkwardInt96(ctx context.Context) (bool, error) {
	for ctx.Err() == nil {
		c.pending.reset()
		if levels, err := c.decode(maxBatchRows); err != nil || levels == 0 {
			return false, err
		}
		for _, value := range itemsOf[pq.Int96](c.pending.values) {
			if nanos, err := int96Ticks(value, time.Nanosecond); err != nil || nanos%int64(time.Microsecond) != 0 {
				return true, nil //nolint:nilerr // Being out of range is what was looked for.
			}
		}
	}
	return false, ctx.Err()
}
