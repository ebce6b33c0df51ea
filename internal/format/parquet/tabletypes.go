package parquet

import (
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/model/table"
)

// uint64Digits is the precision of the decimal that holds an unsigned long.
const uint64Digits = 20

// tableType gives the narrowest type of a table that holds the leaf's values, if there is one.
func (t StoredType) tableType() (schema.Type, bool) {
	switch {
	case t.Bits > 64:
		return schema.DecimalOf(uint64Digits, 0), true
	case t.Kind == schema.Float:
		t.Bits = max(t.Bits, 32)
	}
	return t.Type, t.Kind != schema.Unknown && t.Precision <= schema.MaxPrecision
}

// deltaType gives the Delta type of a field.
func (f *Field) deltaType(path string) (schema.Type, error) {
	if f.Variant {
		return schema.Type{}, fmt.Errorf("column %q has type variant, which Weir's Delta tables cannot express", path)
	}
	var children schema.Schema
	for _, child := range f.Children {
		t, err := child.deltaType(JoinPath(path, child.Name))
		if err != nil {
			return t, err
		}
		children = append(children, schema.Field{Name: child.Name, Type: t, Required: child.Required})
	}
	switch f.Stored.Kind {
	case schema.Struct:
		return schema.StructOf(children), nil
	case schema.Array:
		return schema.ArrayOf(children[0].Type), nil
	case schema.Map:
		return schema.MapOf(children[0].Type, children[1].Type), nil
	}
	t, ok := f.Stored.tableType()
	if !ok {
		return schema.Type{}, fmt.Errorf("column %q has type %v, which Delta cannot express", path, f.Stored)
	}
	return t, nil
}

// TableTree gives the tree that valid columns are written as.
func TableTree(columns schema.Schema) *Field {
	root := deltaField(schema.Field{Type: schema.StructOf(columns), Required: true})
	root.Place(0)
	return root
}

func deltaField(column schema.Field) *Field {
	f := &Field{Name: column.Name, id: column.ID, Required: column.Required, Stored: StoredAs(column.Type)}
	for _, part := range column.Type.Fields {
		f.Children = append(f.Children, deltaField(part))
	}
	return f
}

// CheckIDs refuses a file that has field ids, unless they are those of the table. Iceberg's readers go by them.
func (info Info) CheckIDs(columns schema.Schema) error {
	if !info.HasIDs() {
		return nil
	}
	return checkIDs(info.Root, columns, "")
}

func checkIDs(parent *Field, columns schema.Schema, path string) error {
	for _, f := range parent.Children {
		name := JoinPath(path, f.Name)
		column, known := columns.Column(f.Name)
		if known && f.id != column.ID {
			return fmt.Errorf("column %q has the field id %d in the file and %d in the table", name, f.id, column.ID)
		}
		if err := checkIDs(f, column.Type.Fields, name); err != nil {
			return err
		}
	}
	return nil
}

// NameByID gives the fields below parent the names that the table has for their ids, and reports whether any changed. One that the
// table has dropped gets a name that no column can have.
func NameByID(parent *Field, columns schema.Schema) (renamed bool) {
	byID := make(map[int]*schema.Field, len(columns))
	for i, column := range columns {
		byID[column.ID] = &columns[i]
	}
	for _, f := range parent.Children {
		column := byID[f.id]
		switch {
		case f.id == 0 || parent.IsCollection() && column == nil:
		case column == nil:
			f.Name, renamed = f.Name+droppedMark, true
		default:
			renamed = NameByID(f, column.Type.Fields) || renamed || f.Name != column.Name
			f.Name = column.Name
			delete(byID, f.id)
		}
	}
	return renamed
}

// eachWithColumn visits the fields below parent that have a column of their id or, without ids, of their name.
func eachWithColumn(parent *Field, columns schema.Schema, visit func(*Field, *schema.Field)) {
	for _, f := range parent.Children {
		at := slices.IndexFunc(columns, func(c schema.Field) bool { return c.ID == f.id || f.id == 0 && c.Name == f.Name })
		if at >= 0 {
			visit(f, &columns[at])
			eachWithColumn(f, columns[at].Type.Fields, visit)
		}
	}
}

// AdoptTypes gives the fields that store a time, uuid or fixed of the table that type.
func AdoptTypes(root *Field, columns schema.Schema) {
	eachWithColumn(root, columns, func(f *Field, column *schema.Field) {
		if !column.Type.IsPlain() && f.Stored.stores(column.Type) {
			f.Stored, f.Quirk = StoredAs(column.Type), ""
		}
	})
}

// WithStoredNames returns columns with the file's names for those that Iceberg's writers store under other ones.
func (info Info) WithStoredNames(columns schema.Schema) schema.Schema {
	columns = columns.Clone()
	eachWithColumn(info.Root, columns, func(f *Field, column *schema.Field) {
		if !column.HasPlainName() {
			column.Name = f.Name
		}
	})
	return columns
}

// Traits tells what the file has, given that it fits a table. partitionColumns are those that its partition gives.
func (info Info) Traits(partitionColumns datafile.Partition) datafile.Traits {
	traits := datafile.HasPartitionColumns
	for name, value := range partitionColumns {
		if value != nil && !info.Schema.Has(name) {
			traits = 0
		}
	}
	if info.HasIDs() {
		traits |= datafile.HasIDs
	}
	return traits
}

// StatsFor gives the file's statistics as a table keeps them: by physical names. The file has some of the given columns, and its
// partition gives others.
func (info Info) StatsFor(t *table.Table, columns schema.Schema, partitionColumns datafile.Partition) jsontext.Value {
	stats := info.StatsIn(columns, slices.Collect(maps.Keys(partitionColumns)))
	if !t.Mapped() {
		return stats
	}
	first := t.Schemas.Physical(t.Schemas.AllFields(t.Schema)).ByID()
	physical := columns.Clone()
	for field := range physical.All() {
		field.Name = first[field.ID].Name
	}
	return datafile.RenameStats(stats, columns, physical)
}
