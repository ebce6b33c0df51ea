package delta

import (
	"github.com/go-json-experiment/json"

	"github.com/weir/weir/internal/model/schema"
)

type structType struct {
	Type   string        `json:"type"`
	Fields []structField `json:"fields"`
}

type structField struct {
	Name     string   `json:"name"`
	Type     dataType `json:"type"`
	Nullable bool     `json:"nullable"`
	Metadata struct{} `json:"metadata"`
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

// dataType is a type as Delta encodes it. Without column mapping, Delta has no use for field ids.
type dataType schema.Type

func (t dataType) MarshalJSON() ([]byte, error) {
	switch t.Kind {
	case schema.Struct:
		fields := make([]structField, len(t.Fields))
		for i, field := range t.Fields {
			fields[i] = structField{Name: field.Name, Type: dataType(field.Type), Nullable: !field.Required}
		}
		return json.Marshal(structType{"struct", fields})
	case schema.Array:
		element := t.Fields[0]
		return json.Marshal(arrayType{"array", dataType(element.Type), !element.Required})
	case schema.Map:
		key, value := t.Fields[0], t.Fields[1]
		return json.Marshal(mapType{"map", dataType(key.Type), dataType(value.Type), !value.Required})
	}
	return json.Marshal(schema.Type(t).Name()) // the primitives have the same names
}

func schemaString(columns schema.Schema) (string, error) {
	encoded, err := json.Marshal(dataType(schema.StructOf(columns)))
	return string(encoded), err
}

func usesNTZ(columns schema.Schema) bool {
	for field := range columns.All() {
		if field.Type.Kind == schema.Timestamp && !field.Type.Zoned {
			return true
		}
	}
	return false
}
