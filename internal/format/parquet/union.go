package parquet

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/model/schema"
)

// Union gives a schema that files of both schemas can be converted to: the columns of a, then the others of b, and so on
// within structs. Of two types it takes the wider, but a field with an id is a table's and keeps its type. The error
// names every conflict.
func Union(a, b schema.Schema) (schema.Schema, error) {
	return unionColumns(a, b, "")
}

func unionColumns(a, b schema.Schema, path string) (schema.Schema, error) {
	united := slices.Clone(a)
	var conflicts []error
	for _, column := range b {
		name := JoinPath(path, column.Name)
		at := slices.IndexFunc(united, func(c schema.Field) bool { return strings.EqualFold(c.Name, column.Name) })
		switch {
		case at < 0:
			united = append(united, column)
		case united[at].Name != column.Name:
			conflicts = append(conflicts, fmt.Errorf("columns %q and %q differ only in case, which Delta ignores",
				JoinPath(path, united[at].Name), name))
		default:
			t, err := unionTypes(united[at], column.Type, name)
			united[at].Type = t
			conflicts = append(conflicts, err)
		}
	}
	if err := errors.Join(conflicts...); err != nil {
		return nil, err
	}
	return united, nil
}

func unionTypes(a schema.Field, b schema.Type, path string) (schema.Type, error) {
	united, ok := schema.Widen(a.Type, b)
	switch {
	case a.ID != 0 && !a.Type.Holds(b):
		return a.Type, WrongType(path, b, a.Type)
	case !ok:
		return a.Type, fmt.Errorf("column %q is both %v and %v", path, a.Type, b)
	case united.Nested():
		fields, err := unionColumns(a.Type.Fields, b.Fields, path)
		return schema.Type{Kind: united.Kind, Fields: fields}, err
	}
	return united, nil
}

// Fits checks that every column of a file is in the table with exactly its type. The file may lack nullable columns, and
// partition columns. The error names every column that does not fit.
func Fits(file, tableSchema schema.Schema, partitionBy []string) error {
	return fitColumns(file, tableSchema, partitionBy, "")
}

func fitColumns(file, want schema.Schema, partitionBy []string, path string) error {
	var misfits []error
	for _, column := range file {
		name := JoinPath(path, column.Name)
		wanted, ok := want.Column(column.Name)
		switch {
		case !ok:
			misfits = append(misfits, UnknownColumn(name))
		case !column.Type.Is(wanted.Type):
			misfits = append(misfits, WrongType(name, column.Type, wanted.Type))
		default:
			misfits = append(misfits, fitColumns(column.Type.Fields, wanted.Type.Fields, nil, name), fitMembers(column.Type, wanted.Type, name))
		}
	}
	for _, wanted := range want {
		if wanted.Required && !slices.Contains(partitionBy, wanted.Name) && !file.Has(wanted.Name) {
			misfits = append(misfits, MissingColumn(JoinPath(path, wanted.Name)))
		}
	}
	return errors.Join(misfits...)
}

// fitMembers wants a struct's members to be required in the file if they are in the table, or else delta-rs fails where
// the whole struct is null.
func fitMembers(file, want schema.Type, path string) error {
	for _, member := range file.Fields {
		wanted, _ := want.Fields.Column(member.Name)
		if file.Kind == schema.Struct && wanted.Required && !member.Required {
			return fmt.Errorf("column %q is optional in the file and not nullable in the table", JoinPath(path, member.Name))
		}
	}
	return nil
}

// UnknownColumn is the error for a column that the table lacks.
func UnknownColumn(path string) error {
	return fmt.Errorf("column %q is not in the table's schema", path)
}

// MissingColumn is the error for a required column that the file lacks.
func MissingColumn(path string) error {
	return fmt.Errorf("column %q is missing, but is not nullable", path)
}

// WrongType is the error for a column whose type does not fit the table.
func WrongType(path string, file, want fmt.Stringer) error {
	return fmt.Errorf("column %q is %v in the file and %v in the table", path, file, want)
}
