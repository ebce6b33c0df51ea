package table

import (
	"fmt"
	"math"
	"slices"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/model/transform"
)

// A table's shape is its schema and its partition spec. This file has the rules for changing them.

// MaxSpecs is a bound since the settings keep every spec. They also keep every schema that was replaced.
const MaxSpecs, maxReplacedFields = 100, 50_000

// The reader features of Delta that a table can need.
const (
	NTZFeature      = "timestampNtz"
	MappingFeature  = "columnMapping"
	WideningFeature = "typeWidening"
	VectorsFeature  = "deletionVectors"
)

// SetSchema makes columns the schema from a version on. Settings that name a column follow it.
func (s *Settings) SetSchema(columns schema.Schema, version int64) {
	before, specs := s.Schema, s.AllSpecs()
	s.Schema, s.Schemas = columns, s.Schemas.With(before, columns, version)
	if len(s.Schemas.Replaced) == 0 {
		return
	}
	s.Specs = specs
	s.UseSpec(s.SpecID)
	s.followSortBy(before)
	s.followKey(before)
}

// followSortBy gives the columns to sort by the names that they now have.
func (s *Settings) followSortBy(before schema.Schema) {
	sortBy := []string{}
	for _, name := range s.SortBy {
		old, _ := before.Column(name)
		column, stays := s.Schema.ColumnByID(old.ID)
		if stays {
			sortBy = append(sortBy, column.Name)
		}
	}
	s.SortBy = sortBy
}

// ChangeSchema is SetSchema for a user's columns, which have their ids. It does nothing if they are the present ones.
func (s *Settings) ChangeSchema(columns schema.Schema) error {
	if columns.Equal(s.Schema) {
		return nil
	}
	if err := faultList(slices.Concat(columns.Faults("schema"), s.Schema.ChangeFaults(columns, s.Schemas.LastFieldID))); err != nil {
		return err
	}
	if err := s.checkKeyStays(columns); err != nil {
		return err
	}
	for _, field := range s.allSpecFields() {
		was, _ := s.Schema.ColumnByID(field.SourceID)
		is, stays := columns.ColumnByID(field.SourceID)
		if !stays || !is.Type.Is(was.Type) && field.Kind != transform.Bucket {
			return fault.Invalidf("the column %q cannot be dropped or widened, since it partitions the table or has done so", was.Name)
		}
	}
	s.SetSchema(columns, 0)
	return nil
}

// MapByID has readers go by field ids alone, from the current schema on. That must be a new one.
func (s *Settings) MapByID() {
	if s.Schemas.MappedFrom == 0 {
		s.Schemas.MappedFrom = s.Schemas.CurrentID
	}
}

// Mapped reports whether readers go by field ids alone.
func (s *Settings) Mapped() bool { return s.Schemas.MappedFrom > 0 }

// CopyShape takes over the schemas and specs of other settings.
func (s *Settings) CopyShape(from *Settings) {
	s.Schema, s.Schemas, s.PartitionBy, s.Specs, s.SpecID = from.Schema, from.Schemas, from.PartitionBy, from.Specs, from.SpecID
}

// DeltaFeatures lists what Delta's readers must know to read one of the table's schemas.
func (s *Settings) DeltaFeatures(schemaID int) (features []string) {
	columns := s.SchemaAt(schemaID)
	for field := range columns.All() {
		if field.Type.Kind == schema.Timestamp && !field.Type.Zoned {
			features = []string{NTZFeature}
		}
	}
	if s.Schemas.Mapped(schemaID) {
		features = append(features, MappingFeature)
	}
	if len(s.Schemas.Replaced) > 0 && len(s.Schemas.Until(schemaID).FormerTypes(columns)) > 0 {
		features = append(features, WideningFeature)
	}
	return features
}

// CheckFeaturesSince refuses a change that needs a reader feature which the table does not allow.
func (s *Settings) CheckFeaturesSince(before *Settings) error {
	if s.Schemas.CurrentID == before.Schemas.CurrentID {
		return nil
	}
	rescued, _ := before.Schema.Column(RescuedColumn)
	now, _ := s.Schema.ColumnByID(rescued.ID)
	if rescued.ID != 0 && now.Name != RescuedColumn && !s.Mapped() {
		return fault.Invalidf("%s must stay, since the next event that does not fit would bring its name back, which needs %s", RescuedColumn, MappingFeature)
	}
	had := append(before.DeltaFeatures(before.Schemas.CurrentID), NTZFeature)
	for _, feature := range s.DeltaFeatures(s.Schemas.CurrentID) {
		refusal := s.CheckFeature(feature)
		if refusal != nil && !slices.Contains(had, feature) {
			return refusal
		}
	}
	return nil
}

// CheckFeature refuses a reader feature that the table may not gain.
func (s *Settings) CheckFeature(feature string) *fault.Error {
	if s.Delta.Features == Auto || s.Delta.Features == Unmapped && feature != MappingFeature {
		return nil
	}
	return fault.Invalidf("this needs the Delta reader feature %s, which some readers lack or get wrong, and the table's "+
		"delta.features is %s: set it to auto to allow that (in the catalog, the property weir.delta.features)", feature, s.Delta.Features)
}

