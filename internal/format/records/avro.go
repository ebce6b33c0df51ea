package records

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/twmb/avro"
)

// Avro reads the values of one schema.
type Avro struct {
	schema *avro.Schema
	shape  *Shape
}

// unconverted has the library leave logical types as their numbers and bytes, as Connect's JSON has them.
var unconverted = func() (options []avro.SchemaOpt) {
	for _, name := range append(slices.Collect(maps.Keys(logicalTypes)), "decimal", "duration") {
		options = append(options, avro.CustomType{LogicalType: name})
	}
	return options
}()

// ParseAvro takes the text of a schema after those of the schemas that it refers to.
func ParseAvro(texts []string) (*Avro, error) {
	var cache avro.SchemaCache
	var last *avro.Schema
	for _, text := range texts {
		var err error
		if last, err = cache.Parse(text, unconverted...); err != nil {
			return nil, fmt.Errorf("its schema is not Avro: %w", err)
		}
	}
	return &Avro{schema: last, shape: avroShape(last.Root().ExpandReferences())}, nil
}

func avroShape(node *avro.SchemaNode) *Shape {
	// Connect's name comes first, since it tells a local time from an instant.
	connectName, _ := node.Props["connect.name"].(string)
	switch {
	case logicalTypes[connectName] != nil && strings.Contains(connectName, "."):
		return logicalTypes[connectName]
	case node.LogicalType == "decimal":
		return decimalOf(node.Precision, node.Scale)
	case logicalTypes[node.LogicalType] != nil:
		return logicalTypes[node.LogicalType]
	case node.Type == "record":
		names, parts := make([]string, len(node.Fields)), make([]*Shape, len(node.Fields))
		for i := range node.Fields {
			names[i], parts[i] = node.Fields[i].Name, avroShape(&node.Fields[i].Type)
		}
		return structOf(names, parts)
	case node.Type == "array":
		return arrayOf(avroShape(node.Items))
	case node.Type == "map":
		return mapOf(asText(), avroShape(node.Values))
	case node.Type == "union":
		branches := slices.DeleteFunc(slices.Clone(node.Branches), func(b avro.SchemaNode) bool { return b.Type == "null" })
		if len(branches) == 1 {
			return avroShape(&branches[0])
		}
	case primitives[node.Type] != "":
		return primitive(primitives[node.Type])
	}
	return asText()
}

// Read decodes one value.
func (a *Avro) Read(data []byte) (Value, error) {
	var value any
	rest, err := a.schema.Decode(data, &value, avro.AliasInput())
	if err == nil && len(rest) > 0 {
		err = errors.New("it has bytes after its end")
	}
	var text []byte
	if err == nil {
		text, err = json.Marshal(value, avroAsJSON)
	}
	if err != nil {
		return Value{}, fmt.Errorf("it does not fit its Avro schema: %w", err)
	}
	return Value{JSON: text, Shape: a.shape}, nil
}

// JSON has no number for NaN and the infinities, and Weir takes them as text.
var avroAsJSON = json.WithMarshalers(json.JoinMarshalers(
	json.MarshalToFunc(func(enc *jsontext.Encoder, f float64) error { return writeFloat(enc, f, 64) }),
	json.MarshalToFunc(func(enc *jsontext.Encoder, f float32) error { return writeFloat(enc, float64(f), 32) }),
))

func writeFloat(enc *jsontext.Encoder, f float64, bits int) error {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return enc.WriteToken(jsontext.Float(f))
	}
	return enc.WriteValue(strconv.AppendFloat(nil, f, 'g', -1, bits))
}
