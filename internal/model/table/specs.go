package table

import (
	"slices"
	"strconv"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/model/transform"
)

// FirstSpecFieldID is where Iceberg starts to number the fields of partition specs.
const FirstSpecFieldID = 1000

// Spec is one of the ways in which a table has been partitioned. Its id is its place among them.
type Spec struct {
	// Version is that of the log from which files may have it.
	Version int64       `json:"version,omitzero"`
	Fields  []SpecField `json:"fields"`
}

// SpecField is a field of a spec. Its Name never changes, and stands for one transform of one column, so the names in a partition
// tell its spec.
type SpecField struct {
	ID       int            `json:"id"`
	Name     string         `json:"name"`
	SourceID int            `json:"sourceId"`
	Kind     transform.Kind `json:"kind,omitzero"`
	Width    int            `json:"width,omitzero"`
	// CatalogName is what Iceberg's clients call it.
	CatalogName string `json:"catalogName"`
}

func (f SpecField) sameValues(other SpecField) bool {
	return f.SourceID == other.SourceID && f.Kind == other.Kind && f.Width == other.Width
}

// SpecFields reads entries such as those of PartitionBy. A field whose column is missing has no SourceID.
func SpecFields(columns schema.Schema, entries []string) []SpecField {
	given := Settings{Schema: columns, PartitionBy: entries}
	fields := make([]SpecField, len(entries))
	for i, field := range given.PartitionFields() {
		column, _ := columns.Column(field.Source)
		fields[i] = SpecField{Name: field.Name, SourceID: column.ID, Kind: field.Kind, Width: field.Width}
	}
	return fields
}

// NamedSpec makes a spec from what the API shows of it.
func NamedSpec(columns schema.Schema, entries, names []string, sourceIDs []int) Spec {
	fields := SpecFields(columns, entries)
	for i := range min(len(fields), len(names), len(sourceIDs)) {
		fields[i].Name, fields[i].SourceID = names[i], sourceIDs[i]
	}
	return Spec{Fields: fields}
}

// AllSpecs lists the table's specs by id.
func (s *Settings) AllSpecs() []Spec {
	if s.Specs != nil {
		return s.Specs
	}
	fields := SpecFields(s.Schema, s.PartitionBy)
	for i := range fields {
		fields[i].ID, fields[i].CatalogName = FirstSpecFieldID+i, fields[i].Name
		if i < len(s.Catalog.PartitionNames) {
			fields[i].CatalogName = s.Catalog.PartitionNames[i]
		}
	}
	return []Spec{{Fields: fields}}
}

// Respecified reports whether the table has had more than one spec.
func (s *Settings) Respecified() bool { return len(s.Specs) > 1 }

func (s *Settings) allSpecFields() (all []SpecField) {
	for _, spec := range s.AllSpecs() {
		all = append(all, spec.Fields...)
	}
	return all
}

// LastSpecFieldID is the highest id that a partition field has had.
func (s *Settings) LastSpecFieldID() int {
	last := FirstSpecFieldID - 1
	for _, field := range s.allSpecFields() {
		last = max(last, field.ID)
	}
	return last
}

// SetSpec partitions the files from a version on by these fields. Those that an earlier spec had keep their names, and any that
// lacks an ID or a CatalogName gets one.
func (s *Settings) SetSpec(wanted []SpecField, version int64) {
	known, lastID, fields := s.allSpecFields(), s.LastSpecFieldID(), slices.Clone(wanted)
	for i := range fields {
		field := &fields[i]
		named := SpecField{ID: lastID + 1, Name: field.Name}
		for n := 2; slices.ContainsFunc(known, func(k SpecField) bool { return k.Name == named.Name }); n++ {
			named.Name = field.Name + "_" + strconv.Itoa(n)
		}
		named.CatalogName = named.Name
		for _, earlier := range known {
			if earlier.sameValues(*field) {
				named = earlier
			}
		}
		field.Name = named.Name
		if field.ID == 0 {
			field.ID = named.ID
		}
		if field.CatalogName == "" {
			field.CatalogName = named.CatalogName
		}
		known, lastID = append(known, *field), max(lastID, field.ID)
	}
	specs := s.AllSpecs()
	id := slices.IndexFunc(specs, func(spec Spec) bool { return slices.Equal(spec.Fields, fields) })
	if id < 0 {
		id, specs = len(specs), append(slices.Clip(specs), Spec{Version: version, Fields: fields})
	}
	if id != s.SpecID {
		s.Specs = specs
		s.UseSpec(id)
	}
}

