// Package packed is the form in which rows wait in a table's stream.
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
// Fields are only ever appended, so rows that were packed for one schema can be read with any later one.
package packed

import "github.com/weir/weir/internal/model/schema"

// The marks between values.
const (
	End byte = iota
	Present
	Null
)

// NarrowDigits is the greatest precision of a decimal whose digits fit in 64 bits.
const NarrowDigits = 18

// Kind is a family of types.
type Kind uint8

// The kinds.
const (
	Boolean Kind = iota
	Integer
	Date
	Timestamp
	NarrowDecimal
	Float
	Double
	WideDecimal
	String
	Binary
	Struct
	Array
	Map
)

var kinds = map[string]Kind{
	"boolean": Boolean, "byte": Integer, "short": Integer, "integer": Integer, "long": Integer, "float": Float, "double": Double,
	"date": Date, "timestamp": Timestamp, "timestamp_ntz": Timestamp, "string": String, "binary": Binary,
	schema.Struct: Struct, schema.Array: Array, schema.Map: Map,
}

// IsVarint reports whether values of the kind are packed as one.
func (k Kind) IsVarint() bool { return k <= NarrowDecimal }

// Field is a schema's field, with what packing asks of its type worked out.
type Field struct {
	schema.Field
	// Path names the field in messages.
	Path string
	Kind Kind
	// Bits is an integer's width. Zoned tells a timestamp from a timestamp_ntz.
	Bits, Precision, Scale int
	Zoned                  bool
	Fields                 []*Field
	// Leaves counts the primitive fields at or below this one, and flatLeaves those outside arrays and maps.
	Leaves, flatLeaves int
	// repeats is set if this field or one below it is an array or a map.
	repeats bool
}

// Layout describes a row of valid columns.
func Layout(columns schema.Schema) *Field {
	return NewField(schema.Field{Type: schema.StructOf(columns), Required: true}, "")
}

// NewField describes one field.
func NewField(of schema.Field, path string) *Field {
	kind, known := kinds[of.Type.Name]
	f := &Field{Field: of, Path: path, Kind: kind, Bits: of.Type.IntegerBits(), Zoned: of.Type.Name == "timestamp"}
	if !known {
		f.Precision, f.Scale, _ = of.Type.Decimal()
		f.Kind = NarrowDecimal
		if f.Precision > NarrowDigits {
			f.Kind = WideDecimal
		}
	}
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
	case f.Kind < Struct:
		f.Leaves, f.flatLeaves = 1, 1
	case f.Kind > Struct:
		f.flatLeaves, f.repeats = 0, true
	}
}
