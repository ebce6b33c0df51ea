package parquet

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/core/table"
)

// widenings lists types from narrow to wide. Delta readers take a narrower type for a wider one of its list.
var widenings = [][]string{{"byte", "short", "integer", "long"}, {"float", "double"}}

func widensTo(narrow, wide table.Type) bool {
	for _, names := range widenings {
		if at := slices.Index(names, narrow.Name); at >= 0 && slices.Contains(names[at:], wide.Name) {
			return true
		}
	}
	return narrow.Name == wide.Name
}

// Union gives a schema that files of both schemas fit: the columns of a, then the others of b, and so on within
// structs. Of two integer or two floating types it takes the wider. The error names every conflict.
func Union(a, b table.Schema) (table.Schema, error) {
	return unionColumns(a, b, "")
}

func unionColumns(a, b table.Schema, path string) (table.Schema, error) {
	united := slices.Clone(a)
	var conflicts []error
	for _, column := range b {
		name := join(path, column.Name)
		at := slices.IndexFunc(united, func(c table.Column) bool { return strings.EqualFold(c.Name, column.Name) })
		switch {
		case at < 0:
			united = append(united, column)
		case united[at].Name != column.Name:
			conflicts = append(conflicts, fmt.Errorf("columns %q and %q differ only in case, which Delta ignores",
				join(path, united[at].Name), name))
		default:
			t, err := unionTypes(united[at].Type, column.Type, name)
			united[at].Type, conflicts = t, append(conflicts, err)
		}
	}
	if err := errors.Join(conflicts...); err != nil {
		return nil, err
	}
	return united, nil
}

func unionTypes(a, b table.Type, path string) (table.Type, error) {
	switch {
	case !widensTo(a, b) && !widensTo(b, a):
		return a, fmt.Errorf("column %q is both %v and %v", path, a, b)
	case a.Name == table.Struct:
		fields, err := unionColumns(a.Fields, b.Fields, path)
		return table.Type{Name: table.Struct, Fields: fields}, err
	case a.Name == table.Array:
		element, err := unionTypes(*a.Element, *b.Element, join(path, "element"))
		return table.Type{Name: table.Array, Element: &element}, err
	case a.Name == table.Map:
		key, keyErr := unionTypes(*a.Key, *b.Key, join(path, "key"))
		value, valueErr := unionTypes(*a.Value, *b.Value, join(path, "value"))
		return table.Type{Name: table.Map, Key: &key, Value: &value}, errors.Join(keyErr, valueErr)
	case widensTo(a, b):
		return b, nil
	}
	return a, nil
}

// Fits checks that every column of a file is in the table, with the same type or a wider integer or floating one.
// The file may lack columns. Its copies of partition columns are not checked, since readers ignore them.
// Any file fits an opaque table. The error names every column that does not fit.
func Fits(file, tableSchema table.Schema, partitionBy []string) error {
	if tableSchema == nil {
		return nil
	}
	return fitColumns(withoutColumns(file, partitionBy), tableSchema, "")
}

func withoutColumns(s table.Schema, names []string) table.Schema {
	return slices.DeleteFunc(slices.Clone(s), func(c table.Column) bool { return slices.Contains(names, c.Name) })
}

func fitColumns(file, want table.Schema, path string) error {
	var misfits []error
	for _, column := range file {
		name := join(path, column.Name)
		if wanted, ok := want.Column(column.Name); ok {
			misfits = append(misfits, fitType(column.Type, wanted.Type, name))
		} else {
			misfits = append(misfits, unknownColumn(name))
		}
	}
	return errors.Join(misfits...)
}

func fitType(file, want table.Type, path string) error {
	switch {
	case !widensTo(file, want):
		return wrongType(path, file, want)
	case file.Name == table.Struct:
		return fitColumns(file.Fields, want.Fields, path)
	case file.Name == table.Array:
		return fitType(*file.Element, *want.Element, join(path, "element"))
	case file.Name == table.Map:
		return errors.Join(fitType(*file.Key, *want.Key, join(path, "key")),
			fitType(*file.Value, *want.Value, join(path, "value")))
	}
	return nil
}

func unknownColumn(path string) error {
	return fmt.Errorf("column %q is not in the table's schema", path)
}

func wrongType(path string, file, want fmt.Stringer) error {
	return fmt.Errorf("column %q is %v in the file and %v in the table", path, file, want)
}
