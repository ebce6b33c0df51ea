package parquet

import (
	"errors"
	"slices"
	"strings"

	"github.com/weir/weir/internal/model/schema"
)

// droppedMark ends the name of a field that the table has no more. No column can have it.
const droppedMark = "\x00"

// Mapping says how a Delta table stores its columns.
type Mapping struct {
	// Stored is Columns with the names and ids that they have in files.
	Columns, Stored schema.Schema
	// ByID has the fields found by their ids, and not by their stored names.
	ByID bool
}

// Apply gives the fields of a file the names of their columns.
func (m *Mapping) Apply(root *Field) error {
	if m.ByID && !(Info{Root: root}).HasIDs() {
		return errors.New("it has no field ids, by which its table's column mapping goes")
	}
	m.rename(root, m.Columns, m.Stored)
	return nil
}

func (m *Mapping) rename(parent *Field, columns, stored schema.Schema) {
	for _, f := range parent.Children {
		at := slices.IndexFunc(stored, func(s schema.Field) bool {
			// Delta gives no ids to the items of arrays and maps.
			if m.ByID && !parent.IsCollection() {
				return s.ID == f.id
			}
			return strings.EqualFold(s.Name, f.Name)
		})
		if at < 0 {
			f.Name += droppedMark
			continue
		}
		f.Name = columns[at].Name
		m.rename(f, columns[at].Type.Fields, stored[at].Type.Fields)
	}
}
