package datafile

import (
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/weir/weir/internal/model/strictjson"
)

// HiveNull stands for null in a folder's name.
const HiveNull = "__HIVE_DEFAULT_PARTITION__"

// Partition gives a value, or nil for null, for each partition column.
type Partition map[string]*string

// PartitionKey is a Partition as canonical JSON: equal partitions have equal keys.
type PartitionKey string

// Unpartitioned is the key of the partition that has no values.
const Unpartitioned PartitionKey = "{}"

// Key returns the partition's canonical form.
func (p Partition) Key() PartitionKey {
	if len(p) == 0 {
		return Unpartitioned
	}
	// By hand, because every added file needs its key and a map's encoding by reflection is slow.
	columns := make([]string, 0, 4)
	for column := range p {
		columns = append(columns, column)
	}
	slices.Sort(columns)
	key := make([]byte, 0, 64)
	for _, column := range columns {
		key = strictjson.AppendText(append(key, ','), column)
		key = append(key, ':')
		if p[column] == nil {
			key = append(key, "null"...)
		} else {
			key = strictjson.AppendText(key, *p[column])
		}
	}
	key[0] = '{'
	return PartitionKey(append(key, '}'))
}

// Values is the inverse of Key.
func (k PartitionKey) Values() Partition {
	values := Partition{}
	if strings.Contains(string(k), `\`) {
		_ = json.Unmarshal([]byte(k), &values) // a key is always made by Key
		return values
	}
	// Intake reads every file's key, and without escapes each quote starts or ends a string.
	for _, rest, more := strings.Cut(string(k), `"`); more; _, rest, more = strings.Cut(rest, `"`) {
		var column, value string
		column, rest, _ = strings.Cut(rest, `":`)
		values[column] = nil
		if strings.HasPrefix(rest, `"`) {
			value, rest, _ = strings.Cut(rest[1:], `"`)
			values[column] = &value
		}
	}
	return values
}

// EscapeSegment percent-encodes a column or value for a folder name. It also encodes a leading underscore: no path may
// start with one, and no value may read as HiveNull.
func EscapeSegment(s string) string {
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
		values[column] = FolderValue(value)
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

// FolderValue reads a value as a folder's name has it.
func FolderValue(escaped string) *string {
	if escaped == HiveNull {
		return nil
	}
	return new(unescapeSegment(escaped))
}
