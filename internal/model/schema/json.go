package schema

import (
	"errors"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// This is the JSON form of a schema in the API and in a table's stored settings. It has no field ids; those are stored
// beside it.

type columnJSON struct {
	Name     string `json:"name"`
	Type     Type   `json:"type"`
	Nullable *bool  `json:"nullable,omitzero"`
}

// memberJSON is a struct's member. Its metadata lets a schema from a Delta log be pasted.
type memberJSON struct {
	columnJSON
	Metadata map[string]jsontext.Value `json:"metadata"`
}

type typeJSON struct {
	Type              string       `json:"type"`
	Fields            []memberJSON `json:"fields,omitzero"`
	ElementType       Type         `json:"elementType,omitzero"`
	ContainsNull      *bool        `json:"containsNull,omitzero"`
	KeyType           Type         `json:"keyType,omitzero"`
	ValueType         Type         `json:"valueType,omitzero"`
	ValueContainsNull *bool        `json:"valueContainsNull,omitzero"`
}

// MarshalJSON encodes a column.
func (f Field) MarshalJSON() ([]byte, error) {
	column := columnJSON{Name: f.Name, Type: f.Type}
	if f.Required {
		column.Nullable = new(false)
	}
	return json.Marshal(column)
}

// UnmarshalJSONFrom reads a column.
func (f *Field) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	var given memberJSON
	err := json.UnmarshalDecode(dec, &given)
	*f = given.field()
	return err
}

func (m memberJSON) field() Field {
	field := Field{Name: m.Name, Type: m.Type}
	field.setNullable(m.Nullable)
	return field
}

func (f *Field) setNullable(given *bool) {
	if given != nil {
		f.Required = !*given
		f.saidNullable = *given
	}
}

// MarshalJSON encodes a primitive as its name, and a nested type as an object.
func (t Type) MarshalJSON() ([]byte, error) {
	nested := typeJSON{Type: t.Name()}
	switch t.Kind {
	case Struct:
		for _, member := range t.Fields {
			nested.Fields = append(nested.Fields, memberJSON{columnJSON: columnJSON{member.Name, member.Type, new(!member.Required)}})
		}
	case Array:
		nested.ElementType = t.Fields[0].Type
		nested.ContainsNull = new(!t.Fields[0].Required)
	case Map:
		nested.KeyType = t.Fields[0].Type
		nested.ValueType = t.Fields[1].Type
		nested.ValueContainsNull = new(!t.Fields[1].Required)
	default:
		return json.Marshal(nested.Type)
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
	t := Named(given.Type)
	switch t.Kind {
	case Struct:
		var members Schema
		for _, member := range given.Fields {
			members = append(members, member.field())
		}
		return StructOf(members)
	case Array:
		array := ArrayOf(given.ElementType)
		array.Fields[0].setNullable(given.ContainsNull)
		return array
	case Map:
		entries := MapOf(given.KeyType, given.ValueType)
		entries.Fields[1].setNullable(given.ValueContainsNull)
		return entries
	}
	return t
}
