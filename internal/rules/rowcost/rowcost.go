// Package rowcost estimates the work of writing rows as files, and refuses rows that would cost too much.
package rowcost

import (
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/packed"
)

const (
	// MaxRowValues bounds the values of one request's rows, nulls included.
	MaxRowValues = 256 << 20
	// MaxRowChunks bounds the columns of all files of one request's rows.
	MaxRowChunks = 500_000
	// MaxFileColumns bounds the leaves of a file that Weir writes or merges.
	MaxFileColumns = 2500
)

// Cost is the work of writing one request's packed rows as files, which their size does not show.
type Cost struct {
	// Values includes nulls. Chunks is the sum of the files' leaf columns.
	Values, Files, Chunks int64
	layout                *packed.Field
	// widest is the most leaves of any file.
	widest int
}

// New starts at no rows.
func New(layout *packed.Field) *Cost { return &Cost{layout: layout} }

// Add counts a file of so many rows. It fails with fault.TooLarge once the files so far are more than one request may have.
func (c *Cost) Add(rows int64, parts [][]byte) error {
	columns := packed.NewColumnSet(c.layout)
	for _, part := range parts {
		size, err := c.layout.Measure(part, rows)
		if err != nil {
			return fault.Errorf(fault.TooLarge, "%v", err)
		}
		c.Values += size.Values
		columns.Add(part)
		rows = 0 // where Measure goes by the count, the first part has stood for all
	}
	c.Files++
	c.Chunks += int64(columns.Leaves)
	c.widest = max(c.widest, columns.Leaves)
	return c.check()
}

func (c *Cost) check() error {
	switch {
	case c.widest > MaxFileColumns:
		return fault.Errorf(fault.TooLarge, "the rows of one partition use %d columns, counting the fields of nested ones, and the limit is %d",
			c.widest, MaxFileColumns)
	case c.Values > MaxRowValues:
		return fault.Errorf(fault.TooLarge, "the rows have more than %d values with the nulls: send fewer in a request", MaxRowValues)
	case c.Chunks > MaxRowChunks:
		return fault.Errorf(fault.TooLarge, "the rows make %d files with %d columns in all, and the limit is %d: send fewer partitions in a request",
			c.Files, c.Chunks, MaxRowChunks)
	}
	return nil
}
