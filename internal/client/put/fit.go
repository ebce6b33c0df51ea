package put

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/schema"
	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/internal/format/parquet"
)

// fit returns the table as the files need it, and gives each file its partition. It sends nothing.
func fit(t table.Table, exists bool, files []*file) (table.Table, error) {
	faults := make([]error, len(files))
	if !exists {
		t.PartitionBy, _ = table.PartitionInPath(files[0].Path)
	}
	if !exists || t.Schema != nil {
		var added schema.Schema
		for i, f := range files {
			unknown := slices.DeleteFunc(slices.Clone(f.schema), func(c schema.Field) bool { return hasColumn(t.Schema, c.Name) })
			united, err := parquet.Union(added, unknown)
			if err != nil {
				faults[i] = fmt.Errorf("%s does not agree with the files before it: %w", f.name, err)
				continue
			}
			added = united
		}
		for _, name := range t.PartitionBy {
			if !exists && !hasColumn(added, name) {
				added = append(added, schema.Field{Name: name, Type: inferType(name, files)})
			}
		}
		var err error
		if t.Schema, err = parquet.Union(t.Schema, added); err != nil {
			return t, err
		}
	}
	for i, f := range files {
		if faults[i] == nil {
			if err := fitFile(&t, f); err != nil {
				faults[i] = fmt.Errorf("%s: %w", f.name, err)
			}
		}
	}
	return t, refusal(faults)
}

func hasColumn(columns schema.Schema, name string) bool {
	_, ok := columns.Column(name)
	return ok
}

func fitFile(t *table.Table, f *file) error {
	if err := t.Location.CheckPath(f.Path); err != nil {
		return fmt.Errorf("its path %w", err)
	}
	if err := parquet.Fits(f.schema, t.Schema, t.PartitionBy); err != nil {
		return err
	}
	columns, values := table.PartitionInPath(f.Path)
	for _, name := range columns {
		switch {
		case slices.Contains(t.PartitionBy, name):
			if t.Schema != nil && values[name] != nil && *values[name] == "" {
				values[name] = nil // as Hive and Delta read it
			}
		case t.Schema == nil || hasColumn(f.schema, name):
			delete(values, name)
		default:
			return fmt.Errorf("the value of its folder %s=… would be lost, since the table's partition columns are %q", name, t.PartitionBy)
		}
	}
	for _, name := range t.PartitionBy {
		if !slices.Contains(columns, name) {
			return fmt.Errorf("it lies in no folder %s=…, but the table's partition columns are %q", name, t.PartitionBy)
		}
	}
	partition, err := t.NormalizePartition(values)
	if err != nil {
		return fmt.Errorf("its partition %w", err)
	}
	f.Partition = api.Partition(partition)
	return f.dropStats(t.PartitionBy)
}

// dropStats leaves out the stats of columns whose values readers take from the partition instead.
func (f *file) dropStats(columns []string) error {
	if f.Stats == nil || !slices.ContainsFunc(columns, func(name string) bool { return hasColumn(f.schema, name) }) {
		return nil
	}
	var stats table.Stats
	err := json.Unmarshal(f.Stats, &stats)
	if err != nil {
		return err
	}
	for _, name := range columns {
		delete(stats.MinValues, name)
		delete(stats.MaxValues, name)
		delete(stats.NullCount, name)
	}
	f.Stats, err = json.Marshal(stats, json.Deterministic(true))
	return err
}

// inferType picks a partition column's type from its folders. Only a type that gives every value back as it is
// spelled will do, so "007" is a string.
func inferType(column string, files []*file) schema.Type {
	seen, dates, longs := false, true, true
	for _, f := range files {
		_, values := table.PartitionInPath(f.Path)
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
		return schema.Type{Name: "date"}
	case seen && longs:
		return schema.Type{Name: "long"}
	}
	return schema.Type{Name: "string"}
}
