package read

import (
	"bytes"
	"context"

	pq "github.com/apache/arrow-go/v18/parquet"

	"github.com/weir/weir/internal/format/parquet"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/schema"
)

// Rows gives emit each row of a file, packed for a table's columns. A row is valid only during the call. constants
// has values for columns that the file may lack.
func Rows(ctx context.Context, in parquet.Input, columns schema.Schema, constants datafile.Partition, emit func(row []byte) error) error {
	f, err := OpenRows(ctx, in)
	if err != nil {
		return err
	}
	defer f.Close()
	return f.eachRow(ctx, columns, nil, constants, emit)
}

// OwnRows is Rows for a file that Weir has written. It reads only the file's columns, of which a table may have far more.
func OwnRows(ctx context.Context, in parquet.Input, columns schema.Schema, emit func(row []byte) error) error {
	in.Columns, in.HasDropped = columns, true
	f, err := OpenRows(ctx, in)
	if err != nil {
		return err
	}
	defer f.Close()
	stored := map[string]bool{}
	for _, child := range f.Root.Children {
		stored[child.Name] = true
	}
	var present schema.Schema
	var positions []int
	for position, column := range columns {
		// Even a file whose columns have all been dropped has rows.
		if stored[column.Name] || position == 0 {
			present, positions = append(present, column), append(positions, position)
		}
	}
	return f.eachRow(ctx, present, positions, nil, emit)
}

// eachRow packs the columns at some positions, or with nil at their own.
func (f *File) eachRow(ctx context.Context, columns schema.Schema, positions []int, constants datafile.Partition, emit func(row []byte) error) error {
	root := parquet.TableTree(columns)
	reader, err := NewReader(f, root, constants, parquet.BatchBytes)
	if err != nil {
		return err
	}
	a := assembler{batch: parquet.NewBatch(root.Leaves()), root: root, positions: positions}
	for ctx.Err() == nil {
		err := reader.Read(a.batch)
		if err != nil || a.batch.Rows == 0 {
			return err
		}
		a.slots = make([]int, len(a.batch.Columns))
		a.values = make([]int, len(a.batch.Columns))
		for range a.batch.Rows {
			a.row = a.row[:0]
			a.value(root)
			if err := emit(a.row); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

// assembler is the inverse of shredder.
type assembler struct {
	batch *parquet.Batch
	// positions, if set, numbers the children of root.
	root      *parquet.Field
	positions []int
	// slots and values count what has been taken from each column.
	slots, values []int
	row           []byte
}

// def is the level of a field's next slot.
func (a *assembler) def(f *parquet.Field) int16 {
	return a.batch.Columns[f.Column].Def[a.slots[f.Column]]
}

// repeats reports whether the next slot of a list's or map's child belongs to the same list or map.
func (a *assembler) repeats(child *parquet.Field) bool {
	rep, next := a.batch.Columns[child.Column].Rep, a.slots[child.Column]
	return next < len(rep) && rep[next] >= child.Repeats
}

// skip passes the slots that stand for a null or empty field.
func (a *assembler) skip(f *parquet.Field) {
	if !f.Stored.Nested() {
		a.slots[f.Column]++
	}
	for _, child := range f.Children {
		a.skip(child)
	}
}

func (a *assembler) value(f *parquet.Field) {
	switch {
	case !f.Stored.Nested():
		a.leaf(f)
		return
	case f.Stored.Kind == schema.Struct:
		a.members(f)
	case a.def(f) == f.Present:
		a.skip(f)
	default:
		a.items(f)
	}
	a.row = append(a.row, packed.End)
}

func (a *assembler) members(f *parquet.Field) {
	for position, child := range f.Children {
		if a.def(child) < child.Present {
			a.skip(child)
			continue
		}
		if f == a.root && a.positions != nil {
			position = a.positions[position]
		}
		a.row = packed.AppendMember(a.row, position)
		a.value(child)
	}
}

func (a *assembler) items(f *parquet.Field) {
	last := f.Children[len(f.Children)-1]
	for more := true; more; more = a.repeats(last) {
		mark := packed.Present
		if a.def(last) < last.Present {
			mark = packed.Null
		}
		a.row = append(a.row, mark)
		if f.Stored.Kind == schema.Map {
			a.value(f.Children[0])
		}
		if mark == packed.Null {
			a.skip(last)
		} else {
			a.value(last)
		}
	}
}

func (a *assembler) leaf(f *parquet.Field) {
	const wideBytes = 16
	i := a.values[f.Column]
	a.values[f.Column]++
	a.slots[f.Column]++
	switch v := a.batch.Columns[f.Column].Values.(type) {
	case *parquet.Vector[pq.ByteArray]:
		a.row = packed.AppendBytes(a.row, v.Items[i])
	case *parquet.Vector[int64]:
		a.row = packed.AppendInteger(a.row, v.Items[i])
	case *parquet.Vector[float64]:
		a.row = packed.AppendDouble(a.row, v.Items[i])
	case *parquet.Vector[int32]:
		a.row = packed.AppendInteger(a.row, int64(v.Items[i]))
	case *parquet.Vector[bool]:
		a.row = packed.AppendBoolean(a.row, v.Items[i])
	case *parquet.Vector[float32]:
		a.row = packed.AppendFloat(a.row, v.Items[i])
	case *parquet.Vector[pq.FixedLenByteArray]:
		if f.Stored.Kind == schema.Binary {
			a.row = packed.AppendBytes(a.row, v.Items[i])
			return
		}
		sign := bytes.Repeat([]byte{parquet.SignByte(v.Items[i])}, wideBytes-len(v.Items[i]))
		a.row = packed.AppendBytes(a.row, append(sign, v.Items[i]...))
	}
}
