package read

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/model/packed"

	"github.com/weir/weir/internal/format/parquet"
	"github.com/weir/weir/internal/model/datafile"
)

// route says how to fill one leaf column of the output from a file.
//
// If the file lacks the leaf but has a struct around it, source is another leaf of that struct: its levels tell
// which of the enclosing structs and lists are null or empty, and its values are not used.
type route struct {
	path     string
	source   *parquet.Field    // nil if the file lacks the leaf and nothing around it can be null
	convert  parquet.Converter // nil if the file lacks the leaf
	def      []int16           // the output's definition level for each of the source's, or -1 for a null it cannot hold
	maxRep   int16             // slots that repeat deeper than this are the source's own
	constant constant          // what fills the leaf if there is no source
}

// findRoutes fits a file's tree to the output's. The file's copies of partition columns are not read: those that the
// output has get the partition's values, which are the ones that readers show.
func findRoutes(f *File, out *parquet.Field, partition datafile.Partition) ([]route, error) {
	file := f.Root
	inPartition := func(f *parquet.Field) bool {
		_, ok := partition[f.Name]
		return ok
	}
	read, filled := *file, *out
	read.Children = slices.DeleteFunc(slices.Clone(file.Children), inPartition)
	filled.Children = slices.DeleteFunc(slices.Clone(out.Children), inPartition)
	if !f.Input.HasDropped {
		if err := checkKnown(&read, &filled, ""); err != nil {
			return nil, err
		}
	}
	routes, err := appendRoutes(nil, &read, &filled, "", nil)
	if err != nil {
		return nil, err
	}
	for _, column := range out.Children {
		if !inPartition(column) {
			continue
		}
		value, err := newConstant(column, partition[column.Name])
		if err != nil {
			return nil, err
		}
		routes = slices.Insert(routes, column.Column, route{path: column.Name, constant: value})
	}
	return routes, nil
}

// checkKnown refuses a field whose values would be lost. A field of the wrong kind is left to appendRoutes.
func checkKnown(in, out *parquet.Field, path string) error {
	if in.Stored.Kind != out.Stored.Kind {
		return nil
	}
	for _, child := range in.Children {
		name, known := parquet.JoinPath(path, child.Name), out.Child(child.Name)
		if known == nil {
			return parquet.UnknownColumn(strings.ReplaceAll(name, "\x00", ""))
		}
		if err := checkKnown(child, known, name); err != nil {
			return err
		}
	}
	return nil
}

// appendRoutes adds the routes of the leaves of out. def translates the levels at which the two are not reached.
func appendRoutes(routes []route, in, out *parquet.Field, path string, def []int16) ([]route, error) {
	def = slices.Clone(def)
	if !in.Required {
		if out.Required {
			def = append(def, -1)
		} else {
			def = append(def, out.Present-1)
		}
	}
	switch {
	case in.IsNull():
		return appendNullRoutes(routes, in, out, path, append(def, -1)), nil
	case (in.Stored.Nested() || out.Stored.Nested()) && in.Stored.Kind != out.Stored.Kind, in.Variant != out.Variant:
		return nil, parquet.WrongType(path, in, out)
	case !in.Stored.Nested():
		convert := parquet.NewConverter(in.Stored, out.Stored)
		if convert == nil {
			return nil, parquet.WrongType(path, in, out)
		}
		return append(routes, route{path: path, source: in, convert: convert, def: append(def, out.Present), maxRep: in.Repeats}), nil
	case in.IsCollection():
		def = append(def, out.Present) // It is there, but empty.
	}
	for _, child := range out.Children {
		var err error
		name := parquet.JoinPath(path, child.Name)
		source := in.Child(child.Name)
		switch {
		case source != nil:
			routes, err = appendRoutes(routes, source, child, name, def)
		case child.Required:
			err = parquet.MissingColumn(name)
		case out.Present == 0:
			routes = append(routes, make([]route, len(child.Leaves()))...)
		default:
			routes = appendNullRoutes(routes, in, child, name, append(slices.Clone(def), out.Present))
		}
		if err != nil {
			return nil, err
		}
	}
	return routes, nil
}

// appendNullRoutes makes every leaf of out null wherever in is reached. The last level of def stands for all above.
func appendNullRoutes(routes []route, in, out *parquet.Field, path string, def []int16) []route {
	source := in.Leaves()[0]
	for len(def) <= int(source.Present) {
		def = append(def, def[len(def)-1])
	}
	for range out.Leaves() {
		routes = append(routes, route{path: path, source: source, def: def, maxRep: in.Repeats})
	}
	return routes
}

// constant is a partition's value, as a column of the table's type holds it.
type constant struct {
	one parquet.Values // nil for null
}

// repeat appends the value, unless it is null.
func (c constant) repeat(to parquet.Values, times int) {
	for i := 0; c.one != nil && i < times; i++ {
		to.AppendFrom(c.one, 1)
	}
}

// fill makes a top-level column of so many rows.
func (c constant) fill(to *parquet.Column, rows int) {
	to.Reset()
	to.Def = appendZeros(to.Def, rows)
	for i := 0; c.one != nil && i < rows; i++ {
		to.Def[i] = to.Leaf.Present
	}
	c.repeat(to.Values, rows)
}

// newConstant reads a partition value in its canonical text.
func newConstant(leaf *parquet.Field, text *string) (constant, error) {
	if text == nil {
		return constant{}, nil
	}
	value, ok := packed.Parse(leaf.Stored.Type, *text)
	if !ok {
		return constant{}, fmt.Errorf("the partition's value %q is no %v", *text, leaf)
	}
	one := parquet.NewColumn(leaf)
	one.AppendPacked(&value)
	return constant{one.Values}, nil
}
