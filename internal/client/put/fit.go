package put

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/weir/weir/internal/format/delta"
	"github.com/weir/weir/internal/format/parquet"
	"github.com/weir/weir/internal/format/rows"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/transform"
)

// fit returns the table as the files need it, and gives each file its partition. The fields that the table lacks have no
// ids. source is set if the files are those of a Delta table. It sends nothing.
func fit(t table.Table, exists bool, source *delta.Source, files []*file) (table.Table, error) {
	t = withPartitions(t, exists, files)
	var faults []error
	t.Schema, faults = unite(t, exists, source, files)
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

// withPartitions gives a new table those of the files' folders, unless it has been given any.
func withPartitions(t table.Table, exists bool, files []*file) table.Table {
	if !exists && t.PartitionBy == nil {
		t.PartitionBy, _ = datafile.PartitionInPath(files[0].Path)
	}
	return t
}

// unite returns the columns that hold the table's rows and those of the files, and for each file why it does not fit, if so.
func unite(t table.Table, exists bool, source *delta.Source, files []*file) (_ schema.Schema, faults []error) {
	faults = make([]error, len(files)+1)
	if exists && t.Schema == nil {
		return nil, faults
	}
	t.Schema, faults[len(files)] = withSource(t.Schema, source)
	for i, f := range files {
		united, err := parquet.Union(t.Schema, f.found.Schema.Nullable())
		if err != nil {
			faults[i] = fmt.Errorf("%s does not agree with the table or the files before it: %w", f.name(), err)
			continue
		}
		t.Schema = united
	}
	return withAllTypes(t, exists, files), faults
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
		return columns, fmt.Errorf("the Delta table does not agree with the table: %w", err)
	}
	return united, nil
}

// withAllTypes gives a new table the columns that only folders have. A column to which nothing gives a type becomes a string, as
// such columns mostly come from pandas objects.
func withAllTypes(t table.Table, exists bool, files []*file) schema.Schema {
	columns := t.Schema.Clone()
	var inFolders []string
	if !exists && !files[0].wasSplit {
		inFolders, _ = datafile.PartitionInPath(files[0].Path)
	}
	for _, name := range inFolders {
		isTransform := func(entry string) bool {
			field, ok := transform.Parse(entry)
			return ok && field.Name == name
		}
		if !columns.Has(name) && !slices.ContainsFunc(t.PartitionBy, isTransform) {
			columns = append(columns, schema.Field{Name: name, Type: inferType(name, files)})
		}
	}
	for field := range columns.All() {
		if field.Type.Kind == schema.Void {
			field.Type = schema.Type{Kind: schema.String}
		}
	}
	return columns
}

func fitFile(t *table.Table, f *file, seen spellings) error {
	if err := t.Location.CheckPath(f.Path); err != nil {
		return fmt.Errorf("its path %w", err)
	}
	if t.Schema != nil {
		if err := cmp.Or(f.found.CheckRenames(t), parquet.Fits(typedAs(f.found.Schema, t.Schema), t.Schema, t.PartitionColumns())); err != nil {
			return err
		}
	}
	if f.wasSplit {
		return nil
	}
	if err := f.findPartition(t, seen); err != nil {
		return err
	}
	return rows.CheckBounds(t, datafile.Partition(f.Partition), f.found.Stats, f.Rows)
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
