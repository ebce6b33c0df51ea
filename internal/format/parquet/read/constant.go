package read

import (
	"fmt"

	"github.com/weir/weir/internal/format/parquet"
	"github.com/weir/weir/internal/model/packed"
)

// constant is a partition's value, as a column of the table's type holds it.
type constant struct {
	one parquet.Values // nil for null
}

// repeat appends the value, unless it is null.
func (c constant) repeat(to parquet.Values, times int) {
	for i := 0; c.one != nil && i < times; i++ {
		to.AppendFrom(c.one, 1)
	}
}

// fill makes a top-level column of so many rows.
func (c constant) fill(to *parquet.Column, rows int) {
	to.Reset()
	to.Def = appendZeros(to.Def, rows)
	for i := 0; c.one != nil && i < rows; i++ {
		to.Def[i] = to.Leaf.Present
	}
	c.repeat(to.Values, rows)
}

// newConstant reads a partition value in its canonical text.
func newConstant(leaf *parquet.Field, text *string) (constant, error) {
	if text == nil {
		return constant{}, nil
	}
	value, ok := packed.Parse(leaf.Stored.Type, *text)
	if !ok {
		return constant{}, fmt.Errorf("the partition's value %q is no %v", *text, leaf)
	}
	one := parquet.NewColumn(leaf)
	one.AppendPacked(&value)
	return constant{one.Values}, nil
}
