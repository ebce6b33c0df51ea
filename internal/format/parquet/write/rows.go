package write

import (
	"context"
	"errors"
	"io"

	"github.com/weir/weir/internal/format/parquet"
	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/model/table"
)

// Rows writes packed rows as one file. It has the columns of their [packed.ColumnSet].
func Rows(out io.Writer, columns schema.Schema, codec table.Codec, parts [][]byte) (parquet.Info, error) {
	return NewRowWriter(columns, codec).Write(context.Background(), out, parts)
}

// RowWriter writes any number of one table's files, also at once. Each then costs only as much as its own columns.
type RowWriter struct {
	layout *packed.Field
	codec  table.Codec
}

// NewRowWriter makes one for valid columns.
func NewRowWriter(columns schema.Schema, codec table.Codec) RowWriter {
	return RowWriter{layout: packed.Layout(columns), codec: codec}
}

// Write is [Rows]. It waits while other files take the program's memory.
func (r RowWriter) Write(ctx context.Context, out io.Writer, parts [][]byte) (info parquet.Info, err error) {
	set := packed.NewColumnSet(r.layout)
	var memoryBytes int64
	err = parquet.Guarded(func() (err error) {
		memoryBytes, err = r.measure(set, parts)
		return err
	})
	if err != nil {
		return parquet.Info{}, err
	}
	var reserved parquet.Reservation
	defer reserved.Release()
	if err := reserved.Cover(ctx, memoryBytes); err != nil {
		return parquet.Info{}, err
	}
	info, err = r.write(out, set, parts)
	if set.Leaves < r.layout.Leaves {
		info.Stats, info.Unbounded = nil, parquet.TooWideForStats
	}
	return info, err
}

// measure fills in the set, and holds the rows against the limits. It says about how much memory writing them takes:
// buffers for each column, copies of the largest row, and the batches under way.
func (r RowWriter) measure(set *packed.ColumnSet, parts [][]byte) (memoryBytes int64, err error) {
	const columnBytes, rowCopies, batches = 24 << 10, 8, 4
	var rowBytes, allBytes int64
	for _, part := range parts {
		size, err := r.layout.Measure(part, 1)
		if err != nil {
			return 0, err
		}
		set.Add(part)
		rowBytes = max(rowBytes, size.RowBytes)
		allBytes += int64(len(part)) + packed.NullBytes*size.Values
	}
	return int64(set.Leaves)*columnBytes + rowCopies*rowBytes + batches*min(allBytes, parquet.BatchBytes), parquet.CheckWidth(set.Leaves)
}

func (r RowWriter) write(out io.Writer, set *packed.ColumnSet, parts [][]byte) (parquet.Info, error) {
	var columns schema.Schema
	for position, column := range r.layout.Fields {
		if set.Has(position) {
			columns = append(columns, column.Field)
		}
	}
	root := parquet.TableTree(columns)
	s := NewStyle(r.codec)
	s.hasty = true
	w, err := New(out, root, s)
	if err != nil {
		return parquet.Info{}, err
	}
	defer w.Wait() //nolint:errcheck // Its error matters only if Finish is reached, which returns it.
	if err := parquet.Guarded(func() error { return shredAll(w, r.newRoot(root, set), parts) }); err != nil {
		return parquet.Info{}, err
	}
	files, err := w.Finish()
	if err != nil {
		return parquet.Info{}, err
	}
	return files[0], nil
}

// newRoot places the file's columns at the positions that they have in rows.
func (r RowWriter) newRoot(file *parquet.Field, set *packed.ColumnSet) *shredded {
	root := newShredded(file)
	root.byPosition = make([]*shredded, len(r.layout.Fields))
	rest := root.parts
	for position := range root.byPosition {
		if set.Has(position) {
			root.byPosition[position], rest = rest[0], rest[1:]
		}
	}
	return root
}

