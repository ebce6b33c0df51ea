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
	// Polars refuses a Delta table with partition columns if a path has a col=value folder of another name.
	mixed := t.Transformed() && len(t.PartitionColumns()) > 0
	var folder strings.Builder
	for _, name := range t.PartitionNames() {
		mark, value := "=", datafile.HiveNull
		if mixed && !t.Schema.Has(name) {
			mark = "-"
		}
		if p[name] != nil {
			value = datafile.EscapeSegment(*p[name])
		}
		folder.WriteString(datafile.EscapeSegment(name) + mark + value + "/")
	}
	return folder.String()
}

// PartitionOfPath reads a partition from the folders of a path.
func (t *Table) PartitionOfPath(path string) (datafile.Partition, error) {
	if len(t.PartitionBy) == 0 {
		return nil, nil
	}
	names := t.PartitionNames()
	columns, values := datafile.PartitionInPath(path)
	for _, column := range columns {
		if !slices.Contains(names, column) {
			delete(values, column)
		}
	}
	for _, name := range names {
		_, ok := values[name]
		if !ok && !t.readOwnFolder(path, name, values) {
			return nil, fault.Invalidf("is missing, and the path %q has no folder %s=…", path, name)
		}
	}
	return values, nil
}

// readOwnFolder finds a transform's value in a folder such as Folder makes beside partition columns.
func (t *Table) readOwnFolder(path, name string, into datafile.Partition) bool {
	if t.Schema == nil || t.Schema.Has(name) {
		return false
	}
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
	for _, field := range t.PartitionFields() {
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

// NormalizePartition checks p against the partition columns, and encodes each of its values in the one canonical way.
func (t *Table) NormalizePartition(p datafile.Partition) (datafile.Partition, error) {
	names := t.PartitionNames()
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
		value, err := t.NormalizeValue(t.partitionField(t.PartitionBy[i]), given)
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
	if !t.Transformed() {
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
