// Package records turns the records of a Kafka topic into JSON that Weir takes: Avro, Kafka Connect's JSON, and Debezium's changes in
// either. Both kinds of schema become a Shape, and Avro becomes Connect's JSON, so each logical type is converted in one place.
package records

import (
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/model/schema"
)

// Shape says what a value in Connect's JSON means.
type Shape struct {
	// Type is that of the column which takes it.
	Type schema.Type
	// parts has one for each of the type's fields.
	parts []*Shape
	// convert is nil if Weir takes the value as it is.
	convert converter
}

func primitive(name string) *Shape { return &Shape{Type: schema.Named(name)} }

// asText keeps as its JSON what no type of Weir's can hold.
func asText() *Shape { return primitive("string") }

func structOf(names []string, parts []*Shape) *Shape {
	if len(parts) == 0 {
		return asText()
	}
	fields := make(schema.Schema, len(parts))
	for i, part := range parts {
		fields[i] = schema.Field{Name: names[i], Type: part.Type}
	}
	return nested(schema.StructOf(fields), (*Shape).appendStruct, parts...)
}

func arrayOf(element *Shape) *Shape {
	return nested(schema.ArrayOf(element.Type), (*Shape).appendArray, element)
}

func mapOf(key, value *Shape) *Shape {
	if key.Type.Nested() {
		return asText()
	}
	return nested(schema.MapOf(key.Type, value.Type), (*Shape).appendMap, key, value)
}

func nested(t schema.Type, convert converter, parts ...*Shape) *Shape {
	s := &Shape{Type: t, parts: parts}
	if slices.ContainsFunc(parts, func(part *Shape) bool { return part.convert != nil }) {
		s.convert = convert
	}
	return s
}

// Columns returns nil unless it is the shape of a struct. It may be nil itself.
func (s *Shape) Columns() schema.Schema {
	if s == nil || s.Type.Kind != schema.Struct {
		return nil
	}
	return s.Type.Fields
}

// member returns nil if there is none of the name.
func (s *Shape) member(name string) *Shape {
	at := slices.IndexFunc(s.Columns(), func(f schema.Field) bool { return f.Name == name })
	if at < 0 {
		return nil
	}
	return s.parts[at]
}

// logicalTypes has them by their names in Avro, in Connect and in Debezium.
var logicalTypes = func() map[string]*Shape {
	all := map[string]*Shape{}
	add := func(typeName string, convert converter, names ...string) {
		for _, name := range names {
			all[name] = &Shape{Type: schema.Named(typeName), convert: convert}
		}
	}
	const connect, debezium = "org.apache.kafka.connect.data.", "io.debezium.time."
	add("date", days, "date", connect+"Date", debezium+"Date")
	add("time", ticks(1e3, clockLayout), "time-millis", connect+"Time", debezium+"Time")
	add("time", ticks(1e6, clockLayout), "time-micros", debezium+"MicroTime")
	add("time", ticks(1e9, clockLayout), debezium+"NanoTime")
	add("timestamp", ticks(1e3, zonedLayout), "timestamp-millis", connect+"Timestamp")
	add("timestamp", ticks(1e6, zonedLayout), "timestamp-micros")
	add("timestamp", ticks(1e9, zonedLayout), "timestamp-nanos")
	add("timestamp", nil, debezium+"ZonedTimestamp")
	add("timestamp_ntz", ticks(1e3, localLayout), "local-timestamp-millis", debezium+"Timestamp")
	add("timestamp_ntz", ticks(1e6, localLayout), "local-timestamp-micros", debezium+"MicroTimestamp")
	add("timestamp_ntz", ticks(1e9, localLayout), "local-timestamp-nanos", debezium+"NanoTimestamp")
	add("uuid", uuidBytes, "uuid", "io.debezium.data.Uuid")
	// No one scale holds all its values.
	add("string", variableDecimal, "io.debezium.data.VariableScaleDecimal")
	return all
}()

// decimalOf takes a precision of 0 for the greatest. A decimal that no column can hold is kept as its digits.
func decimalOf(precision, scale int) *Shape {
	s := &Shape{Type: schema.Named("string"), convert: decimal(scale)}
	if precision == 0 {
		precision = schema.MaxPrecision
	}
	if scale >= 0 && scale <= precision && precision <= schema.MaxPrecision {
		s.Type = schema.DecimalOf(precision, scale)
	}
	return s
}

// connectSchema is a schema as Connect's JSON converter writes it.
type connectSchema struct {
	Type       string            `json:"type"`
	Name       string            `json:"name"`
	Field      string            `json:"field"`
	Fields     []connectSchema   `json:"fields"`
	Items      *connectSchema    `json:"items"`
	Keys       *connectSchema    `json:"keys"`
	Values     *connectSchema    `json:"values"`
	Parameters map[string]string `json:"parameters"`
}

// primitives has Weir's names for those of Connect and of Avro. Small integers get the type that both of its formats have.
var primitives = map[string]string{
	"int8": "integer", "int16": "integer", "int32": "integer", "int64": "long", "int": "integer", "long": "long",
	"float": "float", "double": "double", "boolean": "boolean", "bytes": "binary", "fixed": "binary",
}

func (c *connectSchema) shape() *Shape {
	switch {
	case c.Name == "org.apache.kafka.connect.data.Decimal":
		precision, _ := strconv.Atoi(c.Parameters["connect.decimal.precision"])
		scale, _ := strconv.Atoi(c.Parameters["scale"])
		return decimalOf(precision, scale)
	case logicalTypes[c.Name] != nil && strings.Contains(c.Name, "."):
		return logicalTypes[c.Name]
	case c.Type == "struct":
		names, parts := make([]string, len(c.Fields)), make([]*Shape, len(c.Fields))
		for i := range c.Fields {
			names[i], parts[i] = c.Fields[i].Field, c.Fields[i].shape()
		}
		return structOf(names, parts)
	case c.Type == "array" && c.Items != nil:
		return arrayOf(c.Items.shape())
	case c.Type == "map" && c.Keys != nil && c.Values != nil:
		return mapOf(c.Keys.shape(), c.Values.shape())
	case primitives[c.Type] != "":
		return primitive(primitives[c.Type])
	}
	return asText()
}
