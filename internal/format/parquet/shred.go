package parquet

import (
	"context"
	"errors"
	"io"

	pq "github.com/apache/arrow-go/v18/parquet"

	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/model/table"
)

// WriteRows writes packed rows as one file. It has the columns of their [packed.ColumnSet].
func WriteRows(out io.Writer, columns schema.Schema, codec table.Codec, parts [][]byte) (Info, error) {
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

// Write is [WriteRows]. It waits while other files take the program's memory.
func (r RowWriter) Write(ctx context.Context, out io.Writer, parts [][]byte) (info Info, err error) {
	set := packed.NewColumnSet(r.layout)
	var memoryBytes int64
	err = guarded(func() (err error) {
		memoryBytes, err = r.measure(set, parts)
		return err
	})
	if err != nil {
		return Info{}, err
	}
	var reserved reservation
	defer reserved.release()
	if err := reserved.cover(ctx, memoryBytes); err != nil {
		return Info{}, err
	}
	info, err = r.write(out, set, parts)
	if set.Leaves < r.layout.Leaves {
		info.Stats, info.Unbounded = nil, tooWideForStats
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
	return int64(set.Leaves)*columnBytes + rowCopies*rowBytes + batches*min(allBytes, batchBytes), checkWidth(set.Leaves)
}

func (r RowWriter) write(out io.Writer, set *packed.ColumnSet, parts [][]byte) (Info, error) {
	var columns schema.Schema
	for position, column := range r.layout.Fields {
		if set.Has(position) {
			columns = append(columns, column.Field)
		}
	}
	root := tableTree(columns)
	s := newStyle(r.codec)
	s.hasty = true
	w, err := newWriter(out, root, s)
	if err != nil {
		return Info{}, err
	}
	defer w.wait() //nolint:errcheck // Its error matters only if finish is reached, which returns it.
	if err := guarded(func() error { return shredAll(w, r.newRoot(root, set), parts) }); err != nil {
		return Info{}, err
	}
	files, err := w.finish()
	if err != nil {
		return Info{}, err
	}
	return files[0], nil
}

// newRoot places the file's columns at the positions that they have in rows.
func (r RowWriter) newRoot(file *field, set *packed.ColumnSet) *shredded {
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

func shredAll(w *writer, root *shredded, parts [][]byte) error {
	const slotBytes = 12
	// The first batch is small, so that a dictionary which does not pay is given up early.
	batchRows := hastyTrialRows
	s := shredder{batch: w.buffer()}
	for _, part := range parts {
		for s.rows = part; len(s.rows) > 0; {
			left := len(s.rows)
			s.value(root, 0)
			s.batch.rows++
			s.packedBytes += left - len(s.rows)
			if s.batch.rows < batchRows && s.packedBytes+slotBytes*s.listSlots < batchBytes {
				continue
			}
			if err := w.write(); err != nil {
				return err
			}
			batchRows = min(maxBatchRows, 1+batchBytes/(8*len(s.batch.columns)))
			s = shredder{rows: s.rows, batch: w.buffer()}
			s.batch.reset()
		}
	}
	if s.batch.rows == 0 {
		return nil
	}
	return w.write()
}

func (b *batch) reset() {
	b.rows = 0
	for _, c := range b.columns {
		c.reset()
	}
}

// shredded is a field, with what shredding must remember of it.
type shredded struct {
	*field
	parts []*shredded
	// byPosition has a struct's parts as packed rows number them.
	byPosition []*shredded
	// visits counts a struct's values, and seenAt is its parent's count when it last had a value.
	visits, seenAt int
}

func newShredded(f *field) *shredded {
	s := &shredded{field: f}
	for _, child := range f.children {
		s.parts = append(s.parts, newShredded(child))
	}
	s.byPosition = s.parts
	return s
}

// shredder turns packed rows into levels and values. Strings still point into the rows.
type shredder struct {
	rows  packed.Reader
	batch *batch
	// packedBytes and listSlots count what has gone into the batch.
	packedBytes, listSlots int
}

func (s *shredder) value(f *shredded, rep int16) {
	switch f.leaf.Kind {
	case schema.Struct:
		s.members(f, rep)
	case schema.Array, schema.Map:
		s.items(f, rep)
	default:
		s.leaf(f.field, rep)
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
			s.null(f.parts[i].field, rep)
		}
	}
}

func (s *shredder) items(f *shredded, rep int16) {
	mark := s.rows.Mark()
	if mark == packed.End {
		s.absent(f.field, f.present, rep)
	}
	last := f.parts[len(f.parts)-1]
	for ; mark != packed.End; mark = s.rows.Mark() {
		if f.leaf.Kind == schema.Map {
			s.value(f.parts[0], rep)
		}
		if mark == packed.Present {
			s.value(last, rep)
		} else {
			s.null(last.field, rep)
		}
		rep = last.repeats
	}
}

func (s *shredder) null(f *field, rep int16) {
	if f.required {
		panic(errors.New("a field that is not nullable is missing"))
	}
	s.absent(f, f.present-1, rep)
}

// absent gives every leaf of a field a slot without a value.
func (s *shredder) absent(f *field, def, rep int16) {
	if !f.leaf.Nested() {
		s.addSlot(s.batch.columns[f.column], def, rep)
	}
	for _, child := range f.children {
		s.absent(child, def, rep)
	}
}

func (s *shredder) addSlot(c *column, def, rep int16) {
	c.def = append(c.def, def)
	if c.leaf.repeats > 0 {
		c.rep = append(c.rep, rep)
		s.listSlots++
	}
}

func (s *shredder) leaf(f *field, rep int16) {
	c := s.batch.columns[f.column]
	s.addSlot(c, f.present, rep)
	c.appendPacked(&s.rows)
}

// appendPacked takes a value of the column's type off the front of rows. A string still points into them.
func (c *column) appendPacked(rows *packed.Reader) {
	switch v := c.values.(type) {
	case *vector[pq.ByteArray]:
		v.items = append(v.items, rows.Bytes())
	case *vector[int64]:
		v.items = append(v.items, rows.Integer())
	case *vector[float64]:
		v.items = append(v.items, rows.Double())
	case *vector[int32]:
		v.items = append(v.items, int32(rows.Integer()))
	case *vector[bool]:
		v.items = append(v.items, rows.Integer() != 0)
	case *vector[float32]:
		v.items = append(v.items, rows.Float())
	case *vector[pq.FixedLenByteArray]:
		digits := rows.Bytes()
		v.items = append(v.items, digits[len(digits)-c.leaf.leaf.length:])
	}
}