// UseSpec makes one of Specs the current one.
func (s *Settings) UseSpec(id int) {
	s.SpecID, s.PartitionBy = id, []string{}
	for _, field := range s.FieldsOfSpec(id) {
		s.PartitionBy = append(s.PartitionBy, field.String())
	}
}

// FieldsOfSpec is PartitionFields for any spec.
func (s *Settings) FieldsOfSpec(id int) []transform.Field {
	if s.Specs == nil {
		return s.PartitionFields()
	}
	fields := make([]transform.Field, len(s.Specs[id].Fields))
	for i, field := range s.Specs[id].Fields {
		column, _ := s.Schema.ColumnByID(field.SourceID)
		fields[i] = transform.Field{Name: field.Name, Source: column.Name, Kind: field.Kind, Width: field.Width}
	}
	return fields
}

func (spec Spec) names(p datafile.Partition) bool {
	return len(p) == len(spec.Fields) && !slices.ContainsFunc(spec.Fields, func(f SpecField) bool {
		_, has := p[f.Name]
		return !has
	})
}

// SpecOf gives the id of a partition's spec. That is the current one if that fits, or if none does.
func (s *Settings) SpecOf(p datafile.Partition) int {
	if !s.Respecified() || s.Specs[s.SpecID].names(p) {
		return s.SpecID
	}
	return s.firstSpecOf(p)
}

// firstSpecOf is the same whatever specs come later.
func (s *Settings) firstSpecOf(p datafile.Partition) int {
	id := slices.IndexFunc(s.Specs, func(spec Spec) bool { return spec.names(p) })
	if id < 0 {
		return s.SpecID
	}
	return id
}

// FieldsOf gives those of a partition of any spec.
func (s *Settings) FieldsOf(p datafile.Partition) []transform.Field {
	return s.FieldsOfSpec(s.SpecOf(p))
}

// ColumnValues gives what a partition says of whole columns, by their present names.
func (s *Settings) ColumnValues(p datafile.Partition) datafile.Partition {
	values := datafile.Partition{}
	for _, field := range s.FieldsOf(p) {
		if field.Kind == transform.Identity {
			values[field.Source] = p[field.Name]
		}
	}
	return values
}

// CommonFields lists the columns by which every spec up to a version partitions. Delta knows no other partitions.
func (s *Settings) CommonFields(version int64) []SpecField {
	specs := s.AllSpecs()
	return slices.DeleteFunc(slices.Clone(specs[0].Fields), func(field SpecField) bool {
		lacks := func(spec Spec) bool {
			return spec.Version <= version && !slices.ContainsFunc(spec.Fields, field.sameValues)
		}
		return field.Kind != transform.Identity || slices.ContainsFunc(specs, lacks)
	})
}

// Under returns the table as files of an earlier schema and spec know it. Only its columns and partitions may be asked for.
func (t *Table) Under(columns schema.Schema, specID int) *Table {
	view := *t
	view.Schema = columns
	if t.Specs != nil {
		view.UseSpec(specID)
	}
	return &view
}

// Stored returns the table with the names that its columns have in the files that Weir writes. Delta asks for the physical ones, and
// some of its readers go by those, though the table has them go by ids.
func (t *Table) Stored() *Table {
	if len(t.Schemas.PhysicalNames) == 0 {
		return t
	}
	view := t.Under(t.Schemas.Physical(t.Schema), t.SpecID)
	view.followSortBy(t.Schema)
	return view
}

// Knows reports whether the table has had a schema and a spec.
func (s *Settings) Knows(schemaID, specID int) bool {
	return schemaID <= s.Schemas.CurrentID && specID < max(1, len(s.Specs))
}

// ForRows returns the table under which rows that were packed for a schema and a spec become files.
func (t *Table) ForRows(schemaID, specID int) *Table {
	if t.Specs == nil {
		return t
	}
	return t.Under(t.SchemaAt(t.Schemas.LastExtending(schemaID)), specID)
}
