package parquet

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/core/schema"
)

// widenings lists types from narrow to wide. Delta readers take a narrower type for a wider one of its list.
var widenings = [][]string{{"byte", "short", "integer", "long"}, {"float", "double"}}

func widensTo(narrow, wide schema.Type) bool {
	for _, names := range widenings {
		at := slices.Index(names, narrow.Name)
		if at >= 0 && slices.Contains(names[at:], wide.Name) {
			return true
		}
	}
	return narrow.Name == wide.Name
}

// Union gives a schema that files of both schemas fit: the columns of a, then the others of b, and so on within
// structs. Of two integer or two floating types it takes the wider. The error names every conflict.
func Union(a, b schema.Schema) (schema.Schema, error) {
	return unionColumns(a, b, "")
}

func unionColumns(a, b schema.Schema, path string) (schema.Schema, error) {
	united := slices.Clone(a)
	var conflicts []error
	for _, column := range b {
		name := join(path, column.Name)
		at := slices.IndexFunc(united, func(c schema.Field) bool { return strings.EqualFold(c.Name, column.Name) })
		switch {
		case at < 0:
			united = append(united, column)
		case united[at].Name != column.Name:
			conflicts = append(conflicts, fmt.Errorf("columns %q and %q differ only in case, which Delta ignores",
				join(path, united[at].Name), name))
		default:
			t, err := unionTypes(united[at].Type, column.Type, name)
			united[at].Type = t
			conflicts = append(conflicts, err)
		}
	}
	if err := errors.Join(conflicts...); err != nil {
		return nil, err
	}
	return united, nil
}

func unionTypes(a, b schema.Type, path string) (schema.Type, error) {
	switch {
	case !widensTo(a, b) && !widensTo(b, a):
		return a, fmt.Errorf("column %q is both %v and %v", path, a, b)
	case a.Nested():
		fields, err := unionColumns(a.Fields, b.Fields, path)
		return schema.Type{Name: a.Name, Fields: fields}, err
	case widensTo(a, b):
		return b, nil
	}
	return a, nil
}

// Fits checks that every column of a file is in the table, with the same type or a wider integer or floating one.
// The file may lack columns. Its copies of partition columns are not checked, since readers ignore them.
// Any file fits an opaque table. The error names every column that does not fit.
func Fits(file, tableSchema schema.Schema, partitionBy []string) error {
	if tableSchema == nil {
		return nil
	}
	return fitColumns(withoutColumns(file, partitionBy), tableSchema, "")
}

func withoutColumns(s schema.Schema, names []string) schema.Schema {
	return slices.DeleteFunc(slices.Clone(s), func(c schema.Field) bool { return slices.Contains(names, c.Name) })
}

func fitColumns(file, want schema.Schema, path string) error {
	var misfits []error
	for _, column := range file {
		name := join(path, column.Name)
		wanted, ok := want.Column(column.Name)
		if ok {
			misfits = append(misfits, fitType(column.Type, wanted.Type, name))
		} else {
			misfits = append(misfits, unknownColumn(name))
		}
	}
	return errors.Join(misfits...)
}

func fitType(file, want schema.Type, path string) error {
	if !widensTo(file, want) {
		return wrongType(path, file, want)
	}
	return fitColumns(file.Fields, want.Fields, path)
}

func unknownColumn(path string) error {
	return fmt.Errorf("column %q is not in the table's schema", path)
}

func wrongType(path string, file, want fmt.Stringer) error {
	return fmt.Errorf("column %q is %v in the file and %v in the table", path, file, want)
}
