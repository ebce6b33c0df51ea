package put

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/model/table"
)

// paddedCode matches a whole number whose leading zeros are likely to mean something, unlike those of month=01.
var paddedCode = regexp.MustCompile(`^0\d{2,}$`)

// spelled is a column's value in its canonical spelling.
type spelled struct{ column, value string }

// spellings remembers how the folders have spelled each partition value.
type spellings map[spelled]string

// add refuses a value that loses digits, or that another folder spells in another way.
func (s spellings) add(column, given, canonical string) error {
	earlier, seen := s[spelled{column, canonical}]
	switch {
	case given != canonical && paddedCode.MatchString(given):
		return fmt.Errorf("its folder %s=%s would become %s, since the column is a number: make it a string, or rename the folder", column, given, canonical)
	case seen && earlier != given:
		return fmt.Errorf("the folders %s=%s and %s=%s would become one partition: rename one of them", column, earlier, column, given)
	}
	s[spelled{column, canonical}] = given
	return nil
}

// findPartition reads the file's partition from its folders.
func (f *file) findPartition(t *table.Table, seen spellings) error {
	names := t.PartitionNames()
	columns, values := datafile.PartitionInPath(f.Path)
	for _, name := range columns {
		switch {
		case slices.Contains(names, name):
			if t.Schema != nil && values[name] != nil && *values[name] == "" {
				values[name] = nil // as Hive and Delta read it
			}
		case t.Schema == nil || f.found.Schema.Has(name):
			delete(values, name)
		default:
			return lostFolder(name, t)
		}
	}
	for _, name := range names {
		if !slices.Contains(columns, name) {
			return fmt.Errorf("it lies in no folder %s=…, but the table's partition columns are %q", name, t.PartitionBy)
		}
	}
	partition, err := t.NormalizePartition(maps.Clone(values))
	if err != nil {
		return fmt.Errorf("its partition %w", err)
	}
	for _, name := range names {
		if values[name] == nil {
			continue
		}
		if err := seen.add(name, *values[name], *partition[name]); err != nil {
			return err
		}
	}
	f.Partition = api.Partition(partition)
	return nil
}

func lostFolder(name string, t *table.Table) error {
	return fmt.Errorf("the value of its folder %s=… would be lost, since the table's partition columns are %q", name, t.PartitionBy)
}

// inferType picks a partition column's type from its folders. Only a type that gives every value back as it is
// spelled will do, so "007" is a string.
func inferType(column string, files []*file) schema.Type {
	seen, dates, longs := false, true, true
	for _, f := range files {
		_, values := datafile.PartitionInPath(f.Path)
		value := values[column]
		if value != nil && *value != "" {
			_, dateErr := time.Parse(time.DateOnly, *value)
			n, _ := strconv.ParseInt(*value, 10, 64)
			seen = true
			dates = dates && dateErr == nil
			longs = longs && strconv.FormatInt(n, 10) == *value
		}
	}
	switch {
	case seen && dates:
		return schema.Named("date")
	case seen && longs:
		return schema.Named("long")
	}
	return schema.Named("string")
}
