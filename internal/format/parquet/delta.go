package parquet

import (
	"fmt"
	"time"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/weir/weir/internal/core/table"
)

const (
	maxDeltaPrecision = 38
	uint64Digits      = 20
)

var (
	integerNames = map[int]string{8: "byte", 16: "short", 32: "integer", 64: "long"}

	// primitives says how each Delta type but decimal is written.
	primitives = map[string]leafType{
		"boolean":       bareType(pq.Types.Boolean),
		"byte":          signedType(8),
		"short":         signedType(16),
		"integer":       signedType(32),
		"long":          signedType(64),
		"float":         bareType(pq.Types.Float),
		"double":        bareType(pq.Types.Double),
		"string":        stringType(),
		"binary":        bareType(pq.Types.ByteArray),
		"date":          newLeafType(pq.Types.Int32, 0, schema.DateLogicalType{}),
		"timestamp":     microsType(true),
		"timestamp_ntz": microsType(false),
	}
)

// deltaName gives the narrowest Delta type that holds the leaf's values, or "" if there is none.
func (t leafType) deltaName() string {
	switch t.kind {
	case kindNull:
		return "string" // Delta has no null type, and such columns mostly come from pandas objects.
	case kindInteger:
		if name, ok := integerNames[t.signedBits()]; ok {
			return name
		}
		return decimalType(uint64Digits, 0).String()
	case kindFloat:
		if t.bits == 64 {
			return "double"
		}
		return "float"
	case kindDecimal:
		if t.precision > maxDeltaPrecision {
			return ""
		}
	case kindOther, kindDuration:
		return ""
	}
	return t.String()
}

// needsRewrite reports whether a Delta reader may stumble over this field, leaving aside those below it.
func (f *field) needsRewrite() bool {
	if f.unusual || f.shape != shapeLeaf {
		return f.unusual
	}
	switch t := f.leaf; t.kind {
	case kindNull:
		return true
	case kindInteger:
		return t.unsigned
	case kindFloat:
		return t.bits == 16
	case kindDecimal:
		return t.physical == pq.Types.ByteArray
	case kindTimestamp:
		return t.unit != time.Microsecond && !t.isInt96() // INT96 depends on its values.
	case kindString, kindBinary:
		return !t.same(primitives[t.deltaName()])
	}
	return false
}

// deltaType gives the Delta type of a field.
func (f *field) deltaType(path string) (table.Type, error) {
	if f.variant {
		return table.Type{}, fmt.Errorf("column %q has type variant, which Weir's Delta tables cannot express", path)
	}
	var children table.Schema
	for _, child := range f.children {
		t, err := child.deltaType(join(path, child.name))
		if err != nil {
			return t, err
		}
		children = append(children, table.Column{Name: child.name, Type: t})
	}
	switch f.shape {
	case shapeStruct:
		return table.Type{Name: table.Struct, Fields: children}, nil
	case shapeList:
		return table.Type{Name: table.Array, Element: &children[0].Type}, nil
	case shapeMap:
		return table.Type{Name: table.Map, Key: &children[0].Type, Value: &children[1].Type}, nil
	}
	name := f.leaf.deltaName()
	if name == "" {
		return table.Type{}, fmt.Errorf("column %q has type %v, which Delta cannot express", path, f.leaf)
	}
	return table.Type{Name: name}, nil
}

// deltaField gives the field that a valid Delta type is written as.
func deltaField(name string, t table.Type) *field {
	f := &field{name: name}
	switch t.Name {
	case table.Struct:
		f.shape = shapeStruct
		for _, column := range t.Fields {
			f.children = append(f.children, deltaField(column.Name, column.Type))
		}
	case table.Array:
		f.shape, f.children = shapeList, []*field{deltaField("element", *t.Element)}
	case table.Map:
		f.shape, f.children = shapeMap, []*field{deltaField("key", *t.Key), deltaField("value", *t.Value)}
		f.children[0].required = true
	default:
		f.leaf = primitives[t.Name]
		if precision, scale, ok := t.Decimal(); ok {
			f.leaf = decimalType(precision, scale)
		}
	}
	return f
}
