package parquet

import (
	"cmp"
	"fmt"
	"slices"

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

// CheckIDs refuses a file that has field ids, unless they are those of the table. Iceberg's readers go by them.
func (info Info) CheckIDs(columns schema.Schema) error {
	if !info.HasIDs() {
		return nil
	}
	return checkIDs(info.Root, columns, "")
}

func checkIDs(parent *Field, columns schema.Schema, path string) error {
	for _, f := range parent.Children {
		name := JoinPath(path, f.Name)
		column, known := columns.Column(f.Name)
		if known && f.id != column.ID {
			return fmt.Errorf("column %q has the field id %d in the file and %d in the table", name, f.id, column.ID)
		}
		if err := checkIDs(f, column.Type.Fields, name); err != nil {
			return err
		}
	}
	return nil
}

// NameByID gives the fields below parent the names that the table has for their ids, and reports whether any changed.
// A field that has a column's name and another id shows that the ids are some other table's, as they may be in a file
// that was committed unchecked. The names then stay.
func NameByID(parent *Field, columns schema.Schema) (renamed bool) {
	ids := make(map[string]int, len(columns))
	byID := make(map[int]*schema.Field, len(columns))
	for i, column := range columns {
		ids[column.Name] = column.ID
		byID[column.ID] = &columns[i]
	}
	if slices.ContainsFunc(parent.Children, func(f *Field) bool { return f.id != 0 && ids[f.Name] != 0 && ids[f.Name] != f.id }) {
		return false
	}
	for _, f := range parent.Children {
		column := byID[cmp.Or(f.id, ids[f.Name])]
		if column == nil {
			continue
		}
		if f.Name != column.Name && !parent.IsCollection() && parent.Child(column.Name) == nil {
			f.Name = column.Name
			renamed = true
		}
		if f.Stored.Nested() && NameByID(f, column.Type.Fields) {
			renamed = true
		}
	}
	return renamed
}
