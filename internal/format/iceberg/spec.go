package iceberg

import (
	"fmt"
	"regexp"
	"slices"

	ice "github.com/apache/iceberg-go"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/transform"
)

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

func specsOf(t *table.Table) (specs []spec) {
	for id, known := range t.AllSpecs() {
		s := spec{ID: id, Fields: []specField{}}
		for _, field := range known.Fields {
			entry := specField{SourceID: field.SourceID, FieldID: field.ID, Name: field.CatalogName, Transform: string(field.Kind)}
			switch field.Kind {
			case transform.Identity:
				entry.Transform = "identity"
			case transform.Bucket, transform.Truncate:
				entry.Transform = fmt.Sprintf("%s[%d]", field.Kind, field.Width)
			}
			s.Fields = append(s.Fields, entry)
		}
		specs = append(specs, s)
	}
	return specs
}

// setIn makes a client's spec the table's.
func (s spec) setIn(settings *table.Settings) error {
	fields, err := s.fieldsIn(settings.Schema)
	if err == nil {
		settings.SetSpec(fields, 0)
	}
	return err
}

// fieldsIn reads a client's spec, with the ids and names that the client has given its fields.
func (s spec) fieldsIn(columns schema.Schema) ([]table.SpecField, error) {
	entries, names, err := s.partitionBy(columns)
	fields := table.SpecFields(columns, entries)
	for i := range fields {
		fields[i].ID, fields[i].CatalogName = s.Fields[i].FieldID, names[i]
	}
	return fields, err
}

var widthInBrackets = regexp.MustCompile(`^(\w+)\[(\d+)\]$`)

// partitionBy reads a client's spec.
func (s spec) partitionBy(columns schema.Schema) (entries, names []string, err error) {
	for _, field := range s.Fields {
		source, err := topColumn(columns, field.SourceID)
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

func topColumn(columns schema.Schema, id int) (string, error) {
	at := slices.IndexFunc(columns, func(c schema.Field) bool { return c.ID == id })
	if at < 0 {
		return "", fault.Invalidf("the field %d is no top-level column, and Weir can partition only by those", id)
	}
	return columns[at].Name, nil
}

func sortOrderOf(t *table.Table) table.SortOrder {
	declared := t.Catalog.SortOrder
	if declared != nil {
		sortBy, err := sortByOf(*declared, t.Schema)
		if err == nil && slices.Equal(sortBy, t.SortBy) {
			return *declared
		}
	}
	order := table.SortOrder{ID: min(1, len(t.SortBy)), Fields: []table.SortField{}}
	for _, name := range t.SortBy {
		column, _ := t.Schema.Column(name)
		order.Fields = append(order.Fields, table.SortField{SourceID: column.ID, Transform: "identity", Direction: "asc", NullOrder: "nulls-last"})
	}
	return order
}

// sortByOf checks a client's order, and gives as much of its start as compactors can sort by: whole columns, ascending.
func sortByOf(order table.SortOrder, columns schema.Schema) (names []string, err error) {
	const maxFields = 32
	known := columns.ByID()
	for i, field := range order.Fields {
		_, err := ice.ParseTransform(field.Transform)
		if err != nil || i == maxFields || known[field.SourceID] == nil || known[field.SourceID].Type.Nested() ||
			!slices.Contains([]string{"asc", "desc"}, field.Direction) || !slices.Contains([]string{"nulls-first", "nulls-last"}, field.NullOrder) {
			return nil, fault.Invalidf("field %d of the sort order is not valid, or is beyond the limit of %d", i+1, maxFields)
		}
		column, isColumn := columns.ColumnByID(field.SourceID)
		if len(names) == i && isColumn && field.Transform == "identity" && field.Direction == "asc" && !slices.Contains(names, column.Name) {
			names = append(names, column.Name)
		}
	}
	return names, nil
}

func setSortOrder(s *table.Settings, order table.SortOrder) (err error) {
	// Only the order without fields has the id 0.
	order.ID = max(order.ID, 1)
	if len(order.Fields) == 0 {
		order.ID = 0
	}
	order.Fields = append([]table.SortField{}, order.Fields...)
	s.SortBy, err = sortByOf(order, s.Schema)
	if len(order.Fields) > 0 || s.Catalog.SortOrder != nil {
		s.Catalog.SortOrder = &order
	}
	return err
}
