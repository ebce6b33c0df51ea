package put

import (
	"fmt"
	"slices"

	"github.com/weir/weir/internal/core/schema"
	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/internal/format/delta"
	"github.com/weir/weir/internal/format/parquet"
)

// fit returns the table as the files need it, and gives each file its partition. The fields that the table lacks have no
// ids. source is set if the files are those of a Delta table. It sends nothing.
func fit(t table.Table, exists bool, source *delta.Source, files []*file) (_ table.Table, err error) {
	faults := make([]error, len(files))
	if !exists {
		t.PartitionBy, _ = table.PartitionInPath(files[0].Path)
	}
	if !exists || t.Schema != nil {
		if t.Schema, err = withSource(t.Schema, source); err != nil {
			return t, err
		}
		for i, f := range files {
			united, err := parquet.Union(t.Schema, f.found.Schema.Nullable())
			if err != nil {
				faults[i] = fmt.Errorf("%s does not agree with the table or the files before it: %w", f.name(), err)
				continue
			}
			t.Schema = united
		}
		t.Schema = withAllTypes(t, files)
	}
	seen := spellings{}
	for i, f := range files {
		if faults[i] == nil {
			if err := fitFile(&t, f, seen); err != nil {
				faults[i] = fmt.Errorf("%s: %w", f.name(), err)
			}
		}
	}
	return t, refusal(faults)
}

// withSource takes over a Delta table's columns. Only a new table can also take over which of them are nullable.
func withSource(columns schema.Schema, source *delta.Source) (schema.Schema, error) {
	switch {
	case source == nil:
		return columns, nil
	case columns == nil:
		return source.Schema, nil
	}
	united, err := parquet.Union(columns, source.Schema.Nullable())
	if err != nil {
		return nil, fmt.Errorf("the Delta table does not agree with the table: %w", err)
	}
	return united, nil
}

// withAllTypes adds the partition columns that no file has. A column to which nothing gives a type becomes a string, as
// such columns mostly come from pandas objects.
func withAllTypes(t table.Table, files []*file) schema.Schema {
	columns := t.Schema.Clone()
	for _, name := range t.PartitionBy {
		if !columns.Has(name) {
			columns = append(columns, schema.Field{Name: name, Type: inferType(name, files)})
		}
	}
	for field := range columns.All() {
		if field.Type.Name == parquet.Untyped {
			field.Type.Name = "string"
		}
	}
	return columns
}

func fitFile(t *table.Table, f *file, seen spellings) error {
	if err := t.Location.CheckPath(f.Path); err != nil {
		return fmt.Errorf("its path %w", err)
	}
	if t.Schema != nil {
		if err := parquet.Fits(typedAs(f.found.Schema, t.Schema), t.Schema, t.PartitionBy); err != nil {
			return err
		}
	}
	return f.findPartition(t, seen)
}

// newFields names the fields that have no id yet, leaving out those inside them.
func newFields(fields schema.Schema, prefix string) (names []string) {
	for _, field := range fields {
		if field.ID == 0 {
			names = append(names, prefix+field.Name)
			continue
		}
		names = slices.Concat(names, newFields(field.Type.Fields, prefix+field.Name+"."))
	}
	return names
}
