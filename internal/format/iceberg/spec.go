package iceberg

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/transform"
)

const firstPartitionID = 1000

// specField is one field of a partition spec.
type specField struct {
	SourceID  int    `json:"source-id"`
	FieldID   int    `json:"field-id,omitzero"`
	Name      string `json:"name"`
	Transform string `json:"transform"`
}

type spec struct {
	ID     int         `json:"spec-id"`
	Fields []specField `json:"fields"`
}

func specOf(t *table.Table) spec {
	s := spec{ID: t.SpecID, Fields: []specField{}}
	for i, field := range t.PartitionFields() {
		column, _ := t.Schema.Column(field.Source)
		entry := specField{SourceID: column.ID, FieldID: firstPartitionID + i, Name: field.Name, Transform: string(field.Kind)}
		switch field.Kind {
		case transform.Identity:
			entry.Transform = "identity"
		case transform.Bucket, transform.Truncate:
			entry.Transform = fmt.Sprintf("%s[%d]", field.Kind, field.Width)
		}
		if i < len(t.Catalog.PartitionNames) {
			entry.Name = t.Catalog.PartitionNames[i]
		}
		s.Fields = append(s.Fields, entry)
	}
	return s
}

var widthInBrackets = regexp.MustCompile(`^(\w+)\[(\d+)\]$`)

// partitionBy reads a client's spec.
func (s spec) partitionBy(columns schema.Schema) (entries, names []string, err error) {
	for _, field := range s.Fields {
		source, err := topColumn(columns, field.SourceID, "partition")
		if err != nil {
			return nil, nil, err
		}
		entry := field.Transform + "(" + source + ")"
		match := widthInBrackets.FindStringSubmatch(field.Transform)
		if match != nil {
			entry = match[1] + "(" + match[2] + ", " + source + ")"
		}
		_, known := transform.Parse(entry)
		switch {
		case field.Transform == "identity":
			entry = source
		case !known:
			return nil, nil, fault.Invalidf("the partition transform %.40q is not supported: use a column itself, or %s", field.Transform, transform.Forms)
		}
		if field.Name == "" || slices.Contains(names, field.Name) {
			return nil, nil, fault.Invalidf("each partition field needs a name of its own")
		}
		entries = append(entries, entry)
		names = append(names, field.Name)
	}
	return entries, names, nil
}

func topColumn(columns schema.Schema, id int, use string) (string, error) {
	at := slices.IndexFunc(columns, func(c schema.Field) bool { return c.ID == id })
	if at < 0 {
		return "", fault.Invalidf("the field %d is no top-level column, and Weir can %s only by those", id, use)
	}
	return columns[at].Name, nil
}

type sortField struct {
	SourceID  int    `json:"source-id"`
	Transform string `json:"transform"`
	Direction string `json:"direction"`
	NullOrder string `json:"null-order"`
}

type sortOrder struct {
	ID     int         `json:"order-id"`
	Fields []sortField `json:"fields"`
}

func sortOrderOf(t *table.Table) sortOrder {
	order := sortOrder{ID: min(1, len(t.SortBy)), Fields: []sortField{}}
	for _, name := range t.SortBy {
		column, _ := t.Schema.Column(name)
		order.Fields = append(order.Fields, sortField{column.ID, "identity", "asc", "nulls-last"})
	}
	return order
}

// sortBy reads a client's order. Nulls come last whatever it says.
func (o sortOrder) sortBy(columns schema.Schema) (names []string, err error) {
	for _, field := range o.Fields {
		name, err := topColumn(columns, field.SourceID, "sort")
		if err != nil {
			return nil, err
		}
		if field.Transform != "identity" || field.Direction != "asc" {
			return nil, fault.Invalidf("the order %s %s of %q is not supported: Weir sorts ascending, by columns as they are", field.Transform, field.Direction, name)
		}
		names = append(names, name)
	}
	return names, nil
}
