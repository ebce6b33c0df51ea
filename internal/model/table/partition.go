package table

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/transform"
)

const (
	// outputNameBytes is the room that a partition's folder must leave for the names of jobs' outputs.
	outputNameBytes = 100
	// maxSegmentBytes is the longest folder name that MinIO stores.
	maxSegmentBytes = 255
)

// Folder is the partition's Hive-style folder, such as "day=2001-01-01/". It is empty for an unpartitioned table.
func (t *Table) Folder(p datafile.Partition) string {
	var folder strings.Builder
	for _, field := range t.FieldsOfSpec(t.firstSpecOf(p)) {
		mark, value := "=", datafile.HiveNull
		if t.hasOwnFolder(field) {
			mark = "-"
		}
		if p[field.Name] != nil {
			value = datafile.EscapeSegment(*p[field.Name])
		}
		folder.WriteString(datafile.EscapeSegment(field.Name) + mark + value + "/")
	}
	return folder.String()
}

// hasOwnFolder reports whether a field's folders are named with a dash. Polars refuses a Delta table with partition columns if a
// path has a col=value folder of another name.
func (t *Table) hasOwnFolder(field transform.Field) bool {
	if t.Specs == nil && !isTransform(field) {
		return false
	}
	columns := slices.DeleteFunc(t.FieldsOfSpec(0), isTransform)
	return len(columns) > 0 && !slices.Contains(columns, field)
}

// PartitionOfPath reads a partition from the folders of a path. It is of the spec that uses most of them.
func (t *Table) PartitionOfPath(path string) (datafile.Partition, error) {
	best, err := t.partitionOfPath(path, t.PartitionFields())
	for id := range t.Specs {
		other, otherErr := t.partitionOfPath(path, t.FieldsOfSpec(id))
		if otherErr == nil && (err != nil || len(other) > len(best)) {
			best, err = other, nil
		}
	}
	return best, err
}

func (t *Table) partitionOfPath(path string, fields []transform.Field) (datafile.Partition, error) {
	if len(fields) == 0 {
		return nil, nil
	}
	columns, values := datafile.PartitionInPath(path)
	for _, column := range columns {
		if !slices.ContainsFunc(fields, func(f transform.Field) bool { return f.Name == column }) {
			delete(values, column)
		}
	}
	for _, field := range fields {
		_, ok := values[field.Name]
		ok = ok || (isTransform(field) || t.hasOwnFolder(field)) && readOwnFolder(path, field.Name, values)
		if !ok {
			return nil, fault.Invalidf("is missing, and the path %q has no folder %s=…", path, field.Name)
		}
	}
	return values, nil
}

// readOwnFolder finds a field's value in a folder that is named with a dash.
func readOwnFolder(path, name string, into datafile.Partition) bool {
	for segment := range strings.SplitSeq(path[:strings.LastIndexByte(path, '/')+1], "/") {
		value, ok := strings.CutPrefix(segment, datafile.EscapeSegment(name)+"-")
		if ok {
			into[name] = datafile.FolderValue(value)
			return true
		}
	}
	return false
}

// CheckFolders refuses a file whose folders name another partition than its own. Some readers go by the folders.
func (t *Table) CheckFolders(file datafile.File) error {
	_, inPath := datafile.PartitionInPath(file.Path)
	own := file.Partition.Values()
	for _, field := range t.FieldsOf(own) {
		name := field.Name
		value, named := inPath[name]
		if value != nil && *value == "" && field.Kind == transform.Identity {
			value = nil
		}
		if value != nil {
			column, _ := t.Schema.Column(field.Source)
			canonical, _ := field.Canonical(column.Type, *value)
			value = &canonical
		}
		if named && (datafile.Partition{name: value}).Key() != (datafile.Partition{name: own[name]}).Key() {
			return fault.Invalidf("lies in a folder %s=… that disagrees with its partition", name)
		}
	}
	return nil
}

// NormalizePartition checks p against one of the table's specs, and encodes each of its values in the one canonical way.
func (t *Table) NormalizePartition(p datafile.Partition) (datafile.Partition, error) {
	fields := t.FieldsOf(p)
	names := namesOf(fields)
	for name := range p {
		if !slices.Contains(names, name) {
			return nil, fault.Invalidf("names %.80q, but partitionBy is %q%s", name, t.PartitionBy, t.namesHint())
		}
	}
	if len(names) == 0 {
		return nil, nil
	}
	length := 0
	for i, name := range names {
		given, ok := p[name]
		if !ok {
			return nil, fault.Invalidf("lacks the column %q", name)
		}
		value, err := t.NormalizeValue(fields[i], given)
		if err != nil {
			return nil, err
		}
		length += len(name) + 1
		if value != nil {
			p[name] = value
			length += len(*value)
		}
	}
	// Escaping at most triples a length, so a short partition needs no closer look.
	if 3*length+len(datafile.HiveNull)*len(p) < maxSegmentBytes {
		return p, nil
	}
	return p, t.checkFolder(p)
}

func (t *Table) namesHint() string {
	if slices.Equal(t.PartitionNames(), t.PartitionBy) {
		return ""
	}
	return fmt.Sprintf(", with the fields %q", t.PartitionNames())
}

// NormalizeValue is NormalizePartition for one field.
func (t *Table) NormalizeValue(field transform.Field, value *string) (*string, error) {
	column, _ := t.Schema.Column(field.Source)
	switch {
	case value == nil && column.Required:
		return nil, fault.Invalidf("value of %q is null, but the column is not nullable", field.Name)
	case value != nil && !ident.IsText(*value):
		return nil, fault.Invalidf("value of %q must be UTF-8 without NUL", field.Name)
	case value == nil || t.Schema == nil:
		return value, nil
	case *value == "" && field.Kind == transform.Identity:
		return nil, fault.Invalidf("value of %q is empty, which Delta reads as null: send null", field.Name)
	}
	canonical, ok := field.Canonical(column.Type, *value)
	switch {
	case ok:
		return &canonical, nil
	case field.Kind == transform.Identity:
		return nil, fault.Invalidf("value %.80q of %q is not a %v", *value, field.Name, column.Type)
	}
	return nil, fault.Invalidf("value %.80q of %q is none that %v gives, such as %s", *value, field.Name, field, field.Example())
}

// checkFolder refuses a partition into which no job could write.
func (t *Table) checkFolder(p datafile.Partition) error {
	folder := t.Folder(p)
	room := objectkey.MaxKeyBytes - outputNameBytes - len(t.Location.Key)
	if len(folder) > room {
		return fault.Invalidf("is too long: its folder would have %d bytes, and there is room for %d", len(folder), room)
	}
	for segment := range strings.SplitSeq(folder, "/") {
		if len(segment) > maxSegmentBytes {
			return fault.Invalidf("is too long: the folder %.40q… would have over %d bytes", segment, maxSegmentBytes)
		}
	}
	return nil
}