func shredAll(w *Writer, root *shredded, parts [][]byte) error {
	const slotBytes = 12
	// The first batch is small, so that a dictionary which does not pay is given up early.
	batchRows := hastyTrialRows
	s := shredder{batch: w.Buffer()}
	for _, part := range parts {
		for s.rows = part; len(s.rows) > 0; {
			left := len(s.rows)
			s.value(root, 0)
			s.batch.Rows++
			s.packedBytes += left - len(s.rows)
			if s.batch.Rows < batchRows && s.packedBytes+slotBytes*s.listSlots < parquet.BatchBytes {
				continue
			}
			if err := w.Write(); err != nil {
				return err
			}
			batchRows = min(parquet.MaxBatchRows, 1+parquet.BatchBytes/(8*len(s.batch.Columns)))
			s = shredder{rows: s.rows, batch: w.Buffer()}
			s.batch.Reset()
		}
	}
	if s.batch.Rows == 0 {
		return nil
	}
	return w.Write()
}

// shredded is a field, with what shredding must remember of it.
type shredded struct {
	*parquet.Field
	parts []*shredded
	// byPosition has a struct's parts as packed rows number them.
	byPosition []*shredded
	// visits counts a struct's values, and seenAt is its parent's count when it last had a value.
	visits, seenAt int
}

func newShredded(f *parquet.Field) *shredded {
	s := &shredded{Field: f}
	for _, child := range f.Children {
		s.parts = append(s.parts, newShredded(child))
	}
	s.byPosition = s.parts
	return s
}

// shredder turns packed rows into levels and values. Strings still point into the rows.
type shredder struct {
	rows  packed.Reader
	batch *parquet.Batch
	// packedBytes and listSlots count what has gone into the batch.
	packedBytes, listSlots int
}

func (s *shredder) value(f *shredded, rep int16) {
	switch f.Stored.Kind {
	case schema.Struct:
		s.members(f, rep)
	case schema.Array, schema.Map:
		s.items(f, rep)
	default:
		s.leaf(f.Field, rep)
	}
}

func (s *shredder) members(f *shredded, rep int16) {
	f.visits++
	seen := 0
	for position := s.rows.Member(); position >= 0; position = s.rows.Member() {
		f.byPosition[position].seenAt = f.visits
		s.value(f.byPosition[position], rep)
		seen++
	}
	for i := 0; seen < len(f.parts) && i < len(f.parts); i++ {
		if f.parts[i].seenAt != f.visits {
			s.null(f.parts[i].Field, rep)
		}
	}
}

func (s *shredder) items(f *shredded, rep int16) {
	mark := s.rows.Mark()
	if mark == packed.End {
		s.absent(f.Field, f.Present, rep)
	}
	last := f.parts[len(f.parts)-1]
	for ; mark != packed.End; mark = s.rows.Mark() {
		if f.Stored.Kind == schema.Map {
			s.value(f.parts[0], rep)
		}
		if mark == packed.Present {
			s.value(last, rep)
		} else {
			s.null(last.Field, rep)
		}
		rep = last.Repeats
	}
}

func (s *shredder) null(f *parquet.Field, rep int16) {
	if f.Required {
		panic(errors.New("a field that is not nullable is missing"))
	}
	s.absent(f, f.Present-1, rep)
}

// absent gives every leaf of a field a slot without a value.
func (s *shredder) absent(f *parquet.Field, def, rep int16) {
	if !f.Stored.Nested() {
		s.addSlot(s.batch.Columns[f.Column], def, rep)
	}
	for _, child := range f.Children {
		s.absent(child, def, rep)
	}
}

func (s *shredder) addSlot(c *parquet.Column, def, rep int16) {
	c.Def = append(c.Def, def)
	if c.Leaf.Repeats > 0 {
		c.Rep = append(c.Rep, rep)
		s.listSlots++
	}
}

func (s *shredder) leaf(f *parquet.Field, rep int16) {
	c := s.batch.Columns[f.Column]
	s.addSlot(c, f.Present, rep)
	c.AppendPacked(&s.rows)
}
