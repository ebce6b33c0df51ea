package schema

import (
	"errors"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// This is the JSON form of a schema in the API and in a table's stored settings. It has no field ids; those are stored
// beside it.

type columnJSON struct {
	Name string `json:"name"`
	Type Type   `json:"type"`
}

// memberJSON is a struct's member. Its last two fields let a schema from a Delta log be pasted.
type memberJSON struct {
	columnJSON
	Nullable bool                      `json:"nullable"`
	Metadata map[string]jsontext.Value `json:"metadata"`
}

type typeJSON struct {
	Type              string       `json:"type"`
	Fields            []memberJSON `json:"fields,omitzero"`
	ElementType       Type         `json:"elementType,omitzero"`
	ContainsNull      bool         `json:"containsNull,omitzero"`
	KeyType           Type         `json:"keyType,omitzero"`
	ValueType         Type         `json:"valueType,omitzero"`
	ValueContainsNull bool         `json:"valueContainsNull,omitzero"`
}

// MarshalJSON encodes a column.
func (f Field) MarshalJSON() ([]byte, error) { return json.Marshal(columnJSON{f.Name, f.Type}) }

// UnmarshalJSONFrom reads a column.
func (f *Field) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	var given memberJSON
	err := json.UnmarshalDecode(dec, &given)
	*f = given.field()
	return err
}

func (m memberJSON) field() Field { return Field{Name: m.Name, Type: m.Type} }

// MarshalJSON encodes a primitive as its name, and a nested type as an object.
func (t Type) MarshalJSON() ([]byte, error) {
	nested := typeJSON{Type: t.Name}
	switch t.Name {
	case Struct:
		for _, member := range t.Fields {
			nested.Fields = append(nested.Fields, memberJSON{columnJSON: columnJSON{member.Name, member.Type}, Nullable: !member.Required})
		}
	case Array:
		nested.ElementType = t.Fields[0].Type
		nested.ContainsNull = !t.Fields[0].Required
	case Map:
		nested.KeyType = t.Fields[0].Type
		nested.ValueType = t.Fields[1].Type
		nested.ValueContainsNull = !t.Fields[1].Required
	default:
		return json.Marshal(t.Name)
	}
	return json.Marshal(nested)
}

// UnmarshalJSONFrom reads a type's name, or an object for a nested type.
func (t *Type) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	var given typeJSON
	var err error
	switch {
	case dec.PeekKind() != '{':
		err = json.UnmarshalDecode(dec, &given.Type)
	case dec.StackDepth() > 3*MaxDepth:
		err = errors.New("the type is nested too deeply")
	default:
		err = json.UnmarshalDecode(dec, &given)
	}
	*t = given.asType()
	return err
}

func (given typeJSON) asType() Type {
	switch given.Type {
	case Struct:
		var members Schema
		for _, member := range given.Fields {
			members = append(members, member.field())
		}
		return StructOf(members)
	case Array:
		return ArrayOf(given.ElementType)
	case Map:
		return MapOf(given.KeyType, given.ValueType)
	}
	return Type{Name: decimalType.ReplaceAllString(given.Type, "decimal($1,$2)")}
}
