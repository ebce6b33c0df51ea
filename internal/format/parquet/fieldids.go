package parquet

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/parquet/metadata"
	pqschema "github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/model/table"
)

// HasIDs reports whether any field of the file has one.
func (info Info) HasIDs() (has bool) {
	if info.Root != nil {
		info.Root.Each("", func(_ string, f *Field) { has = has || f.id != 0 })
	}
	return has
}

// TailWithIDs changes a footer, from which root was read, so that its fields have the ids of the columns of their names. It returns
// all that follows the file's data.
func TailWithIDs(footer *metadata.FileMetaData, root *Field, columns schema.Schema) ([]byte, error) {
	ids := map[pqschema.Node]int32{}
	collectIDs(ids, root, columns)
	// A footer lists each group before its children.
	elements := footer.FileMetaData.Schema
	var visit func(pqschema.Node)
	visit = func(node pqschema.Node) {
		if ids[node] != 0 {
			elements[0].FieldID = new(ids[node])
		}
		elements = elements[1:]
		group, isGroup := node.(*pqschema.GroupNode)
		for i := 0; isGroup && i < group.NumFields(); i++ {
			visit(group.Field(i))
		}
	}
	visit(footer.Schema.Root())
	// Polars would take its fields from Arrow's copy of the schema, which lacks the ids.
	at := slices.Index(footer.KeyValueMetadata().Keys(), ArrowSchemaKey)
	if at >= 0 {
		footer.FileMetaData.KeyValueMetadata = slices.Delete(footer.FileMetaData.KeyValueMetadata, at, at+1)
	}
	var tail bytes.Buffer
	_, err := footer.WriteTo(&tail, nil)
	return append(binary.LittleEndian.AppendUint32(tail.Bytes(), uint32(tail.Len())), "PAR1"...), err
}

func collectIDs(ids map[pqschema.Node]int32, parent *Field, columns schema.Schema) {
	for _, f := range parent.Children {
		column, _ := columns.Column(f.Name)
		ids[f.source] = int32(column.ID)
		collectIDs(ids, f, column.Type.Fields)
	}
}

// CheckRenames refuses to go by the names of a file that has a field's id with its physical name. Another column may have that name now.
func (info Info) CheckRenames(t *table.Table) (err error) {
	if len(t.Schemas.PhysicalNames) == 0 {
		return nil
	}
	columns := t.Schema.ByID()
	info.Root.Each("", func(path string, f *Field) {
		column := columns[f.id]
		if column != nil && column.Name != f.Name && t.Schemas.PhysicalNames[f.id] == f.Name {
			err = fmt.Errorf("by its field id, its column %q is the one that the table now calls %q: write it again with the present names", path, column.Name)
		}
	})
	return err
}
