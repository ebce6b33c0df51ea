// Package packed is the form in which rows wait until they become files.
//
// Rows lie end to end, and each is a struct:
//
//	struct   for each member that is not null, in any order: its position plus one as a uvarint, and its value; then End
//	array    for each element: Null, or Present and its value; then End
//	map      for each entry: Null or Present for its value, its key, and its value if it has one; then End
//	integer  a varint; so are a boolean, a date in days, a timestamp in microseconds, and a narrow decimal's digits
//	float    four bytes, and a double eight, little-endian
//	bytes    a uvarint length and the bytes; so are a string, and a wide decimal's digits as 16 bytes, big-endian
//
// Rows that were packed for one schema can be read with any that only appends fields to it.
package packed

import "github.com/weir/weir/internal/model/schema"

// The marks between values.
const (
	End byte = iota
	Present
	Null
)

// narrowDigits is the greatest precision of a decimal whose digits fit in 64 bits.
const narrowDigits = 18

// IsVarint reports whether values of a type are packed as one.
func IsVarint(t schema.Type) bool {
	return t.Kind >= schema.Boolean && t.Kind <= schema.Decimal && t.Precision <= narrowDigits
}

// Field is a schema's field, with its path and its counts of leaves.
type Field struct {
	schema.Field
	// Path names the field in messages.
	Path   string
	Fields []*Field
	// Leaves counts the primitive fields at or below this one, and flatLeaves those outside arrays and maps.
	Leaves, flatLeaves int
	// repeats is set if this field or one below it is an array or a map.
	repeats bool
	varint  bool
}

// Layout describes a row of valid columns.
func Layout(columns schema.Schema) *Field {
	return NewField(schema.Field{Type: schema.StructOf(columns), Required: true}, "")
}

// NewField describes one field.
func NewField(of schema.Field, path string) *Field {
	f := &Field{Field: of, Path: path, varint: IsVarint(of.Type)}
	if path != "" {
		path += "."
	}
	for _, part := range of.Type.Fields {
		f.Fields = append(f.Fields, NewField(part, path+part.Name))
	}
	f.countLeaves()
	return f
}

func (f *Field) countLeaves() {
	for _, part := range f.Fields {
		f.Leaves += part.Leaves
		f.flatLeaves += part.flatLeaves
		f.repeats = f.repeats || part.repeats
	}
	switch {
	case !f.Type.Nested():
		f.Leaves, f.flatLeaves = 1, 1
	case f.Type.Kind != schema.Struct:
		f.flatLeaves, f.repeats = 0, true
	}
}
