package txlog

import (
	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/model/table"
)

// SchemaChange gives a table its next schema.
type SchemaChange struct {
	schema.Numbered
	// Mapped has readers go by field ids alone from then on.
	Mapped bool `json:"mapped,omitzero"`
	// Inspected is a version in which no file lacked a trait that the change needs.
	Inspected int64 `json:"inspected,omitzero"`
}

// SpecChange gives a table another partition spec.
type SpecChange struct {
	// From is the id of the one that it replaces, among so many Known ones.
	From      int               `json:"from"`
	Known     int               `json:"known"`
	Fields    []table.SpecField `json:"fields"`
	Inspected int64             `json:"inspected,omitzero"`
}

// ShapeChange is the change that gives a table the shape of other settings. inspected is the version whose files have been looked at.
func ShapeChange(before, after *table.Settings, inspected int64) (c Change) {
	if after.Schemas.CurrentID != before.Schemas.CurrentID {
		numbered := schema.Numbered{ID: before.Schemas.NextID(), Columns: after.Schema, FieldIDs: after.Schema.IDs()}
		c.Schema = &SchemaChange{Numbered: numbered, Mapped: after.Mapped(), Inspected: inspected}
	}
	if after.SpecID != before.SpecID {
		c.Spec = &SpecChange{From: before.SpecID, Known: len(before.AllSpecs()), Fields: after.Specs[after.SpecID].Fields, Inspected: inspected}
	}
	return c
}

// Reshapes reports whether the change has a schema or a spec.
func (c *Change) Reshapes() bool { return c.Schema != nil || c.Spec != nil }

// FollowsShape reports whether settings still have the shape that the change was made for.
func (c *Change) FollowsShape(s *table.Settings) bool {
	return (c.Schema == nil || c.Schema.ID == s.Schemas.NextID()) && (c.Spec == nil || c.Spec.From == s.SpecID && c.Spec.Known == len(s.AllSpecs()))
}

// Inspected is that of its schema or spec.
func (c *Change) Inspected() int64 {
	if c.Schema != nil {
		return c.Schema.Inspected
	}
	return c.Spec.Inspected
}

// Reshape applies the change's schema and spec, from a version on.
func (c *Change) Reshape(s *table.Settings, version int64) {
	if c.Schema != nil {
		s.SetSchema(c.Schema.Schema(), version)
		if c.Schema.Mapped {
			s.MapByID()
		}
	}
	if c.Spec != nil {
		s.SetSpec(c.Spec.Fields, version)
	}
}

// TableAfter returns the table that the change's files must fit.
func (c *Change) TableAfter(t *table.Table) *table.Table {
	if !c.Reshapes() {
		return t
	}
	next := *t
	c.Reshape(&next.Settings, t.Version+1)
	return &next
}
