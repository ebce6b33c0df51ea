package records

import (
	"bytes"
	"errors"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	lru "github.com/hashicorp/golang-lru/v2"
)

// Value is a record's key or value in Connect's JSON. Its Shape is nil if it came without a schema.
type Value struct {
	JSON  jsontext.Value
	Shape *Shape
}

// AppendTo appends it as Weir takes it.
func (v Value) AppendTo(data []byte) []byte { return v.Shape.appendValue(data, v.JSON) }

var lenient = jsontext.AllowDuplicateNames(true)

// JSON reads values that are plain, or in Connect's envelope of schema and payload. It may be shared.
type JSON struct {
	// shapes has them by the text of their schemas, which every record repeats.
	shapes *lru.Cache[string, *Shape]
}

// NewJSON makes a reader.
func NewJSON() JSON {
	const cachedShapes = 256
	shapes, _ := lru.New[string, *Shape](cachedShapes) // only a size below 1 fails
	return JSON{shapes}
}

// Read checks one value.
func (r JSON) Read(data []byte) (Value, error) {
	text := jsontext.Value(bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\ufeff"))))
	var envelope struct {
		Schema  jsontext.Value `json:"schema"`
		Payload jsontext.Value `json:"payload"`
	}
	if bytes.HasPrefix(text, []byte(`{"schema":`)) && json.Unmarshal(text, &envelope, lenient, json.RejectUnknownMembers(true)) == nil && envelope.Payload != nil {
		shape, err := r.shapeOf(envelope.Schema)
		if err == nil {
			return Value{JSON: envelope.Payload, Shape: shape}, nil
		}
	}
	if !text.IsValid(lenient) {
		return Value{}, errors.New("it is not JSON in UTF-8")
	}
	return Value{JSON: text}, nil
}

func (r JSON) shapeOf(text jsontext.Value) (*Shape, error) {
	shape, cached := r.shapes.Get(string(text))
	if cached || text.Kind() == 'n' {
		return shape, nil
	}
	var given connectSchema
	err := json.Unmarshal(text, &given)
	if err != nil || given.Type == "" {
		return nil, errors.New("it is no schema of Connect's")
	}
	shape = given.shape()
	r.shapes.Add(string(text), shape)
	return shape, nil
}

// Names lists the members of an object, in the order of its schema if it has one.
func (v Value) Names() (names []string) {
	for _, column := range v.Shape.Columns() {
		names = append(names, column.Name)
	}
	if names == nil {
		eachMember(v.JSON, func(name string, _ jsontext.Value) { names = append(names, name) })
	}
	return names
}
