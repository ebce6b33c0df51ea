package parquet

import (
	"fmt"

	"github.com/weir/weir/internal/model/packed"
)

// constant is a partition's value, as a column of the table's type holds it.
type constant struct {
	one values // nil for null
}

// repeat appends the value, unless it is null.
func (c constant) repeat(to values, times int) {
	for i := 0; c.one != nil && i < times; i++ {
		to.appendFrom(c.one, 1)
	}
}

// fill makes a top-level column of so many rows.
func (c constant) fill(to *column, rows int) {
	to.reset()
	to.def = appendZeros(to.def, rows)
	for i := 0; c.one != nil && i < rows; i++ {
		to.def[i] = to.leaf.present
	}
	c.repeat(to.values, rows)
}

// newConstant reads a partition value in its canonical text.
func newConstant(leaf *field, text *string) (constant, error) {
	if text == nil {
		return constant{}, nil
	}
	value, ok := packed.Parse(leaf.leaf.Type, *text)
	if !ok {
		return constant{}, fmt.Errorf("the partition's value %q is no %v", *text, leaf)
	}
	one := newColumn(leaf)
	one.appendPacked(&value)
	return constant{one.values}, nil
}
