// Package schema describes a table's columns. It belongs to no table format: each maps to and from it.
package schema

import (
	"iter"
	"regexp"
	"strconv"
	"strings"
)

// MaxDepth bounds how deeply types nest.
const MaxDepth = 32

// The names of the nested types.
const (
	Struct = "struct"
	Array  = "array"
	Map    = "map"
)

var (
	primitiveTypes = []string{
		"string", "long", "integer", "short", "byte", "float", "double",
		"boolean", "binary", "date", "timestamp", "timestamp_ntz",
	}
	integerBits = map[string]int{"byte": 8, "short": 16, "integer": 32, "long": 64}
	decimalType = regexp.MustCompile(`^decimal\((\d{1,2}), ?(\d{1,2})\)$`)
)

// Schema is a list of fields: a table's columns, or the parts of a nested type. A table with a nil Schema takes its
// files as opaque.
type Schema []Field

// Field is a column, a struct's member, an array's element, or a map's key or value.
type Field struct {
	// ID never changes, and no other field of the table has it. It is 0 in a schema that is not yet a table's.
	ID   int
	Name string
	Type Type
	// Required is set for a field that holds no nulls.
	Required bool
	// saidNullable tells a field that was given as nullable from one of which nothing was said.
	saidNullable bool
}

// Type is a primitive such as "long" or "decimal(9,2)", or a Struct, Array or Map.
type Type struct {
	Name string
	// Fields are a struct's members, an array's one element, or a map's key and value.
	Fields Schema
}

// StructOf makes a Struct.
func StructOf(members Schema) Type { return Type{Name: Struct, Fields: members} }

// ArrayOf makes an Array.
func ArrayOf(element Type) Type {
	return Type{Name: Array, Fields: Schema{{Name: "element", Type: element}}}
}

// MapOf makes a Map.
func MapOf(key, value Type) Type {
	return Type{Name: Map, Fields: Schema{{Name: "key", Type: key, Required: true}, {Name: "value", Type: value}}}
}

// String gives a short form for messages, such as "array<long>".
func (t Type) String() string {
	if !t.Nested() {
		return t.Name
	}
	parts := make([]string, len(t.Fields))
	for i, field := range t.Fields {
		parts[i] = field.Type.String()
		if t.Name == Struct {
			parts[i] = strconv.Quote(field.Name) + ": " + parts[i]
		}
	}
	return t.Name + "<" + strings.Join(parts, ", ") + ">"
}

// Equal reports whether two types are the same, field order included. Ids do not count.
func (t Type) Equal(other Type) bool { return t.String() == other.String() }

// Nested reports whether the type holds other types.
func (t Type) Nested() bool { return t.Name == Struct || t.Name == Array || t.Name == Map }

// IntegerBits is the width of an integer type, or 0 for any other.
func (t Type) IntegerBits() int { return integerBits[t.Name] }

// Decimal returns the precision and scale of a decimal type.
func (t Type) Decimal() (precision, scale int, ok bool) {
	match := decimalType.FindStringSubmatch(t.Name)
	if match == nil {
		return 0, 0, false
	}
	precision, _ = strconv.Atoi(match[1])
	scale, _ = strconv.Atoi(match[2])
	return precision, scale, precision >= 1 && precision <= 38 && scale <= precision
}

// Column finds a top-level field by its exact name.
func (s Schema) Column(name string) (Field, bool) {
	for _, column := range s {
		if column.Name == name {
			return column, true
		}
	}
	return Field{}, false
}

// Has reports whether there is a top-level field with exactly this name.
func (s Schema) Has(name string) bool {
	_, ok := s.Column(name)
	return ok
}

// All yields the fields at every depth, each before those within it.
func (s Schema) All() iter.Seq[*Field] {
	return func(yield func(*Field) bool) { s.walk(yield) }
}

func (s Schema) walk(yield func(*Field) bool) bool {
	for i := range s {
		if !yield(&s[i]) || !s[i].Type.Fields.walk(yield) {
			return false
		}
	}
	return true
}
