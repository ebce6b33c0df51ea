package parquet

import (
	"slices"

	"github.com/weir/weir/internal/model/datafile"
)

// route says how to fill one leaf column of the output from a file.
//
// If the file lacks the leaf but has a struct around it, source is another leaf of that struct: its levels tell
// which of the enclosing structs and lists are null or empty, and its values are not used.
type route struct {
	path     string
	source   *field    // nil if the file lacks the leaf and nothing around it can be null
	convert  converter // nil if the file lacks the leaf
	def      []int16   // the output's definition level for each of the source's, or -1 for a null it cannot hold
	maxRep   int16     // slots that repeat deeper than this are the source's own
	constant constant  // what fills the leaf if there is no source
}

// findRoutes fits a file's tree to the output's. The file's copies of partition columns are not read: those that the
// output has get the partition's values, which are the ones that readers show.
func findRoutes(file, out *field, partition datafile.Partition) ([]route, error) {
	inPartition := func(f *field) bool {
		_, ok := partition[f.name]
		return ok
	}
	read, filled := *file, *out
	read.children = slices.DeleteFunc(slices.Clone(file.children), inPartition)
	filled.children = slices.DeleteFunc(slices.Clone(out.children), inPartition)
	routes, err := appendRoutes(nil, &read, &filled, "", nil)
	if err != nil {
		return nil, err
	}
	for _, column := range out.children {
		if !inPartition(column) {
			continue
		}
		value, err := newConstant(column, partition[column.name])
		if err != nil {
			return nil, err
		}
		routes = slices.Insert(routes, column.column, route{path: column.name, constant: value})
	}
	return routes, nil
}

// appendRoutes adds the routes of the leaves of out. def translates the levels at which the two are not reached.
func appendRoutes(routes []route, in, out *field, path string, def []int16) ([]route, error) {
	def = slices.Clone(def)
	if !in.required {
		if out.required {
			def = append(def, -1)
		} else {
			def = append(def, out.present-1)
		}
	}
	switch {
	case in.isNull():
		return appendNullRoutes(routes, in, out, path, append(def, -1)), nil
	case (in.leaf.Nested() || out.leaf.Nested()) && in.leaf.Kind != out.leaf.Kind, in.variant != out.variant:
		return nil, wrongType(path, in, out)
	case !in.leaf.Nested():
		convert := newConverter(in.leaf, out.leaf)
		if convert == nil {
			return nil, wrongType(path, in, out)
		}
		return append(routes, route{path: path, source: in, convert: convert, def: append(def, out.present), maxRep: in.repeats}), nil
	case in.isCollection():
		def = append(def, out.present) // It is there, but empty.
	}
	for _, child := range in.children {
		if out.child(child.name) == nil {
			return nil, unknownColumn(join(path, child.name))
		}
	}
	for _, child := range out.children {
		var err error
		name := join(path, child.name)
		source := in.child(child.name)
		switch {
		case source != nil:
			routes, err = appendRoutes(routes, source, child, name, def)
		case child.required:
			err = missingColumn(name)
		case out.present == 0:
			routes = append(routes, make([]route, len(child.leaves()))...)
		default:
			routes = appendNullRoutes(routes, in, child, name, append(slices.Clone(def), out.present))
		}
		if err != nil {
			return nil, err
		}
	}
	return routes, nil
}

// appendNullRoutes makes every leaf of out null wherever in is reached. The last level of def stands for all above.
func appendNullRoutes(routes []route, in, out *field, path string, def []int16) []route {
	source := in.leaves()[0]
	for len(def) <= int(source.present) {
		def = append(def, def[len(def)-1])
	}
	for range out.leaves() {
		routes = append(routes, route{path: path, source: source, def: def, maxRep: in.repeats})
	}
	return routes
}
