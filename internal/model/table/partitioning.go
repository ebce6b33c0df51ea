package table

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/model/transform"
)

// partitionField reads an entry of PartitionBy. A column may be named like a transform, and then it wins.
func (s *Settings) partitionField(entry string) transform.Field {
	if !strings.HasSuffix(entry, ")") || s.Schema == nil || s.Schema.Has(entry) {
		return transform.Of(entry)
	}
	field, ok := transform.Parse(entry)
	if !ok {
		return transform.Of(entry)
	}
	return field
}

// PartitionFields reads PartitionBy.
func (s *Settings) PartitionFields() []transform.Field {
	if s.Specs != nil {
		return s.FieldsOfSpec(s.SpecID)
	}
	fields := make([]transform.Field, len(s.PartitionBy))
	for i, entry := range s.PartitionBy {
		fields[i] = s.partitionField(entry)
	}
	return fields
}

// Transformed reports whether any partition field is a transform.
func (s *Settings) Transformed() bool {
	return slices.ContainsFunc(s.PartitionFields(), isTransform)
}

func isTransform(field transform.Field) bool { return field.Kind != transform.Identity }

func namesOf(fields []transform.Field) []string {
	names := make([]string, len(fields))
	for i, field := range fields {
		names[i] = field.Name
	}
	return names
}

// PartitionNames gives the names that a Partition of the current spec has values for, in order.
func (s *Settings) PartitionNames() []string { return namesOf(s.PartitionFields()) }

// PartitionColumns names the columns that have one value in each file of the current spec.
func (s *Settings) PartitionColumns() (columns []string) {
	for _, field := range s.PartitionFields() {
		if !isTransform(field) {
			columns = append(columns, field.Source)
		}
	}
	return columns
}

func (s *Settings) partitionFaults() []string {
	if len(s.PartitionBy) > maxKeyColumns {
		return s.keyFaults("partitionBy", s.PartitionBy)
	}
	faults := s.keyFaults("partitionBy", s.PartitionColumns())
	if s.Schema == nil {
		return faults
	}
	names := s.PartitionNames()
	for i, field := range s.PartitionFields() {
		problem := s.partitionProblem(field, names[:i])
		if problem != "" {
			faults = append(faults, fmt.Sprintf("partitionBy has %.300q, %s", s.PartitionBy[i], problem))
		}
	}
	if len(s.Schema) > 0 && len(s.PartitionColumns()) >= len(s.Schema) {
		faults = append(faults, "partitionBy must leave at least one column of schema to the files")
	}
	return faults
}

func (s *Settings) partitionProblem(field transform.Field, earlier []string) string {
	column, known := s.Schema.Column(field.Source)
	isColumn := field.Kind == transform.Identity
	switch {
	case isColumn && !known && (s.Transformed() || strings.Contains(field.Source, "(")):
		return "which is neither a column nor one of " + transform.Forms
	case isColumn && (column.Type.Kind == schema.Binary || column.Type.Clock):
		return fmt.Sprintf("which is %v, and readers do not agree on that", column.Type)
	case isColumn:
		return ""
	case !known:
		return fmt.Sprintf("but %.80q is not in schema", field.Source)
	case column.Type.Nested() || !field.Takes(column.Type):
		return fmt.Sprintf("which does not take a column of the type %v", column.Type)
	case s.Schema.Has(field.Name) || slices.Contains(earlier, field.Name):
		return fmt.Sprintf("whose name %q is that of a column or of another transform", field.Name)
	}
	return ""
}
