package parquet

import (
	"fmt"

	pq "github.com/apache/arrow-go/v18/parquet"
	pqschema "github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/weir/weir/internal/model/schema"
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
		return Untyped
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
		children = append(children, schema.Field{Name: child.name, Type: t, Required: child.required})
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

// tableTree gives the tree that valid columns are written as.
func tableTree(columns schema.Schema) *field {
	root := deltaField(schema.Field{Type: schema.StructOf(columns), Required: true})
	root.place(0)
	return root
}

func deltaField(column schema.Field) *field {
	t := column.Type
	f := &field{name: column.Name, id: column.ID, required: column.Required, shape: shapes[t.Name]}
	for _, part := range t.Fields {
		f.children = append(f.children, deltaField(part))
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
