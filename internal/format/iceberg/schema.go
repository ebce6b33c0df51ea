// Package iceberg encodes tables as Iceberg's format version 2, and reads what its clients send.
package iceberg

import (
	"fmt"
	"regexp"
	"slices"

	ice "github.com/apache/iceberg-go"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/model/table"
)

var (
	types = ice.PrimitiveTypes
	// primitives has all of Weir's but decimal and fixed. Iceberg has no integers narrower than 32 bits.
	primitives = map[string]ice.Type{
		"boolean": types.Bool, "byte": types.Int32, "short": types.Int32, "integer": types.Int32, "long": types.Int64,
		"float": types.Float32, "double": types.Float64, "string": types.String, "binary": types.Binary,
		"date": types.Date, "timestamp": types.TimestampTz, "timestamp_ntz": types.Timestamp, "time": types.Time, "uuid": types.UUID,
	}
	avroName = regexp.MustCompile(`^[A-Za-z_]\w*$`)
)

// schemaOf gives one of the table's schemas.
func schemaOf(t *table.Table, id int) *ice.Schema {
	columns := t.SchemaAt(id)
	fields := columns.ByID()
	identifiers := t.Catalog.IdentifierIDs
	if t.Keyed() && len(identifiers) == 0 {
		identifiers, _ = t.KeyIDs()
	}
	identifiers = slices.DeleteFunc(append([]int{}, identifiers...), func(id int) bool { return fields[id] == nil || !fields[id].Required })
	return ice.NewSchemaWithIdentifiers(id, identifiers, fieldsOf(columns, t.Catalog.Docs)...)
}

func fieldsOf(columns schema.Schema, docs map[int]string) []ice.NestedField {
	fields := make([]ice.NestedField, len(columns))
	for i, column := range columns {
		fields[i] = ice.NestedField{ID: column.ID, Name: column.Name, Required: column.Required, Doc: docs[column.ID], Type: typeOf(column.Type, docs)}
	}
	return fields
}

func typeOf(t schema.Type, docs map[int]string) ice.Type {
	parts := fieldsOf(t.Fields, docs)
	switch t.Kind {
	case schema.Struct:
		return &ice.StructType{FieldList: parts}
	case schema.Array:
		return &ice.ListType{ElementID: parts[0].ID, Element: parts[0].Type, ElementRequired: parts[0].Required}
	case schema.Map:
		return &ice.MapType{KeyID: parts[0].ID, KeyType: parts[0].Type, ValueID: parts[1].ID, ValueType: parts[1].Type, ValueRequired: parts[1].Required}
	case schema.Decimal:
		return ice.DecimalTypeOf(t.Precision, t.Scale)
	}
	if t.Length > 0 && !t.UUID {
		return ice.FixedTypeOf(t.Length)
	}
	return primitives[t.Name()]
}

// columnsOf reads a client's fields, and puts their descriptions into docs. known are the table's, whose narrow integers stay.
func columnsOf(fields []ice.NestedField, known schema.Schema, docs map[int]string) (schema.Schema, error) {
	columns := make(schema.Schema, len(fields))
	for i, field := range fields {
		old, _ := known.ColumnByID(field.ID)
		if field.InitialDefault != nil || field.WriteDefault != nil {
			return nil, fault.Invalidf("the column %.80q has a default, which needs format version 3: leave it out", field.Name)
		}
		t, err := columnType(field, old.Type, docs)
		if err != nil {
			return nil, err
		}
		columns[i] = schema.Field{ID: field.ID, Name: field.Name, Required: field.Required, Type: t}
		if field.Doc != "" {
			docs[field.ID] = field.Doc
		}
	}
	return columns, nil
}

func columnType(field ice.NestedField, known schema.Type, docs map[int]string) (t schema.Type, err error) {
	nested, isNested := field.Type.(ice.NestedType)
	switch given := field.Type.(type) {
	case *ice.StructType:
		t.Kind = schema.Struct
	case *ice.ListType:
		t.Kind = schema.Array
	case *ice.MapType:
		t.Kind = schema.Map
	case ice.DecimalType:
		t = schema.Named(fmt.Sprintf("decimal(%d,%d)", given.Precision(), given.Scale()))
	case ice.FixedType:
		t = schema.Named(fmt.Sprintf("fixed(%d)", given.Len()))
	case ice.Int32Type:
		t = schema.Named("integer")
		if isNarrow(known) {
			t = known
		}
	default:
		for name, primitive := range primitives {
			if field.Type != nil && primitive.Equals(field.Type) {
				t = schema.Named(name)
			}
		}
	}
	if t.Name() == "" {
		return t, fault.Invalidf("the column %.80q has the type %v, which needs format version 3: use a string, binary, long or timestamp", field.Name, field.Type)
	}
	if isNested {
		t.Fields, err = columnsOf(nested.Fields(), known.Fields, docs)
	}
	return t, err
}

func isNarrow(t schema.Type) bool { return t.Kind == schema.Integer && t.Bits < 32 }

// CheckWritable refuses a table whose files Iceberg's writers would make wrongly for its other readers.
func CheckWritable(t *table.Table) error {
	for field := range t.Schema.All() {
		if isNarrow(field.Type) {
			return fault.Invalidf("the column %q is a %s, which Iceberg's writers would store as an int: widen it to integer, or write through Weir's own API", field.Name, field.Type)
		}
	}
	return nil
}

// NeedsMapping reports whether Iceberg's writers store a column of the table under a name by which Delta's readers would not find it.
func NeedsMapping(t *table.Table) bool {
	for field := range t.Schema.All() {
		if !field.HasPlainName() {
			return !t.Mapped()
		}
	}
	return false
}

// mappedField lets readers find the columns of a file that has no field ids.
type mappedField struct {
	ID     int           `json:"field-id"`
	Names  []string      `json:"names"`
	Fields []mappedField `json:"fields,omitempty"`
}

func nameMapping(columns schema.Schema, inArray bool) (mapping []mappedField) {
	for _, column := range columns {
		names := []string{column.Name}
		if inArray {
			names = append(names, "item") // as older Arrow writers have it
		}
		mapping = append(mapping, mappedField{column.ID, names, nameMapping(column.Type.Fields, column.Type.Kind == schema.Array)})
	}
	return mapping
}
