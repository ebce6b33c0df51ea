package schema

import (
	"fmt"
	"slices"
)

// Extension is a schema with fields appended, at the top or inside structs.
type Extension struct {
	Schema Schema
	// NestedIDs are those of the fields that were appended inside structs.
	NestedIDs []int
	// Faults lists the other changes that were asked for. None is allowed.
	Faults []string

	// lastKnown is the table's highest id, and lastID the highest so far.
	lastKnown, lastID int
}

// Extend holds a wanted schema against a table's. Fields keep their ids and their nullability, and a new one
// keeps an id that the table has not used.
func (s Schema) Extend(wanted Schema) Extension {
	e := Extension{lastKnown: slices.Max(append(s.IDs(), 0))}
	e.lastID = slices.Max(append(wanted.IDs(), e.lastKnown))
	e.Schema = e.extend(s, wanted.Clone(), "schema", false)
	return e
}

func (e *Extension) extend(old, wanted Schema, where string, nested bool) Schema {
	for i, field := range old {
		at := fmt.Sprintf("%s[%d]", where, i)
		if i >= len(wanted) || wanted[i].Name != field.Name || wanted[i].Type.Name != field.Type.Name {
			e.refuse("%s must stay %q of type %v: columns can only be appended", at, field.Name, field.Type)
			continue
		}
		next := &wanted[i]
		if next.Required && !field.Required || next.saidNullable && field.Required {
			e.refuse("%s %q must keep nullable: %t, which cannot change", at, field.Name, !field.Required)
		}
		next.ID = field.ID
		next.Required = field.Required
		next.Type.Fields = e.extend(field.Type.Fields, next.Type.Fields, at+".type.fields", true)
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
		if nested {
			e.NestedIDs = append(e.NestedIDs, wanted[i].ID)
		}
	}
	return wanted
}

func (e *Extension) refuse(format string, args ...any) {
	e.Faults = append(e.Faults, fmt.Sprintf(format, args...))
}

// Without returns a copy that lacks the fields with these ids.
func (s Schema) Without(ids []int) Schema {
	kept := slices.DeleteFunc(slices.Clone(s), func(f Field) bool { return slices.Contains(ids, f.ID) })
	for i := range kept {
		kept[i].Type.Fields = kept[i].Type.Fields.Without(ids)
	}
	return kept
}

// Nullable returns a copy in which every field but a map's key may be null.
func (s Schema) Nullable() Schema { return s.nullable(false) }

func (s Schema) nullable(inMap bool) Schema {
	relaxed := slices.Clone(s)
	for i := range relaxed {
		field := &relaxed[i]
		field.Required = inMap && i == 0
		field.Type.Fields = field.Type.Fields.nullable(field.Type.Name == Map)
	}
	return relaxed
}

// RequiredFields counts the fields, at any depth, that were declared not nullable.
func (s Schema) RequiredFields() (count int) {
	for field := range s.All() {
		if field.Required {
			count++
		}
		if field.Type.Name == Map {
			count-- // its key is required in any case
		}
	}
	return count
}
