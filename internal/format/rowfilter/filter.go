// Package rowfilter finds the rows for which an erasure's conditions hold: in Parquet files, and in the text of events that never
// became whole rows. It goes by no statistics, since a writer's may be wrong.
package rowfilter

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/internal/format/parquet"
	"github.com/weir/weir/internal/format/parquet/read"
	"github.com/weir/weir/internal/format/rows"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/erasing"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/model/table"
)

// These bound what is asked for.
const maxConditions, maxValues = 10, 10_000

// Filter holds for a row if all its conditions do. It may be shared.
type Filter struct {
	table      *table.Table
	conditions []*condition
}

type condition struct {
	// paths lead from a column through structs to the field, by their present names and by their first.
	paths [][]string
	leaf  *packed.Field
	// values are packed.
	values map[string]bool
	// member finds the field's name and its value in text that need not be valid JSON.
	member *regexp.Regexp
}

// Conditions checks what a user has asked for. A member of a struct is named as in "address.zip".
func Conditions(t *table.Table, where map[string][]jsontext.Value) (conditions []erasing.Condition, err error) {
	if len(where) == 0 || len(where) > maxConditions {
		return nil, fault.Invalidf("where must name from 1 to %d columns", maxConditions)
	}
	for _, name := range slices.Sorted(maps.Keys(where)) {
		path := findPath(t.Schema, nil, func(path []schema.Field) bool { return strings.EqualFold(strings.Join(namesOf(path), "."), name) })
		if path == nil {
			return nil, fault.Invalidf("where: the table has no column %.200q; fields within arrays and maps cannot be named", name)
		}
		field := path[len(path)-1]
		if field.Type.Nested() || field.Type.Kind == schema.Float {
			return nil, fault.Invalidf("where: the column %q is a %s, by which rows cannot be erased", name, field.Type.Name())
		}
		if len(where[name]) == 0 || len(where[name]) > maxValues {
			return nil, fault.Invalidf("where: the column %q needs from 1 to %d values", name, maxValues)
		}
		conditions = append(conditions, erasing.Condition{Column: name, FieldID: field.ID, Values: where[name]})
	}
	_, err = New(t, conditions)
	return conditions, err
}

// New makes the filter for the table's present columns. Its errors quote no value.
func New(t *table.Table, where []erasing.Condition) (*Filter, error) {
	f := &Filter{table: t}
	for _, given := range where {
		path := pathTo(t.Schema, given.FieldID)
		if path == nil {
			return nil, fault.Invalidf("the column %q has been dropped", given.Column)
		}
		field := path[len(path)-1]
		first := namesOf(pathTo(t.Stored().Schema, field.ID))
		c := &condition{
			paths: [][]string{namesOf(path), first}, leaf: packed.NewField(field, ""), values: map[string]bool{},
			member: memberPattern(field.Name, first[len(first)-1]),
		}
		for i, text := range given.Values {
			value, ok := rows.ParseAsSent(c.leaf, text)
			if !ok {
				return nil, fault.Invalidf("where: value %d of the column %q is not of its type, %s", i+1, given.Column, field.Type.Name())
			}
			c.values[string(value)] = true
		}
		f.conditions = append(f.conditions, c)
	}
	return f, nil
}

func findPath(fields schema.Schema, above []schema.Field, chosen func([]schema.Field) bool) []schema.Field {
	for _, field := range fields {
		path := append(slices.Clip(above), field)
		if chosen(path) {
			return path
		}
		if field.Type.Kind == schema.Struct {
			path = findPath(field.Type.Fields, path, chosen)
			if path != nil {
				return path
			}
		}
	}
	return nil
}

func pathTo(columns schema.Schema, id int) []schema.Field {
	return findPath(columns, nil, func(path []schema.Field) bool { return path[len(path)-1].ID == id })
}

func namesOf(path []schema.Field) (names []string) {
	for _, field := range path {
		names = append(names, field.Name)
	}
	return names
}

// Matching says how a file's fields are matched to the table's.
type Matching int

// A file without field ids has the columns' first names, unless an engine has written it since they were renamed.
const (
	ByID Matching = iota
	ByFirstName
	ByName
)

// InFile returns the positions of the rows, deleted ones too. partition may be nil.
func (f *Filter) InFile(ctx context.Context, in parquet.Input, by Matching, partition datafile.Partition) (found *roaring64.Bitmap, err error) {
	s := scanner{Input: in, by: by, table: f.table}
	if by != ByName {
		s.table = f.table.Stored()
	}
	if partition != nil {
		s.constants = s.table.ColumnValues(partition)
	}
	rescued, hasRescued := f.table.Schema.Column(table.RescuedColumn)
	for _, c := range f.conditions {
		holds, err := s.find(ctx, c.leaf.ID, func(value packed.Value) bool { return c.values[string(value)] })
		if err == nil && hasRescued && rescued.Type.Kind == schema.String {
			var mentions *roaring64.Bitmap
			mentions, err = s.find(ctx, rescued.ID, func(value packed.Value) bool { return c.inRescued(value.Bytes()) })
			holds.Or(mentions)
		}
		if err != nil {
			return nil, err
		}
		if found != nil {
			holds.And(found)
		}
		found = holds
		if found.IsEmpty() {
			break
		}
	}
	return found, nil
}

// scanner reads one field of a file at a time.
type scanner struct {
	parquet.Input
	by        Matching
	table     *table.Table
	constants datafile.Partition
}

func (s scanner) find(ctx context.Context, fieldID int, chosen func(packed.Value) bool) (*roaring64.Bitmap, error) {
	path := pathTo(s.table.Schema, fieldID)
	var columns schema.Schema
	for _, field := range slices.Backward(path) {
		field.Required, field.Type.Fields = false, columns
		columns = schema.Schema{field}
	}
	in := s.Input
	in.HasDropped = true
	if s.by == ByID {
		in.Columns = columns
	}
	constants := maps.Clone(s.constants)
	maps.DeleteFunc(constants, func(name string, _ *string) bool { return !columns.Has(name) })
	// A row with a value starts with the only member of each struct, and ends each of them.
	start := bytes.Repeat(packed.AppendMember(nil, 0), len(path))
	found, position := roaring64.New(), uint64(0)
	err := read.Rows(ctx, in, columns, constants, func(row []byte) error {
		value, has := bytes.CutPrefix(row, start)
		if has && chosen(value[:len(value)-len(path)]) {
			found.Add(position)
		}
		position++
		return nil
	})
	if err != nil {
		err = fmt.Errorf("looking for rows: %w", err)
	}
	return found, err
}
