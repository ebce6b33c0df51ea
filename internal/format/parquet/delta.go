package parquet

import (
	"fmt"
	"time"

	pq "github.com/apache/arrow-go/v18/parquet"
	pqschema "github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/weir/weir/internal/core/schema"
)

const (
	maxDeltaPrecision = 38
	uint64Digits      = 20
)

var (
	shapes       = map[string]shape{schema.Struct: shapeStruct, schema.Array: shapeList, schema.Map: shapeMap}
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
		"date":          newLeafType(pq.Types.Int32, 0, pqschema.DateLogicalType{}),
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
		name, ok := integerNames[t.signedBits()]
		if ok {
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
	t := f.leaf
	switch t.kind {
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
func (f *field) deltaType(path string) (schema.Type, error) {
	if f.variant {
		return schema.Type{}, fmt.Errorf("column %q has type variant, which Weir's Delta tables cannot express", path)
	}
	var children schema.Schema
	for _, child := range f.children {
		t, err := child.deltaType(join(path, child.name))
		if err != nil {
			return t, err
		}
		children = append(children, schema.Field{Name: child.name, Type: t})
	}
	switch f.shape {
	case shapeStruct:
		return schema.StructOf(children), nil
	case shapeList:
		return schema.ArrayOf(children[0].Type), nil
	case shapeMap:
		return schema.MapOf(children[0].Type, children[1].Type), nil
	}
	name := f.leaf.deltaName()
	if name == "" {
		return schema.Type{}, fmt.Errorf("column %q has type %v, which Delta cannot express", path, f.leaf)
	}
	return schema.Type{Name: name}, nil
}

// deltaField gives the field that a valid type is written as.
func deltaField(name string, t schema.Type) *field {
	f := &field{name: name, shape: shapes[t.Name]}
	for _, part := range t.Fields {
		child := deltaField(part.Name, part.Type)
		child.required = part.Required
		f.children = append(f.children, child)
	}
	if t.Nested() {
		return f
	}
	f.shape = shapeLeaf
	f.leaf = primitives[t.Name]
	precision, scale, isDecimal := t.Decimal()
	if isDecimal {
		f.leaf = decimalType(precision, scale)
	}
	return f
}
