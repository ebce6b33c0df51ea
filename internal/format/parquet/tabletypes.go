package parquet

import (
	"fmt"

	"github.com/weir/weir/internal/model/schema"
)

// uint64Digits is the precision of the decimal that holds an unsigned long.
const uint64Digits = 20

// tableType gives the narrowest type of a table that holds the leaf's values, if there is one.
func (t StoredType) tableType() (schema.Type, bool) {
	switch {
	case t.Bits > 64:
		return schema.DecimalOf(uint64Digits, 0), true
	case t.Kind == schema.Float:
		t.Bits = max(t.Bits, 32)
	}
	return t.Type, t.Kind != schema.Unknown && t.Precision <= schema.MaxPrecision
}

// deltaType gives the Delta type of a field.
func (f *Field) deltaType(path string) (schema.Type, error) {
	if f.Variant {
		return schema.Type{}, fmt.Errorf("column %q has type variant, which Weir's Delta tables cannot express", path)
	}
	var children schema.Schema
	for _, child := range f.Children {
		t, err := child.deltaType(JoinPath(path, child.Name))
		if err != nil {
			return t, err
		}
		children = append(children, schema.Field{Name: child.Name, Type: t, Required: child.Required})
	}
	switch f.Stored.Kind {
	case schema.Struct:
		return schema.StructOf(children), nil
	case schema.Array:
		return schema.ArrayOf(children[0].Type), nil
	case schema.Map:
		return schema.MapOf(children[0].Type, children[1].Type), nil
	}
	t, ok := f.Stored.tableType()
	if !ok {
		return schema.Type{}, fmt.Errorf("column %q has type %v, which Delta cannot express", path, f.Stored)
	}
	return t, nil
}

// TableTree gives the tree that valid columns are written as.
func TableTree(columns schema.Schema) *Field {
	root := deltaField(schema.Field{Type: schema.StructOf(columns), Required: true})
	root.Place(0)
	return root
}

func deltaField(column schema.Field) *Field {
	f := &Field{Name: column.Name, id: column.ID, Required: column.Required, Stored: StoredAs(column.Type)}
	for _, part := range column.Type.Fields {
		f.Children = append(f.Children, deltaField(part))
	}
	return f
}
