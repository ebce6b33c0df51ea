package parquet

import (
	"context"
	"fmt"
	"slices"
	"time"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"

	"github.com/weir/weir/internal/model/schema"
)

// A quirk is something in a sound file that makes one of the Delta readers misread or refuse it. A merge removes it.

// Trino reads no other codecs and encodings, or else delta-rs and Polars do not.
var (
	commonCodecs    = []compress.Compression{compress.Codecs.Uncompressed, compress.Codecs.Snappy, compress.Codecs.Gzip, compress.Codecs.Zstd}
	commonEncodings = append([]pq.Encoding{
		pq.Encodings.Plain, pq.Encodings.PlainDict, pq.Encodings.RLEDict, pq.Encodings.RLE, pq.Encodings.BitPacked,
	}, deltaEncodings...)
)

// quirks names the columns that have one. It judges INT96 columns by their values, which lets most of Spark's files
// stay as they are.
func (f *inputFile) quirks(ctx context.Context) (found []string, err error) {
	f.root.each("", func(path string, column *field) {
		quirk := column.typeQuirk()
		if quirk == "" && !column.leaf.Nested() {
			quirk = f.chunkQuirk(column)
		}
		if quirk == "" && column.leaf.isInt96() && err == nil {
			var awkward bool
			awkward, err = f.search(ctx, column, hasAwkwardInt96)
			if awkward {
				quirk = "has INT96 timestamps with nanoseconds, or outside the years 1678 to 2261"
			}
		}
		if quirk != "" {
			found = append(found, fmt.Sprintf("column %q %s", path, quirk))
		}
	})
	return found, err
}

// typeQuirk leaves aside the fields below this one.
func (f *field) typeQuirk() string {
	if f.quirk != "" || f.leaf.Nested() {
		return f.quirk
	}
	t := f.leaf
	switch {
	case t.Kind == schema.Void:
		return "has no type"
	case t.Kind == schema.Integer && t.unsigned, t.Kind == schema.Float && t.Bits == 16:
		return "is " + t.String()
	case t.Kind == schema.Decimal && t.physical == pq.Types.ByteArray:
		return "is a decimal of varying length"
	case t.Kind == schema.Timestamp && t.unit != time.Microsecond && !t.isInt96():
		return fmt.Sprintf("counts time in units of %v, not in microseconds", t.unit)
	case (t.Kind == schema.String || t.Kind == schema.Binary) && !t.same(storedAs(t.Type)):
		return fmt.Sprintf("is stored as %v (%v), not as plain %v", t.physical, t.logical, t)
	}
	return ""
}

func (f *inputFile) chunkQuirk(leaf *field) string {
	for _, group := range f.footer.MetaData().RowGroups {
		chunk := group.Columns[leaf.column].MetaData
		if !slices.Contains(commonCodecs, compress.Compression(chunk.Codec)) {
			return fmt.Sprint("is compressed with the codec ", chunk.Codec)
		}
		for _, encoding := range chunk.Encodings {
			if !slices.Contains(commonEncodings, pq.Encoding(encoding)) {
				return fmt.Sprint("has the encoding ", encoding)
			}
		}
		// Old writers found these by comparing signed bytes, and pyarrow skips rows by them.
		oldBounds := chunk.Statistics != nil && chunk.Statistics.Min != nil && chunk.Statistics.MinValue == nil
		if oldBounds && leaf.leaf.Kind == schema.Decimal && !leaf.leaf.storedAsInteger() {
			return "has bounds in the wrong order for decimals"
		}
	}
	return ""
}

// hasAwkwardInt96 looks for a timestamp that readers would garble. They take it to 64-bit nanoseconds, which span
// the years 1678 to 2261, and then to microseconds.
func hasAwkwardInt96(c *column) bool {
	return slices.ContainsFunc(itemsOf[pq.Int96](c.values), func(value pq.Int96) bool {
		nanos, err := int96Ticks(value, time.Nanosecond)
		return err != nil || nanos%int64(time.Microsecond) != 0
	})
}
