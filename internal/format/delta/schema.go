package delta

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/weir/weir/internal/model/schema"
)

type structType struct {
	Type   string        `json:"type"`
	Fields []structField `json:"fields"`
}

type structField struct {
	Name     string        `json:"name"`
	Type     dataType      `json:"type"`
	Nullable bool          `json:"nullable"`
	Metadata fieldMetadata `json:"metadata"`
}

type arrayType struct {
	Type         string   `json:"type"`
	ElementType  dataType `json:"elementType"`
	ContainsNull bool     `json:"containsNull"`
}

type mapType struct {
	Type              string   `json:"type"`
	KeyType           dataType `json:"keyType"`
	ValueType         dataType `json:"valueType"`
	ValueContainsNull bool     `json:"valueContainsNull"`
}

// fieldMetadata is empty unless the table has column mapping or type widening.
type fieldMetadata struct {
	ID           int          `json:"delta.columnMapping.id,omitzero"`
	PhysicalName string       `json:"delta.columnMapping.physicalName,omitzero"`
	TypeChanges  []typeChange `json:"delta.typeChanges,omitempty"`
}

type typeChange struct {
	From string `json:"fromType"`
	To   string `json:"toType"`
	// Path leads to the item of an array or a map.
	Path string `json:"fieldPath,omitzero"`
}

// fieldNotes is what Delta is told of fields beyond their types. physical is nil without column mapping.
type fieldNotes struct {
	physical map[int]*schema.Field
	former   map[int][]schema.Type
}

func (n *fieldNotes) of(field schema.Field) fieldMetadata {
	metadata := fieldMetadata{TypeChanges: n.changes(field, "")}
	if n.physical != nil {
		metadata.ID, metadata.PhysicalName = field.ID, n.physical[field.ID].Name
	}
	return metadata
}

func (n *fieldNotes) changes(field schema.Field, path string) (changes []typeChange) {
	types := append(slices.Clone(n.former[field.ID]), field.Type)
	for i := 1; i < len(types); i++ {
		changes = append(changes, typeChange{types[i-1].Name(), types[i].Name(), path})
	}
	if field.Type.Kind == schema.Array || field.Type.Kind == schema.Map {
		item := field.Type.Fields[len(field.Type.Fields)-1]
		changes = n.changes(item, strings.TrimPrefix(path+"."+item.Name, "."))
	}
	return changes
}

// dataType is a type as Delta encodes it.
type dataType struct {
	of    schema.Type
	notes *fieldNotes
}

func (t dataType) MarshalJSON() ([]byte, error) {
	typeOf := func(field schema.Field) dataType { return dataType{field.Type, t.notes} }
	switch t.of.Kind {
	case schema.Struct:
		fields := make([]structField, len(t.of.Fields))
		for i, field := range t.of.Fields {
			fields[i] = structField{Name: field.Name, Type: typeOf(field), Nullable: !field.Required, Metadata: t.notes.of(field)}
		}
		return json.Marshal(structType{"struct", fields})
	case schema.Array:
		element := t.of.Fields[0]
		return json.Marshal(arrayType{"array", typeOf(element), !element.Required})
	case schema.Map:
		key, value := t.of.Fields[0], t.of.Fields[1]
		return json.Marshal(mapType{"map", typeOf(key), typeOf(value), !value.Required})
	}
	return json.Marshal(t.of.Plain().Name()) // the primitives have the same names
}

func (e *Encoder) schemaString() (string, error) {
	notes := &fieldNotes{former: e.table.Schemas.Until(e.step.SchemaID).FormerTypes(e.columns)}
	if e.table.Schemas.Mapped(e.step.SchemaID) {
		notes.physical = e.physical.ByID()
	}
	encoded, err := json.Marshal(dataType{schema.StructOf(e.columns), notes})
	return string(encoded), err
}
