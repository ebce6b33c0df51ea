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
	if info.Root != nil {
		info.Root.Each("", func(_ string, f *Field) { hasIDs = hasIDs || f.id != 0 })
	}
	if !hasIDs {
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
