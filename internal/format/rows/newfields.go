package rows

import (
	"bytes"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/schema"
)

// A new field may lie within maxNewDepth structs and arrays, and have a name of maxNewNameBytes.
const maxNewDepth, maxNewNameBytes = 10, 255

// finder gathers the fields of events that a table lacks. Unlike an Inference it passes over what it cannot take.
type finder struct {
	// room is how many more it may take.
	room int
	in   map[*member]*newField
}

type newField struct {
	name   string
	seen   look
	parts  []*newField
	byName map[string]*newField
}

// part returns nil if there can be no such field.
func (f *finder) part(parent *newField, name string) *newField {
	part := parent.byName[strings.ToLower(name)]
	if part != nil || f.room <= 0 || name == "" || ident.CheckText("", name, maxNewNameBytes) != nil {
		return part
	}
	f.room--
	part = &newField{name: name, byName: map[string]*newField{}}
	parent.parts, parent.byName[strings.ToLower(name)] = append(parent.parts, part), part
	return part
}

// see takes a valid value for a member that a struct lacks.
func (f *finder) see(in *member, name string, value jsontext.Value) {
	if f.in[in] == nil {
		if f.room <= 0 {
			return
		}
		if f.in == nil {
			f.in = map[*member]*newField{}
		}
		f.in[in] = &newField{byName: map[string]*newField{}}
	}
	f.seeValue(f.in[in], name, value, in.depth)
}

func (f *finder) seeValue(parent *newField, name string, value jsontext.Value, depth int) {
	if value[0] == 'n' || depth > maxNewDepth {
		return
	}
	field := f.part(parent, name)
	switch {
	case field == nil:
	case value[0] == '{':
		field.seen |= looksStruct
		f.seeParts(field, value, depth)
	case value[0] == '[':
		field.seen |= looksArray
		f.seeParts(field, value, depth)
	case value[0] == '"':
		field.seen |= lookOfEventText(unquote(value))
	default:
		field.seen |= lookOfJSON(value)
	}
}

func (f *finder) seeParts(field *newField, nested jsontext.Value, depth int) {
	dec := jsontext.NewDecoder(bytes.NewBuffer(nested), jsonOptions)
	_, _ = dec.ReadToken() // the whole value has been read before
	for dec.PeekKind() != '}' && dec.PeekKind() != ']' {
		name := "element"
		if nested[0] == '{' {
			key, _ := dec.ReadValue()
			name = string(unquote(key))
		}
		value, _ := dec.ReadValue()
		f.seeValue(field, name, value, depth+1)
	}
}

func lookOfEventText(text []byte) look {
	if len(text) <= maxScalarBytes {
		given, ok := parseMoment(string(text))
		if ok && given.zoned {
			return looksInstant
		}
	}
	return looksText
}

// below lists the new fields of a struct, array or map, and the members that have some.
func (f *finder) below(m *member) (fields schema.Schema) {
	for _, part := range m.parts {
		inner := f.below(part)
		if inner != nil {
			fields = append(fields, schema.Field{Name: part.Name, Type: schema.Type{Kind: part.Type.Kind, Fields: inner}})
		}
	}
	if f.in[m] != nil {
		fields = append(fields, f.in[m].members()...)
	}
	return fields
}

// members leaves out the structs and arrays of which no value has shown a type.
func (n *newField) members() (fields schema.Schema) {
	for _, part := range n.parts {
		t := schema.Named("string")
		switch {
		case part.seen == looksStruct:
			t = schema.StructOf(part.members())
		case part.seen == looksArray:
			t = schema.Type{Kind: schema.Array, Fields: part.members()}
		case part.seen == looksBoolean:
			t = schema.Named("boolean")
		case part.seen == looksLong:
			t = schema.Named("long")
		case part.seen.only(looksLong | looksFraction):
			t = schema.Named("double")
		case part.seen == looksInstant:
			t = schema.Named("timestamp")
		}
		if !t.Nested() || t.Fields != nil {
			fields = append(fields, schema.Field{Name: part.name, Type: t})
		}
	}
	return fields
}