// Lacks gives the traits that a file needs to be read rightly, and does not have.
func (s *Settings) Lacks(file *datafile.File) (lacking datafile.Traits) {
	if s.Mapped() {
		lacking = datafile.HasIDs
	}
	if s.Respecified() && file.Traits&datafile.HasPartitionColumns == 0 && s.beyondDelta(s.Specs[s.SpecOf(file.Partition.Values())]) {
		lacking |= datafile.HasPartitionColumns
	}
	return lacking &^ file.Traits
}

// CheckTraits refuses a file that Lacks any.
func (s *Settings) CheckTraits(file *datafile.File) *fault.Error {
	lacking := s.Lacks(file)
	if lacking == 0 {
		return nil
	}
	return fault.Errorf(fault.InvalidFile, "%q is not known to have %v, which every file needs since the table has changed shape: "+
		"weir put converts a file", file.Path, lacking)
}

// beyondDelta reports whether a spec has a column whose values Delta's readers can find only in the files.
func (s *Settings) beyondDelta(spec Spec) bool {
	columns := slices.DeleteFunc(slices.Clone(spec.Fields), func(f SpecField) bool { return f.Kind != transform.Identity })
	return len(columns) > len(s.CommonFields(math.MaxInt64))
}

// TraitsSince gives those that files from before a change may lack.
func (s *Settings) TraitsSince(before *Settings) (traits datafile.Traits) {
	if s.Mapped() && !before.Mapped() {
		traits = datafile.HasIDs
	}
	if s.Respecified() && len(s.CommonFields(math.MaxInt64)) < len(before.CommonFields(math.MaxInt64)) {
		traits |= datafile.HasPartitionColumns
	}
	return traits
}

func (s *Settings) shapeFaults() (faults []string) {
	if !s.VerifyFiles && (s.Mapped() || slices.ContainsFunc(s.Specs, s.beyondDelta)) {
		faults = append(faults, "verifyFiles must be true, since in this shape the table needs "+datafile.AllTraits.String()+" in every file")
	}
	replaced := 0
	for _, former := range s.Schemas.Replaced {
		replaced += len(former.FieldIDs)
	}
	if len(s.Specs) > MaxSpecs || replaced > maxReplacedFields {
		faults = append(faults, fmt.Sprintf("a table can have had %d partition specs, and %d fields in all schemas that were replaced", MaxSpecs, maxReplacedFields))
	}
	for _, spec := range s.Specs {
		for _, field := range spec.Fields {
			_, hasSource := s.Schema.ColumnByID(field.SourceID)
			if !hasSource {
				faults = append(faults, fmt.Sprintf("the partition field %q has no column", field.Name))
			}
		}
	}
	for _, column := range s.Schema {
		if s.Specs != nil && s.NamesOtherField(column) {
			faults = append(faults, fmt.Sprintf("the column %q is named like another partition field, present or past", column.Name))
		}
	}
	return faults
}

// NamesOtherField reports whether a column has the name of a partition field that is not the column itself.
func (s *Settings) NamesOtherField(column schema.Field) bool {
	return slices.ContainsFunc(s.allSpecFields(), func(f SpecField) bool {
		return (f.Name == column.Name || f.CatalogName == column.Name) && (f.Kind != transform.Identity || f.SourceID != column.ID)
	})
}

// Rewriting is what the jobs of a table are asked to do besides merging.
type Rewriting struct {
	// Wanted are the traits that a change of shape waits for.
	Wanted datafile.Traits `json:"wanted,omitzero"`
	// IntoSpec has jobs move the files of earlier specs into the current one.
	IntoSpec bool `json:"intoSpec,omitzero"`
	// These are the last versions that have added a file without each of the traits.
	WithoutIDs              int64 `json:"withoutIds,omitzero"`
	WithoutPartitionColumns int64 `json:"withoutPartitionColumns,omitzero"`
}

// NoteAdded records a file that a version adds.
func (r *Rewriting) NoteAdded(traits datafile.Traits, version int64) {
	if traits&datafile.HasIDs == 0 {
		r.WithoutIDs = version
	}
	if traits&datafile.HasPartitionColumns == 0 {
		r.WithoutPartitionColumns = version
	}
}

// AddedWithout reports whether a file without one of the traits has come after a version.
func (r *Rewriting) AddedWithout(traits datafile.Traits, version int64) bool {
	return traits&datafile.HasIDs != 0 && r.WithoutIDs > version || traits&datafile.HasPartitionColumns != 0 && r.WithoutPartitionColumns > version
}

// Abilities are what a compactor says that it can do: match columns by field id, and leave out the rows of deletion vectors.
type Abilities struct{ FieldIDs, Vectors bool }

// Needs lists those without which a compactor could get the table's jobs wrong.
func (t *Table) Needs() Abilities {
	return Abilities{FieldIDs: len(t.Schemas.Replaced) > 0 || t.Mapped() || t.Rewriting.IntoSpec, Vectors: t.HasVectors() || t.ErasingJobs > 0}
}

// Meet reports whether they have all that is needed.
func (a Abilities) Meet(needs Abilities) bool {
	return (a.FieldIDs || !needs.FieldIDs) && (a.Vectors || !needs.Vectors)
}
