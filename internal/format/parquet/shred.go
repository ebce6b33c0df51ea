package parquet

import (
	"errors"
	"io"

	pq "github.com/apache/arrow-go/v18/parquet"

	"github.com/weir/weir/internal/core/packed"
	"github.com/weir/weir/internal/core/schema"
	"github.com/weir/weir/internal/core/table"
)

// WriteRows writes packed rows as one file with all of a table's columns.
func WriteRows(out io.Writer, columns schema.Schema, codec table.Codec, parts [][]byte) (Info, error) {
	m := newMerger(MergeOptions{Schema: columns, Codec: codec})
	m.root = tableTree(columns)
	s := m.style()
	s.hasty = true
	w, err := newWriter(out, m.root, s)
	if err != nil {
		return Info{}, err
	}
	defer w.wait() //nolint:errcheck // Its error matters only if finish is reached, which returns it.
	if err := guarded(func() error { return shredAll(w, parts) }); err != nil {
		return Info{}, err
	}
	files, err := m.finish(w)
	if err != nil {
		return Info{}, err
	}
	return files[0], nil
}

func shredAll(w *writer, parts [][]byte) error {
	root := newShredded(w.root)
	// The first batch is small, so that a dictionary which does not pay is given up early.
	batchRows := hastyTrialRows
	s := shredder{batch: w.buffer()}
	for _, part := range parts {
		for s.rows = part; len(s.rows) > 0; {
			s.value(root, 0)
			s.batch.rows++
			if s.batch.rows < batchRows {
				continue
			}
			if err := w.write(); err != nil {
				return err
			}
			batchRows = min(maxBatchRows, 1+batchBytes/(8*len(s.batch.columns)))
			s.batch = w.buffer()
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
	// visits counts a struct's values, and seenAt is its parent's count when it last had a value.
	visits, seenAt int
}

func newShredded(f *field) *shredded {
	s := &shredded{field: f}
	for _, child := range f.children {
		s.parts = append(s.parts, newShredded(child))
	}
	return s
}

// shredder turns packed rows into levels and values. Strings still point into the rows.
type shredder struct {
	rows  packed.Reader
	batch *batch
}

func (s *shredder) value(f *shredded, rep int16) {
	switch f.shape {
	case shapeLeaf:
		s.leaf(f.field, rep)
	case shapeStruct:
		s.members(f, rep)
	default:
		s.items(f, rep)
	}
}

func (s *shredder) members(f *shredded, rep int16) {
	f.visits++
	seen := 0
	for position := s.rows.Member(); position >= 0; position = s.rows.Member() {
		f.parts[position].seenAt = f.visits
		s.value(f.parts[position], rep)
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
		if f.shape == shapeMap {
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
	if f.shape == shapeLeaf {
		s.batch.columns[f.column].addSlot(def, rep)
	}
	for _, child := range f.children {
		s.absent(child, def, rep)
	}
}

func (c *column) addSlot(def, rep int16) {
	c.def = append(c.def, def)
	if c.leaf.repeats > 0 {
		c.rep = append(c.rep, rep)
	}
}

func (s *shredder) leaf(f *field, rep int16) {
	c := s.batch.columns[f.column]
	c.addSlot(f.present, rep)
	switch v := c.values.(type) {
	case *vector[pq.ByteArray]:
		v.items = append(v.items, s.rows.Bytes())
	case *vector[int64]:
		v.items = append(v.items, s.rows.Integer())
	case *vector[float64]:
		v.items = append(v.items, s.rows.Double())
	case *vector[int32]:
		v.items = append(v.items, int32(s.rows.Integer()))
	case *vector[bool]:
		v.items = append(v.items, s.rows.Integer() != 0)
	case *vector[float32]:
		v.items = append(v.items, s.rows.Float())
	case *vector[pq.FixedLenByteArray]:
		digits := s.rows.Bytes()
		v.items = append(v.items, digits[len(digits)-f.leaf.length:])
	}
}
