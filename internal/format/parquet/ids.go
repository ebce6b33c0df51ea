package parquet

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/weir/weir/internal/model/schema"
)

// CheckIDs refuses a file that has field ids, unless they are those of the table. Iceberg's readers go by them.
func (info Info) CheckIDs(columns schema.Schema) error {
	hasIDs := false
	if info.root != nil {
		info.root.each("", func(_ string, f *field) { hasIDs = hasIDs || f.id != 0 })
	}
	if !hasIDs {
		return nil
	}
	return checkIDs(info.root, columns, "")
}

func checkIDs(parent *field, columns schema.Schema, path string) error {
	for _, f := range parent.children {
		name := join(path, f.name)
		column, known := columns.Column(f.name)
		if known && f.id != column.ID {
			return fmt.Errorf("column %q has the field id %d in the file and %d in the table", name, f.id, column.ID)
		}
		if err := checkIDs(f, column.Type.Fields, name); err != nil {
			return err
		}
	}
	return nil
}

// nameByID gives the fields below parent the names that the table has for their ids, and reports whether any changed.
// A field that has a column's name and another id shows that the ids are some other table's, as they may be in a file
// that was committed unchecked. The names then stay.
func nameByID(parent *field, columns schema.Schema) (renamed bool) {
	ids := make(map[string]int, len(columns))
	byID := make(map[int]*schema.Field, len(columns))
	for i, column := range columns {
		ids[column.Name] = column.ID
		byID[column.ID] = &columns[i]
	}
	if slices.ContainsFunc(parent.children, func(f *field) bool { return f.id != 0 && ids[f.name] != 0 && ids[f.name] != f.id }) {
		return false
	}
	for _, f := range parent.children {
		column := byID[cmp.Or(f.id, ids[f.name])]
		if column == nil {
			continue
		}
		if f.name != column.Name && !parent.isCollection() && parent.child(column.Name) == nil {
			f.name = column.Name
			renamed = true
		}
		if f.leaf.Nested() && nameByID(f, column.Type.Fields) {
			renamed = true
		}
	}
	return renamed
}
