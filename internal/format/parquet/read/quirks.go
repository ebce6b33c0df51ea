package read

import (
	"context"
	"fmt"
	"slices"
	"time"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"

	"github.com/weir/weir/internal/format/parquet"
	"github.com/weir/weir/internal/model/schema"
)

// A quirk is something in a sound file that makes one of the Delta readers misread or refuse it. A merge removes it.

// Trino reads no other codecs and encodings, or else delta-rs and Polars do not.
var (
	commonCodecs    = []compress.Compression{compress.Codecs.Uncompressed, compress.Codecs.Snappy, compress.Codecs.Gzip, compress.Codecs.Zstd}
	commonEncodings = append([]pq.Encoding{
		pq.Encodings.Plain, pq.Encodings.PlainDict, pq.Encodings.RLEDict, pq.Encodings.RLE, pq.Encodings.BitPacked,
	}, parquet.DeltaEncodings...)
)

// quirks names the columns that have one. It judges INT96 columns by their values, which lets most of Spark's files
// stay as they are.
func (f *File) quirks(ctx context.Context) (found []string, err error) {
	f.Root.Each("", func(path string, column *parquet.Field) {
		quirk := typeQuirk(column)
		if quirk == "" && !column.Stored.Nested() {
			quirk = f.chunkQuirk(column)
		}
		if quirk == "" && column.Stored.IsInt96() && err == nil {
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
func typeQuirk(f *parquet.Field) string {
	if f.Quirk != "" || f.Stored.Nested() {
		return f.Quirk
	}
	t := f.Stored
	switch {
	case t.Kind == schema.Void:
		return "has no type"
	case t.Kind == schema.Integer && t.Unsigned, t.Kind == schema.Float && t.Bits == 16:
		return "is " + t.String()
	case t.Kind == schema.Decimal && t.Physical == pq.Types.ByteArray:
		return "is a decimal of varying length"
	case t.Kind == schema.Timestamp && t.Unit != time.Microsecond && !t.IsInt96():
		return fmt.Sprintf("counts time in units of %v, not in microseconds", t.Unit)
	case (t.Kind == schema.String || t.Kind == schema.Binary) && !t.Same(parquet.StoredAs(t.Type)):
		return fmt.Sprintf("is stored as %v (%v), not as plain %v", t.Physical, t.Logical, t)
	}
	return ""
}

func (f *File) chunkQuirk(leaf *parquet.Field) string {
	for _, group := range f.Footer.MetaData().RowGroups {
		chunk := group.Columns[leaf.Column].MetaData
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
		if oldBounds && leaf.Stored.Kind == schema.Decimal && !leaf.Stored.StoredAsInteger() {
			return "has bounds in the wrong order for decimals"
		}
	}
	return ""
}

// hasAwkwardInt96 looks for a timestamp that readers would garble. They take it to 64-bit nanoseconds, which span
// the years 1678 to 2261, and then to microseconds.
func hasAwkwardInt96(c *parquet.Column) bool {
	return slices.ContainsFunc(parquet.ItemsOf[pq.Int96](c.Values), func(value pq.Int96) bool {
		nanos, err := parquet.Int96Ticks(value, time.Nanosecond)
		return err != nil || nanos%int64(time.Microsecond) != 0
	})
}
