package table

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const maxTypeDepth = 32

// The names of Delta's nested types.
const (
	Struct = "struct"
	Array  = "array"
	Map    = "map"
)

var (
	primitiveTypes = []string{
		"string", "long", "integer", "short", "byte", "float", "double",
		"boolean", "binary", "date", "timestamp", "timestamp_ntz",
	}
	decimalType = regexp.MustCompile(`^decimal\((\d{1,2}), ?(\d{1,2})\)$`)
)

// Schema is a table's columns in order. A nil Schema means that files are opaque.
type Schema []Column

// Column is a named type. Every column may hold nulls, since files of many writers share a table.
type Column struct {
	Name string `json:"name"`
	Type Type   `json:"type"`
}

// Type is a Delta type: a primitive such as "long" or "decimal(9,2)", or a Struct, Array or Map.
type Type struct {
	Name    string
	Fields  Schema // of a Struct
	Element *Type  // of an Array
	Key     *Type  // of a Map
	Value   *Type  // of a Map
}

// nestedType is how Delta spells a Struct, Array or Map.
type nestedType struct {
	Type              string        `json:"type"`
	Fields            []deltaColumn `json:"fields,omitzero"`
	ElementType       *Type         `json:"elementType,omitzero"`
	ContainsNull      bool          `json:"containsNull,omitzero"`
	KeyType           *Type         `json:"keyType,omitzero"`
	ValueType         *Type         `json:"valueType,omitzero"`
	ValueContainsNull bool          `json:"valueContainsNull,omitzero"`
}

type deltaColumn struct {
	Name     string                    `json:"name"`
	Type     Type                      `json:"type"`
	Nullable bool                      `json:"nullable"`
	Metadata map[string]jsontext.Value `json:"metadata"`
}

// UnmarshalJSONFrom also takes Delta's "nullable" and "metadata", so that a Delta schema can be pasted.
func (c *Column) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	var column deltaColumn
	err := json.UnmarshalDecode(dec, &column)
	*c = Column{Name: column.Name, Type: column.Type}
	return err
}

// MarshalJSON spells the type as Delta does.
func (t Type) MarshalJSON() ([]byte, error) {
	nested := nestedType{Type: t.Name, ElementType: t.Element, KeyType: t.Key, ValueType: t.Value}
	switch t.Name {
	case Struct:
		for _, field := range t.Fields {
			nested.Fields = append(nested.Fields, deltaColumn{Name: field.Name, Type: field.Type, Nullable: true})
		}
	case Array:
		nested.ContainsNull = true
	case Map:
		nested.ValueContainsNull = true
	default:
		return json.Marshal(t.Name)
	}
	return json.Marshal(nested)
}

// UnmarshalJSONFrom reads a type's name, or an object for a nested type.
func (t *Type) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	*t = Type{}
	if dec.PeekKind() != '{' {
		err := json.UnmarshalDecode(dec, &t.Name)
		t.Name = decimalType.ReplaceAllString(t.Name, "decimal($1,$2)")
		return err
	}
	if dec.StackDepth() > 3*maxTypeDepth {
		return errors.New("the type is nested too deeply")
	}
	var nested nestedType
	if err := json.UnmarshalDecode(dec, &nested); err != nil {
		return err
	}
	*t = Type{Name: nested.Type, Element: nested.ElementType, Key: nested.KeyType, Value: nested.ValueType}
	for _, field := range nested.Fields {
		t.Fields = append(t.Fields, Column{Name: field.Name, Type: field.Type})
	}
	return nil
}

// String gives a short form for messages, such as "array<long>".
func (t Type) String() string {
	switch t.Name {
	case Struct:
		fields := make([]string, len(t.Fields))
		for i, field := range t.Fields {
			fields[i] = strconv.Quote(field.Name) + ": " + field.Type.String()
		}
		return "struct<" + strings.Join(fields, ", ") + ">"
	case Array:
		return fmt.Sprintf("array<%v>", t.Element)
	case Map:
		return fmt.Sprintf("map<%v, %v>", t.Key, t.Value)
	}
	return t.Name
}

// Equal reports whether two types are the same, field order included.
func (t Type) Equal(other Type) bool { return t.String() == other.String() }

// Nested reports whether the type holds other types.
func (t Type) Nested() bool { return t.Name == Struct || t.Name == Array || t.Name == Map }

// Decimal returns the precision and scale of a decimal type.
func (t Type) Decimal() (precision, scale int, ok bool) {
	match := decimalType.FindStringSubmatch(t.Name)
	if match == nil {
		return 0, 0, false
	}
	precision, _ = strconv.Atoi(match[1])
	scale, _ = strconv.Atoi(match[2])
	return precision, scale, precision >= 1 && precision <= 38 && scale <= precision
}

// Column finds a top-level column by its exact name.
func (s Schema) Column(name string) (Column, bool) {
	for _, column := range s {
		if column.Name == name {
			return column, true
		}
	}
	return Column{}, false
}

// Faults lists what Delta could not express; where names the schema in the messages.
func (s Schema) Faults(where string) []string {
	if len(s) == 0 {
		return []string{where + " needs at least one column"}
	}
	var faults []string
	seen := map[string]bool{}
	for i, column := range s {
		at := fmt.Sprintf("%s[%d]", where, i)
		folded := strings.ToLower(column.Name)
		switch {
		case column.Name == "" || !isText(column.Name):
			faults = append(faults, at+".name must be text of at least one character, without NUL")
		case seen[folded]:
			faults = append(faults, fmt.Sprintf("%s.name %q is used twice (Delta ignores case)", at, column.Name))
		}
		seen[folded] = true
		faults = append(faults, column.Type.faults(at+".type")...)
	}
	return faults
}

func (t *Type) faults(where string) []string {
	if t == nil {
		return []string{where + " is missing"}
	}
	switch t.Name {
	case Struct:
		return t.Fields.Faults(where + ".fields")
	case Array:
		return t.Element.faults(where + ".elementType")
	case Map:
		return append(t.Key.faults(where+".keyType"), t.Value.faults(where+".valueType")...)
	}
	if _, _, ok := t.Decimal(); ok || slices.Contains(primitiveTypes, t.Name) {
		return nil
	}
	return []string{fmt.Sprintf("%s %q is not a Delta type: use %s, decimal(p,s), or a struct, array or map object",
		where, t.Name, strings.Join(primitiveTypes, ", "))}
}
