package schema

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// ChangeFaults lists what keeps the files of a schema from being read with the next one. Fields are told apart by their ids, and
// new ones have ids above lastFieldID.
func (s Schema) ChangeFaults(next Schema, lastFieldID int) []string {
	ids := next.IDs()
	slices.Sort(ids)
	if len(slices.Compact(slices.Clone(ids))) < len(ids) {
		return []string{"each field needs an id of its own"}
	}
	return s.changeFaults(next, lastFieldID, "")
}

func (s Schema) changeFaults(next Schema, lastFieldID int, path string) (faults []string) {
	for _, field := range next {
		name := path + field.Name
		old, known := s.ColumnByID(field.ID)
		refuse := func(format string, args ...any) {
			faults = append(faults, fmt.Sprintf("the column %.200q ", name)+fmt.Sprintf(format, args...))
		}
		switch {
		case !known && slices.Min(Schema{field}.IDs()) <= lastFieldID:
			refuse("needs a field id above %d: a dropped column cannot come back, nor one move into another struct", lastFieldID)
		case !known && field.Required:
			refuse("must be nullable, since older files lack it")
		case !known:
		case field.Required && !old.Required:
			refuse("cannot become required, since older files may have nulls")
		case !field.Type.Is(old.Type) && !field.Type.Widens(old.Type):
			refuse("cannot change from %v to %v: only an integer can become a larger one, a float a double, and a decimal one of "+
				"more digits with the same scale", old.Type, field.Type)
		case field.Type.Kind == Map && !field.Type.Fields[:1].Equal(old.Type.Fields[:1]):
			refuse("is a map, whose keys cannot change")
		case field.Type.Kind != Struct && field.Type.Nested() && field.Type.Fields.last().ID != old.Type.Fields.last().ID:
			refuse("must keep the field id of its items")
		default:
			faults = append(faults, old.Type.Fields.changeFaults(field.Type.Fields, lastFieldID, name+".")...)
		}
	}
	return faults
}

func (s Schema) last() Field { return s[len(s)-1] }

// Widens reports whether both table formats can read the values of a narrower type as this one.
func (t Type) Widens(narrower Type) bool {
	return t.Holds(narrower) && !narrower.Holds(t) && t.Scale == narrower.Scale
}

// Path names a field by the names down to it. An array's element is "element", and a map's value "value".
type Path []string

// UnmarshalJSONFrom also takes a column's bare name.
func (p *Path) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if dec.PeekKind() != '"' {
		return json.UnmarshalDecode(dec, (*[]string)(p))
	}
	*p = Path{""}
	return json.UnmarshalDecode(dec, &(*p)[0])
}

func (p Path) String() string { return strings.Join(p, ".") }

// Find returns the field at a path, for changing, and the type that holds it. Case does not matter.
func (t *Type) Find(path Path) (field *Field, parent *Type, err error) {
	for i, name := range path {
		parent = t
		at := slices.IndexFunc(parent.Fields, func(f Field) bool { return strings.EqualFold(f.Name, name) })
		if at < 0 && strings.Contains(name, ".") {
			return nil, nil, fmt.Errorf("there is no column %.200q; a nested field is named by a list, such as %.200q", path[:i+1], strings.Split(name, "."))
		}
		if at < 0 {
			return nil, nil, fmt.Errorf("there is no column %.200q", path[:i+1])
		}
		field = &parent.Fields[at]
		t = &field.Type
	}
	if field == nil {
		return nil, nil, fmt.Errorf("it names no column")
	}
	return field, parent, nil
}

var plainName = regexp.MustCompile(`^[\pL_][\pL\d_]*$`)

// HasPlainName reports whether Iceberg's writers store the field under its own name.
func (f Field) HasPlainName() bool { return plainName.MatchString(f.Name) }
