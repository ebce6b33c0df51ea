// Package schema describes a table's columns. It belongs to no table format: each maps to and from it.
package schema

import (
	"iter"
)

// MaxDepth bounds how deeply types nest.
const MaxDepth = 32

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
