package table

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/weir/weir/internal/core/fault"
	"github.com/weir/weir/internal/core/transform"
)

const (
	hiveNull = "__HIVE_DEFAULT_PARTITION__"
	// outputNameBytes is the room that a partition's folder must leave for the names of jobs' outputs.
	outputNameBytes = 100
	// maxSegmentBytes is the longest folder name that MinIO stores.
	maxSegmentBytes = 255
)

// Partition gives a value, or nil for null, for each partition column.
type Partition map[string]*string

// PartitionKey is a Partition as canonical JSON: equal partitions have equal keys.
type PartitionKey string

// Key returns the partition's canonical form.
func (p Partition) Key() PartitionKey {
	if len(p) == 0 {
		return "{}"
	}
	// By hand, because every added file needs its key and a map's encoding by reflection is slow.
	columns := make([]string, 0, 4)
	for column := range p {
		columns = append(columns, column)
	}
	slices.Sort(columns)
	key := make([]byte, 0, 64)
	for _, column := range columns {
		key = appendText(append(key, ','), column)
		key = append(key, ':')
		if p[column] == nil {
			key = append(key, "null"...)
		} else {
			key = appendText(key, *p[column])
		}
	}
	key[0] = '{'
	return PartitionKey(append(key, '}'))
}

// Values is the inverse of Key.
func (k PartitionKey) Values() Partition {
	values := Partition{}
	_ = json.Unmarshal([]byte(k), &values) // a key is always made by Key
	return values
}

// Folder is the partition's Hive-style folder, such as "day=2001-01-01/". It is empty for an unpartitioned table.
func (t *Table) Folder(p Partition) string {
	// Polars refuses a Delta table with partition columns if a path has a col=value folder of another name.
	mixed := t.Transformed() && len(t.PartitionColumns()) > 0
	var folder strings.Builder
	for _, name := range t.PartitionNames() {
		mark, value := "=", hiveNull
		if mixed && !t.Schema.Has(name) {
			mark = "-"
		}
		if p[name] != nil {
			value = escapeSegment(*p[name])
		}
		folder.WriteString(escapeSegment(name) + mark + value + "/")
	}
	return folder.String()
}

// escapeSegment percent-encodes a column or value for a folder name. It also encodes a leading underscore: no path may
// start with one, and no value may read as hiveNull.
func escapeSegment(s string) string {
	escaped := strings.ReplaceAll(url.QueryEscape(s), "+", "%20")
	rest, ok := strings.CutPrefix(escaped, "_")
	if ok {
		return "%5F" + rest
	}
	return escaped
}

// PartitionInPath reads the columns and values that a path's col=value folders name, in order.
func PartitionInPath(path string) (columns []string, values Partition) {
	values = Partition{}
	for segment := range strings.SplitSeq(path[:strings.LastIndexByte(path, '/')+1], "/") {
		column, value, ok := strings.Cut(segment, "=")
		if !ok || column == "" {
			continue
		}
		column = unescapeSegment(column)
		_, seen := values[column]
		if !seen {
			columns = append(columns, column)
		}
		values[column] = folderValue(value)
	}
	return columns, values
}

// unescapeSegment takes text that is no valid escape literally, as Hive does.
func unescapeSegment(s string) string {
	plain, err := url.PathUnescape(s)
	if err == nil {
		return plain
	}
	return s
}

func (t *Table) partitionOfPath(path string) (Partition, error) {
	if len(t.PartitionBy) == 0 {
		return nil, nil
	}
	names := t.PartitionNames()
	columns, values := PartitionInPath(path)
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
func (t *Table) readOwnFolder(path, name string, into Partition) bool {
	if t.Schema == nil || t.Schema.Has(name) {
		return false
	}
	for segment := range strings.SplitSeq(path[:strings.LastIndexByte(path, '/')+1], "/") {
		value, ok := strings.CutPrefix(segment, escapeSegment(name)+"-")
		if ok {
			into[name] = folderValue(value)
			return true
		}
	}
	return false
}

func folderValue(escaped string) *string {
	if escaped == hiveNull {
		return nil
	}
	return new(unescapeSegment(escaped))
}

// CheckFolders refuses a file whose folders name another partition than its own. Some readers go by the folders.
func (t *Table) CheckFolders(file File) error {
	_, inPath := PartitionInPath(file.Path)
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
		if named && (Partition{name: value}).Key() != (Partition{name: file.Partition[name]}).Key() {
			return fault.Invalidf("lies in a folder %s=… that disagrees with its partition", name)
		}
	}
	return nil
}

// NormalizePartition checks p against the partition columns, and spells each of its values in the one canonical way.
func (t *Table) NormalizePartition(p Partition) (Partition, error) {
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
	if 3*length+len(hiveNull)*len(p) < maxSegmentBytes {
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
	case value != nil && !isText(*value):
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
func (t *Table) checkFolder(p Partition) error {
	folder := t.Folder(p)
	room := MaxKeyBytes - outputNameBytes - len(t.Location.Key)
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
