package parquet

import (
	"bytes"
	"context"

	pq "github.com/apache/arrow-go/v18/parquet"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/schema"
)

// ReadRows gives emit each row of a file, packed for a table's columns. A row is valid only during the call. constants
// has values for columns that the file may lack.
func ReadRows(ctx context.Context, in Input, columns schema.Schema, constants datafile.Partition, emit func(row []byte) error) error {
	f, err := openRows(ctx, in)
	if err != nil {
		return err
	}
	defer f.close()
	root := tableTree(columns)
	reader, err := newRowReader(f, root, constants, batchBytes)
	if err != nil {
		return err
	}
	a := assembler{batch: newBatch(root.leaves())}
	for ctx.Err() == nil {
		err := reader.read(a.batch)
		if err != nil || a.batch.rows == 0 {
			return err
		}
		a.slots = make([]int, len(a.batch.columns))
		a.values = make([]int, len(a.batch.columns))
		for range a.batch.rows {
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
	batch *batch
	// slots and values count what has been taken from each column.
	slots, values []int
	row           []byte
}

// def is the level of a field's next slot.
func (a *assembler) def(f *field) int16 { return a.batch.columns[f.column].def[a.slots[f.column]] }

// repeats reports whether the next slot of a list's or map's child belongs to the same list or map.
func (a *assembler) repeats(child *field) bool {
	rep, next := a.batch.columns[child.column].rep, a.slots[child.column]
	return next < len(rep) && rep[next] >= child.repeats
}

// skip passes the slots that stand for a null or empty field.
func (a *assembler) skip(f *field) {
	if !f.leaf.Nested() {
		a.slots[f.column]++
	}
	for _, child := range f.children {
		a.skip(child)
	}
}

func (a *assembler) value(f *field) {
	switch {
	case !f.leaf.Nested():
		a.leaf(f)
		return
	case f.leaf.Kind == schema.Struct:
		a.members(f)
	case a.def(f) == f.present:
		a.skip(f)
	default:
		a.items(f)
	}
	a.row = append(a.row, packed.End)
}

func (a *assembler) members(f *field) {
	for position, child := range f.children {
		if a.def(child) < child.present {
			a.skip(child)
			continue
		}
		a.row = packed.AppendMember(a.row, position)
		a.value(child)
	}
}

func (a *assembler) items(f *field) {
	last := f.children[len(f.children)-1]
	for more := true; more; more = a.repeats(last) {
		mark := packed.Present
		if a.def(last) < last.present {
			mark = packed.Null
		}
		a.row = append(a.row, mark)
		if f.leaf.Kind == schema.Map {
			a.value(f.children[0])
		}
		if mark == packed.Null {
			a.skip(last)
		} else {
			a.value(last)
		}
	}
}

func (a *assembler) leaf(f *field) {
	const wideBytes = 16
	i := a.values[f.column]
	a.values[f.column]++
	a.slots[f.column]++
	switch v := a.batch.columns[f.column].values.(type) {
	case *vector[pq.ByteArray]:
		a.row = packed.AppendBytes(a.row, v.items[i])
	case *vector[int64]:
		a.row = packed.AppendInteger(a.row, v.items[i])
	case *vector[float64]:
		a.row = packed.AppendDouble(a.row, v.items[i])
	case *vector[int32]:
		a.row = packed.AppendInteger(a.row, int64(v.items[i]))
	case *vector[bool]:
		a.row = packed.AppendBoolean(a.row, v.items[i])
	case *vector[float32]:
		a.row = packed.AppendFloat(a.row, v.items[i])
	case *vector[pq.FixedLenByteArray]:
		sign := bytes.Repeat([]byte{signByte(v.items[i])}, wideBytes-len(v.items[i]))
		a.row = packed.AppendBytes(a.row, append(sign, v.items[i]...))
	}
}
