package parquet

import (
	"fmt"

	"github.com/weir/weir/internal/model/schema"
)

// uint64Digits is the precision of the decimal that holds an unsigned long.
const uint64Digits = 20

// tableType gives the narrowest type of a table that holds the leaf's values, if there is one.
func (t leafType) tableType() (schema.Type, bool) {
	switch {
	case t.Bits > 64:
		return schema.DecimalOf(uint64Digits, 0), true
	case t.Kind == schema.Float:
		t.Bits = max(t.Bits, 32)
	}
	return t.Type, t.Kind != schema.Unknown && t.Precision <= schema.MaxPrecision
}

// deltaType gives the Delta type of a field.
func (f *field) deltaType(path string) (schema.Type, error) {
	if f.variant {
		return schema.Type{}, fmt.Errorf("column %q has type variant, which Weir's Delta tables cannot express", path)
	}
	var children schema.Schema
	for _, child := range f.children {
		t, err := child.deltaType(join(path, child.name))
		if err != nil {
			return t, err
		}
		children = append(children, schema.Field{Name: child.name, Type: t, Required: child.required})
	}
	switch f.leaf.Kind {
	case schema.Struct:
		return schema.StructOf(children), nil
	case schema.Array:
		return schema.ArrayOf(children[0].Type), nil
	case schema.Map:
		return schema.MapOf(children[0].Type, children[1].Type), nil
	}
	t, ok := f.leaf.tableType()
	if !ok {
		return schema.Type{}, fmt.Errorf("column %q has type %v, which Delta cannot express", path, f.leaf)
	}
	return t, nil
}

// tableTree gives the tree that valid columns are written as.
func tableTree(columns schema.Schema) *field {
	root := deltaField(schema.Field{Type: schema.StructOf(columns), Required: true})
	root.place(0)
	return root
}

func deltaField(column schema.Field) *field {
	f := &field{name: column.Name, id: column.ID, required: column.Required, leaf: storedAs(column.Type)}
	for _, part := range column.Type.Fields {
		f.children = append(f.children, deltaField(part))
	}
	return f
}
