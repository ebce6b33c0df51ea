package main

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/model/transform"
)

const nullValue = "__HIVE_DEFAULT_PARTITION__"

// parsePartition reads COLUMN=VALUE pairs joined by slashes, as in a path.
func parsePartition(text string) (api.Partition, error) {
	partition := api.Partition{}
	for pair := range strings.SplitSeq(strings.TrimSuffix(text, "/"), "/") {
		column, value, found := strings.Cut(pair, "=")
		if !found || column == "" {
			return nil, fmt.Errorf("--partition must look like day=2026-01-01 or day=2026-01-01/region=eu, not %q", text)
		}
		partition[unescape(column)] = nil
		if value != nullValue {
			partition[unescape(column)] = new(unescape(value))
		}
	}
	return partition, nil
}

// unescape leaves text that is not percent-encoded as it is.
func unescape(text string) string {
	decoded, err := url.PathUnescape(text)
	if err == nil {
		return decoded
	}
	return text
}

var partitionEscapes = strings.NewReplacer("%", "%25", "/", "%2F", "=", "%3D")

// formatPartition writes what parsePartition reads.
func formatPartition(partition api.Partition) string {
	var pairs []string
	for _, column := range slices.Sorted(maps.Keys(partition)) {
		value := nullValue
		if partition[column] != nil {
			value = partitionEscapes.Replace(*partition[column])
		}
		pairs = append(pairs, partitionEscapes.Replace(column)+"="+value)
	}
	return strings.Join(pairs, "/")
}

const partitionByUsage = "a new table's partitions: columns, or " + transform.Forms

// splitList splits each value of a flag at the commas that stand outside parentheses.
func splitList(values []string) (items []string) {
	for _, value := range values {
		start, depth := 0, 0
		for i, r := range value + "," {
			switch {
			case r == '(':
				depth++
			case r == ')':
				depth--
			case r == ',' && (depth <= 0 || i == len(value)):
				items = append(items, strings.TrimSpace(value[start:i]))
				start = i + 1
			}
		}
	}
	return items
}
