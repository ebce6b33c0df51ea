// Package rowcost estimates the work of writing rows as files, and refuses rows that would cost too much.
package rowcost

import (
	"errors"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/txlog"
)

const (
	// MaxRowValues bounds the values of one request's rows, nulls included.
	MaxRowValues = 256 << 20
	// MaxRowChunks bounds the columns of all files of one request's rows.
	MaxRowChunks = 500_000
	// MaxFileColumns bounds the leaves of a file that Weir writes or merges.
	MaxFileColumns = 2500
)

// ErrOtherSchema says that rows are damaged, or have columns that this copy of the table does not know yet.
var ErrOtherSchema = errors.New("the rows do not match the schema")

// Cost is the work of writing packed rows as files, which their size does not show.
type Cost struct {
	// Values includes nulls. Chunks is the sum of the files' leaf columns.
	Values, Chunks int64

	layout *packed.Field
	files  map[rowFile]*packed.ColumnSet
	// widest is the most leaves of any file.
	widest int
}

// rowFile names the file that rows share.
type rowFile struct {
	by        string
	partition datafile.PartitionKey
}

// New starts at no rows.
func New(layout *packed.Field) *Cost {
	return &Cost{layout: layout, files: map[rowFile]*packed.ColumnSet{}}
}

// Files counts the files that the rows make.
func (c *Cost) Files() int { return len(c.files) }

// Add counts rows that were sent with the token by. It fails with ErrOtherSchema, or with fault.TooLarge once the rows
// so far are more than one request may have.
func (c *Cost) Add(by string, parts []txlog.RowPart) (err error) {
	defer func() {
		if recover() != nil {
			err = ErrOtherSchema
		}
	}()
	for _, part := range parts {
		size, err := c.layout.Measure(part.Data, part.Rows)
		if err != nil {
			return fault.Errorf(fault.TooLarge, "%v", err)
		}
		c.Values += size.Values
		c.addColumns(rowFile{by, part.Partition.Key()}, part.Data)
	}
	return c.check()
}

func (c *Cost) addColumns(file rowFile, rows []byte) {
	columns := c.files[file]
	if columns == nil {
		columns = packed.NewColumnSet(c.layout)
		c.files[file] = columns
	} else {
		c.Chunks -= int64(columns.Leaves)
	}
	columns.Add(rows)
	c.Chunks += int64(columns.Leaves)
	c.widest = max(c.widest, columns.Leaves)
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
			c.Files(), c.Chunks, MaxRowChunks)
	}
	return nil
}
