package table

import (
	"errors"
	"fmt"
	"slices"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/schema"
)

// Edit is one change to a table's shape, as a user gives it. It has one of its members, and To with Rename or Widen.
type Edit struct {
	Add         *NewField   `json:"add,omitzero"`
	Rename      schema.Path `json:"rename,omitzero"`
	Drop        schema.Path `json:"drop,omitzero"`
	Widen       schema.Path `json:"widen,omitzero"`
	Nullable    schema.Path `json:"nullable,omitzero"`
	PartitionBy *[]string   `json:"partitionBy,omitzero"`
	To          string      `json:"to,omitzero"`
}

// NewField is a column, or a member of a struct, that is to be appended.
type NewField struct {
	Name     schema.Path `json:"name"`
	Type     schema.Type `json:"type"`
	Nullable *bool       `json:"nullable,omitzero"`
}

// editing is a table's shape between two edits.
type editing struct {
	root        schema.Type
	lastFieldID int
	// spec is nil unless it changes.
	spec []SpecField
}

// Edit applies all edits, in order, or none.
func (s *Settings) Edit(edits []Edit) error {
	const maxEdits = 1000
	switch {
	case s.Schema == nil:
		return fault.Invalidf("the table has no schema, so its shape cannot change")
	case len(edits) == 0 || len(edits) > maxEdits:
		return fault.Invalidf("changes must have from 1 to %d items", maxEdits)
	}
	e := editing{root: schema.StructOf(s.Schema.Clone()), lastFieldID: s.Schemas.LastFieldID}
	for i, edit := range edits {
		if err := e.apply(edit); err != nil {
			return fault.Invalidf("changes[%d]: %v", i, err)
		}
	}
	if err := s.ChangeSchema(e.root.Fields); err != nil {
		return err
	}
	if e.spec != nil {
		s.SetSpec(e.spec, 0)
	}
	return nil
}

func (e *editing) apply(edit Edit) error {
	given := []bool{edit.Add != nil, edit.Rename != nil, edit.Drop != nil, edit.Widen != nil, edit.Nullable != nil, edit.PartitionBy != nil}
	switch {
	case len(slices.DeleteFunc(given, func(is bool) bool { return !is })) != 1:
		return errors.New("give one of add, rename, drop, widen, nullable and partitionBy")
	case (edit.To != "") != (edit.Rename != nil || edit.Widen != nil):
		return errors.New("rename and widen need to, and nothing else takes it")
	case edit.Add != nil:
		return e.add(*edit.Add)
	case edit.PartitionBy != nil:
		wanted := Settings{Schema: e.root.Fields, PartitionBy: *edit.PartitionBy}
		e.spec = SpecFields(wanted.Schema, wanted.PartitionBy)
		return faultList(wanted.partitionFaults())
	}
	path := slices.Concat(edit.Rename, edit.Drop, edit.Widen, edit.Nullable)
	field, parent, err := e.root.Find(path)
	switch {
	case err != nil:
		return err
	case edit.Nullable != nil:
		field.Required = false
	case edit.Widen != nil:
		field.Type = schema.Named(edit.To)
	case parent.Kind != schema.Struct:
		return fmt.Errorf("%q is a part of an array or a map, and has no name of its own", path)
	case edit.Rename != nil:
		field.Name = edit.To
	default:
		id := field.ID
		parent.Fields = slices.DeleteFunc(parent.Fields, func(f schema.Field) bool { return f.ID == id })
	}
	return nil
}

func (e *editing) add(wanted NewField) error {
	if len(wanted.Name) == 0 {
		return errors.New("add needs a name")
	}
	parent, above := &e.root, wanted.Name[:len(wanted.Name)-1]
	if len(above) > 0 {
		field, _, err := e.root.Find(above)
		if err != nil {
			return err
		}
		parent = &field.Type
	}
	_, _, missing := e.root.Find(wanted.Name)
	switch {
	case parent.Kind != schema.Struct:
		return fmt.Errorf("%q is no struct", above)
	case missing == nil:
		return fmt.Errorf("there is a column %q already", wanted.Name)
	case len(above) >= schema.MaxDepth/2:
		return errors.New("the field is nested too deeply")
	}
	added := schema.Schema{{Name: wanted.Name[len(above)], Type: wanted.Type, Required: wanted.Nullable != nil && !*wanted.Nullable}}.WithIDs(nil)
	for field := range added.All() {
		e.lastFieldID++
		field.ID = e.lastFieldID
	}
	parent.Fields = append(parent.Fields, added...)
	return nil
}
