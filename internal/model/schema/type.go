package schema

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// MaxPrecision is the most digits that a decimal may have.
const MaxPrecision = 38

// Kind is a family of types.
type Kind uint8

// The kinds. No table has a column that is Unknown or Void, but a file may: Void holds only nulls.
const (
	Unknown Kind = iota
	Void
	Boolean
	Integer
	Date
	Timestamp
	Decimal
	Float
	String
	Binary
	Struct
	Array
	Map
)

// Type is a primitive such as long or decimal(9,2), or a Struct, Array or Map.
type Type struct {
	Kind Kind
	// Zoned tells a timestamp from a timestamp_ntz.
	Zoned bool
	// Bits is the width of an Integer or a Float. Precision and Scale are a Decimal's.
	Bits, Precision, Scale int
	// Clock makes an Integer a time of day, in microseconds. Length makes a Binary one of so many bytes, which may be a UUID.
	// Delta lacks these three, and shows them as plain.
	Clock, UUID bool
	Length      int
	// Fields are a struct's members, an array's one element, or a map's key and value.
	Fields Schema
	// given is the name that the type came with, if Weir has another for it or none.
	given string
}

var (
	// namedTypes has all types but decimal and fixed.
	namedTypes = []struct {
		name string
		Type
	}{
		{"string", Type{Kind: String}}, {"long", Type{Kind: Integer, Bits: 64}}, {"integer", Type{Kind: Integer, Bits: 32}},
		{"short", Type{Kind: Integer, Bits: 16}}, {"byte", Type{Kind: Integer, Bits: 8}},
		{"float", Type{Kind: Float, Bits: 32}}, {"double", Type{Kind: Float, Bits: 64}},
		{"boolean", Type{Kind: Boolean}}, {"binary", Type{Kind: Binary}}, {"date", Type{Kind: Date}},
		{"timestamp", Type{Kind: Timestamp, Zoned: true}}, {"timestamp_ntz", Type{Kind: Timestamp}},
		{"time", Type{Kind: Integer, Bits: 64, Clock: true}}, {"uuid", Type{Kind: Binary, Length: 16, UUID: true}},
		{"void", Type{Kind: Void}}, {"struct", Type{Kind: Struct}}, {"array", Type{Kind: Array}}, {"map", Type{Kind: Map}},
	}
	fixedName   = regexp.MustCompile(`^fixed\(([1-9]\d{0,3})\)$`)
	decimalName = regexp.MustCompile(`^decimal\((\d{1,2}), ?(\d{1,2})\)$`)
)

// Named is the inverse of [Type.Name]. Any other name gives an Unknown type, which [Schema.Faults] reports.
func Named(name string) Type {
	for _, named := range namedTypes {
		if named.name == name {
			return named.Type
		}
	}
	var t Type
	match := fixedName.FindStringSubmatch(name)
	if match != nil {
		t.Kind = Binary
		t.Length, _ = strconv.Atoi(match[1])
	}
	match = decimalName.FindStringSubmatch(name)
	if match != nil {
		name = strings.ReplaceAll(name, " ", "")
		precision, _ := strconv.Atoi(match[1])
		scale, _ := strconv.Atoi(match[2])
		if precision >= 1 && precision <= MaxPrecision && scale <= precision {
			t = DecimalOf(precision, scale)
		}
	}
	if t.Name() != name {
		t.given = name
	}
	return t
}

// Name is what the API calls the type. It leaves out the fields of a nested one.
func (t Type) Name() string {
	if t.Kind == Decimal && t.given == "" {
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	}
	if t.Length > 0 && !t.UUID {
		return fmt.Sprintf("fixed(%d)", t.Length)
	}
	for _, named := range namedTypes {
		if named.Is(t) {
			return named.name
		}
	}
	return t.given
}

// DecimalOf makes a Decimal.
func DecimalOf(precision, scale int) Type {
	return Type{Kind: Decimal, Precision: precision, Scale: scale}
}

// StructOf makes a Struct.
func StructOf(members Schema) Type { return Type{Kind: Struct, Fields: members} }

// ArrayOf makes an Array.
func ArrayOf(element Type) Type {
	return Type{Kind: Array, Fields: Schema{{Name: "element", Type: element}}}
}

// MapOf makes a Map.
func MapOf(key, value Type) Type {
	return Type{Kind: Map, Fields: Schema{{Name: "key", Type: key, Required: true}, {Name: "value", Type: value}}}
}

// String gives a short form for messages, such as "array<long>".
func (t Type) String() string {
	if !t.Nested() {
		return t.Name()
	}
	parts := make([]string, len(t.Fields))
	for i, field := range t.Fields {
		parts[i] = field.Type.String()
		if t.Kind == Struct {
			parts[i] = strconv.Quote(field.Name) + ": " + parts[i]
		}
	}
	return t.Name() + "<" + strings.Join(parts, ", ") + ">"
}

// Plain gives the long or binary that a time, uuid or fixed is stored as, and any other type as it is.
func (t Type) Plain() Type {
	t.Clock, t.UUID, t.Length = false, false, 0
	return t
}

// IsPlain is false for a time, uuid or fixed.
func (t Type) IsPlain() bool { return !t.Clock && t.Length == 0 }

// Nested reports whether the type holds other types.
func (t Type) Nested() bool { return t.Kind >= Struct }

// Is reports whether two types are the same, apart from the fields of nested ones.
func (t Type) Is(other Type) bool { return t.Holds(other) && other.Holds(t) }

// Holds is the rule for promotion: it reports whether every value of the other type is exactly one of this type. It
// leaves aside the fields of nested types.
func (t Type) Holds(other Type) bool {
	return other.Kind == Void || t.Kind == other.Kind && t.Zoned == other.Zoned && t.Bits >= other.Bits &&
		t.Clock == other.Clock && t.UUID == other.UUID && t.Length == other.Length &&
		t.Scale >= other.Scale && t.Precision-t.Scale >= other.Precision-other.Scale
}

// Widen gives the narrowest type that holds both.
func Widen(a, b Type) (Type, bool) {
	switch {
	case a.Holds(b):
		return a, true
	case b.Holds(a):
		return b, true
	}
	scale := max(a.Scale, b.Scale)
	both := DecimalOf(max(a.Precision-a.Scale, b.Precision-b.Scale)+scale, scale)
	return both, both.Holds(a) && both.Holds(b) && both.Precision <= MaxPrecision
}
