package packed

import (
	"encoding/binary"
	"slices"

	"github.com/weir/weir/internal/model/schema"
)

// Op is what a row does to a keyed table.
type Op byte

// A Patch keeps the values of the columns that it neither has nor clears. A Truncate has no key: it deletes every row whose
// sequence is not above its own.
const (
	Upsert Op = iota
	Delete
	Patch
	Truncate
)

// OpNames has the name of each Op.
var OpNames = []string{"upsert", "delete", "patch", "truncate"}

// Removes reports whether the op leaves no row.
func (op Op) Removes() bool { return op == Delete || op == Truncate }

// Change is a row of a keyed table. There a commit has one run, of changes in the order in which they were sent. Each is its
// op, the number of Cleared, those, and the row with its length; all numbers are uvarints.
type Change struct {
	Op Op
	// Cleared has the positions of the columns that a Patch makes null.
	Cleared []int
	Row     Reader
}

// Append adds the change to a run.
func (c Change) Append(run []byte) []byte {
	run = binary.AppendUvarint(append(run, byte(c.Op)), uint64(len(c.Cleared)))
	for _, position := range c.Cleared {
		run = binary.AppendUvarint(run, uint64(position))
	}
	return AppendBytes(run, c.Row)
}

// Change reads the next of a run.
func (r *Reader) Change() Change {
	c := Change{Op: Op(r.Mark())}
	for range r.Uvarint() {
		c.Cleared = append(c.Cleared, int(r.Uvarint()))
	}
	c.Row = r.Bytes()
	return c
}

// Members splits a struct's value. It has nil for a member that is null.
func (f *Field) Members(value Reader) []Reader {
	members := make([]Reader, len(f.Fields))
	for position := value.Member(); position >= 0; position = value.Member() {
		members[position] = value.Value(f.Fields[position])
	}
	return members
}

// AppendStruct is the inverse of Members.
func AppendStruct(data []byte, members []Reader) []byte {
	for position, value := range members {
		if value != nil {
			data = append(AppendMember(data, position), value...)
		}
	}
	return append(data, End)
}

// PositionOf finds a struct's member by its id, or gives -1.
func (f *Field) PositionOf(id int) int {
	return slices.IndexFunc(f.Fields, func(member *Field) bool { return member.ID == id })
}

// Convert takes a value of a field, and appends it as a later schema has that field.
func (r *Reader) Convert(data []byte, from, to *Field) []byte {
	switch {
	case from.Type.Kind == schema.Struct:
		for position := r.Member(); position >= 0; position = r.Member() {
			at := to.PositionOf(from.Fields[position].ID)
			if at < 0 {
				r.skip(from.Fields[position])
			} else {
				data = r.Convert(AppendMember(data, at), from.Fields[position], to.Fields[at])
			}
		}
		return append(data, End)
	case from.Type.Nested():
		last := len(from.Fields) - 1
		for mark := r.Mark(); mark != End; mark = r.Mark() {
			data = append(data, mark)
			if last > 0 {
				data = append(data, r.Value(from.Fields[0])...)
			}
			if mark == Present {
				data = r.Convert(data, from.Fields[last], to.Fields[last])
			}
		}
		return append(data, End)
	case from.Type.Kind == schema.Float && from.Type.Bits < to.Type.Bits:
		return AppendDouble(data, r.Real(from.Type))
	case from.varint && !to.varint:
		return AppendDigits(data, to.Type, r.Digits(from.Type))
	}
	return append(data, r.Value(from)...)
}
