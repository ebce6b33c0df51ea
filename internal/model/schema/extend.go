package schema

import (
	"fmt"
	"slices"
)

// Extension is a schema with fields appended, at the top or inside structs.
type Extension struct {
	Schema Schema
	// Faults lists the other changes that were asked for. None is allowed.
	Faults []string

	// lastKnown is the table's highest id, and lastID the highest so far.
	lastKnown, lastID int
}

// Extend holds a wanted schema against a table's. Fields keep their ids and their nullability, and a new one
// keeps an id that the table has not used, which is one above lastFieldID.
func (s Schema) Extend(wanted Schema, lastFieldID int) Extension {
	e := Extension{lastKnown: lastFieldID, lastID: max(lastFieldID, wanted.MaxID())}
	e.Schema = e.extend(s, wanted.Clone(), "schema")
	return e
}

func (e *Extension) extend(old, wanted Schema, where string) Schema {
	for i, field := range old {
		at := fmt.Sprintf("%s[%d]", where, i)
		if i >= len(wanted) || wanted[i].Name != field.Name || !wanted[i].Type.Is(field.Type) {
			e.refuse("%s must stay %q of type %v: columns can only be appended here, and POST alter changes them", at, field.Name, field.Type)
			continue
		}
		next := &wanted[i]
		if next.Required && !field.Required || next.saidNullable && field.Required {
			e.refuse("%s %q must keep nullable: %t, which only POST alter can change", at, field.Name, !field.Required)
		}
		next.ID = field.ID
		next.Required = field.Required
		next.Type.Fields = e.extend(field.Type.Fields, next.Type.Fields, at+".type.fields")
	}
	for i := len(old); i < len(wanted); i++ {
		if wanted[i].Required {
			e.refuse("%s[%d] %q must be nullable, since older files lack it", where, i, wanted[i].Name)
		}
		for field := range wanted[i : i+1].All() {
			if field.ID <= e.lastKnown {
				e.lastID++
				field.ID = e.lastID
			}
		}
	}
	return wanted
}

func (e *Extension) refuse(format string, args ...any) {
	e.Faults = append(e.Faults, fmt.Sprintf(format, args...))
}

// Nullable returns a copy in which every field but a map's key may be null.
func (s Schema) Nullable() Schema { return s.nullable(false) }

func (s Schema) nullable(inMap bool) Schema {
	relaxed := slices.Clone(s)
	for i := range relaxed {
		field := &relaxed[i]
		field.Required = inMap && i == 0
		field.Type.Fields = field.Type.Fields.nullable(field.Type.Kind == Map)
	}
	return relaxed
}

// RequiredFields counts the fields, at any depth, that were declared not nullable.
func (s Schema) RequiredFields() (count int) {
	for field := range s.All() {
		if field.Required {
			count++
		}
		if field.Type.Kind == Map {
			count-- // its key is required in any case
		}
	}
	return count
}
