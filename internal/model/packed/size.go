package packed

import (
	"fmt"

	"github.com/weir/weir/internal/model/schema"
)

// Parquet keeps a null for every leaf below a null or missing field, so a packed row can be far smaller than it is once
// it lies in columns. These are the sizes of values there. A string, a binary value or a wide decimal also takes its length.
const (
	NullBytes   = 4
	numberBytes = NullBytes + 8
	stringBytes = NullBytes + 24

	// MaxRowBytes bounds one row, since writing and merging each hold several copies of it.
	MaxRowBytes = 16 << 20
	// MaxRowValues is as many as a row of nothing but nulls may have.
	MaxRowValues = MaxRowBytes / NullBytes
	// MaxMapEntries is as many as fit in a row if the keys are numbers and the values null.
	MaxMapEntries = MaxRowBytes / (numberBytes + NullBytes)
)

// ErrRowTooLarge refuses a row of more than MaxRowBytes.
var ErrRowTooLarge = fmt.Errorf("a row is over the limit of %d MiB, in which a null counts %d bytes, a number %d, and a string %d and its length",
	MaxRowBytes>>20, NullBytes, numberBytes, stringBytes)

// Size describes rows as they lie in columns.
type Size struct {
	// Values includes nulls. No row takes more than RowBytes.
	Values, RowBytes int64
}

// Measure gives the size of so many rows of a layout. It fails with ErrRowTooLarge.
func (f *Field) Measure(rows Reader, count int64) (all Size, err error) {
	atMost := int64(len(rows) + stringBytes*f.Leaves)
	if !f.repeats && atMost <= MaxRowBytes {
		return Size{Values: count * int64(f.Leaves), RowBytes: atMost}, nil
	}
	for len(rows) > 0 {
		var row rowSize
		row.add(&rows, f)
		all.Values += row.values
		all.RowBytes = max(all.RowBytes, NullBytes*row.values+row.extraBytes)
		if all.RowBytes > MaxRowBytes {
			return Size{}, ErrRowTooLarge
		}
	}
	return all, nil
}

// rowSize counts values, and the bytes that they take beyond those of as many nulls.
type rowSize struct{ values, extraBytes int64 }

func (s *rowSize) add(r *Reader, f *Field) {
	switch {
	case f.Type.Kind == schema.Struct:
		s.values += int64(f.Leaves)
		for position := r.Member(); position >= 0; position = r.Member() {
			s.values -= int64(f.Fields[position].Leaves)
			s.add(r, f.Fields[position])
		}
	case f.Type.Nested():
		s.addItems(r, f)
	case !f.varint && f.Type.Kind != schema.Float:
		s.values++
		s.extraBytes += int64(stringBytes - NullBytes + len(r.Bytes()))
	default:
		r.skip(f)
		s.values++
		s.extraBytes += numberBytes - NullBytes
	}
}

func (s *rowSize) addItems(r *Reader, f *Field) {
	mark := r.Mark()
	if mark == End {
		s.values += int64(f.Leaves)
	}
	last := f.Fields[len(f.Fields)-1]
	for ; mark != End; mark = r.Mark() {
		if f.Type.Kind == schema.Map {
			s.add(r, f.Fields[0])
		}
		if mark == Present {
			s.add(r, last)
		} else {
			s.values += int64(last.Leaves)
		}
	}
}
