package table

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/schema"
)

// Definition is all that a user says about a table. An empty Location leaves the choice to Weir.
type Definition struct {
	Settings
	Location string `json:"location,omitzero"`
}

// Patch writes into a definition what a user has said, and leaves the rest.
type Patch = func(*Definition) error

// Define lays a patch over the defaults, for a new table.
func Define(patch Patch) (Definition, error) {
	base := Definition{Settings: DefaultSettings()}
	given, err := base.with(patch)
	if err != nil {
		return Definition{}, err
	}
	base.VerifyFiles = given.Schema != nil
	// Files in a place that the user chose may be somebody else's too.
	base.Retention.DeleteFiles = given.Location == ""
	defined, err := base.with(patch)
	if err != nil {
		return Definition{}, err
	}
	if defined.Location != "" {
		location, err := objectkey.ParseLocation(defined.Location)
		if err != nil {
			return Definition{}, err
		}
		defined.Location = location.String()
	}
	// Only the catalog's clients choose ids.
	defined.Schema = defined.Schema.WithIDs(slices.DeleteFunc(defined.Schema.IDs(), func(id int) bool { return id == 0 }))
	defined.requireKey()
	// A table that is registered brings its earlier schemas.
	if defined.Schemas.NextID() == 0 {
		defined.Schemas = schema.History{}.With(nil, defined.Schema, 0)
	}
	return defined, defined.Check()
}

// Digests returns the digest of a patch's definition, and then the one that it had under earlier releases' defaults. A
// table that is stored with either was created by the same request.
func Digests(patch Patch) (digests []string, err error) {
	underFormerDefaults := func(d *Definition) error {
		d.VerifyFiles = false
		d.Iceberg.Appends = Strict
		return patch(d)
	}
	for _, patch := range []Patch{patch, underFormerDefaults} {
		definition, err := Define(patch)
		if err != nil && digests != nil {
			break // no earlier release can have made this table
		}
		if err != nil {
			return nil, err
		}
		digest, err := definition.digest()
		if err != nil {
			return nil, fmt.Errorf("encoding the table's definition: %w", err)
		}
		digests = append(digests, digest)
	}
	return digests, nil
}

// Patched returns the table's settings as a patch leaves them. The patch may append to Schema, or call the methods that change
// a table's shape.
func (t *Table) Patched(patch Patch) (Settings, error) {
	next, err := Definition{Settings: t.Settings, Location: t.Location.String()}.with(patch)
	if err != nil {
		return Settings{}, err
	}
	var faults []string
	location, err := objectkey.ParseLocation(next.Location)
	if err != nil || location != t.Location {
		faults = append(faults, "location cannot change")
	}
	if next.Schemas.CurrentID == t.Schemas.CurrentID && next.SpecID == t.SpecID {
		faults = append(faults, t.extend(&next.Settings)...)
	}
	if !next.sameKey(&t.Settings) || (next.SequenceBy == "") != (t.SequenceBy == "") {
		faults = append(faults, "key and sequenceBy cannot change")
	}
	if err := faultList(faults); err != nil {
		return Settings{}, err
	}
	return next.Settings, cmp.Or(next.CheckFeaturesSince(&t.Settings), next.Check())
}

// extend gives next the fields that it has beyond the table's, and lists the other changes of shape that it asks for.
func (t *Table) extend(next *Settings) (faults []string) {
	if !slices.Equal(next.PartitionBy, t.PartitionBy) {
		faults = append(faults, "partitionBy cannot change here: POST alter changes it")
	}
	if faults == nil && next.Schema != nil && t.Schema != nil && !slices.Equal(next.PartitionNames(), t.PartitionNames()) {
		faults = append(faults, "schema cannot have a column that is named like a transform in partitionBy")
	}
	if t.Schema == nil && next.Schema != nil {
		faults = append(faults, "schema cannot be given to a table that was created without one")
	}
	extension := t.Schema.Extend(next.Schema, t.Schemas.LastFieldID)
	faults = append(faults, extension.Faults...)
	next.Schema = t.Schema
	if faults == nil && extension.Schema.MaxID() > t.Schemas.LastFieldID {
		sortBy := next.SortBy // it may name the new columns
		next.SetSchema(extension.Schema.WithIDs(extension.Schema.IDs()), 0)
		next.SortBy = sortBy
	}
	return faults
}

// SchemaAt returns one of the table's schemas.
func (s *Settings) SchemaAt(id int) schema.Schema { return s.Schemas.At(id, s.Schema) }

// with returns the definition as a patch leaves it.
func (d Definition) with(patch Patch) (Definition, error) {
	// A patch may write into a list's old elements, which the caller still holds.
	d.Schema = slices.Clone(d.Schema)
	d.PartitionBy = slices.Clone(d.PartitionBy)
	d.SortBy, d.Key = slices.Clone(d.SortBy), slices.Clone(d.Key)
	d.Compaction.Groups = slices.Clone(d.Compaction.Groups)
	err := patch(&d)
	return d, err
}

// digest is equal for equal definitions. It is stored, so a setting that a later release adds must stay out of it while
// it has its first default.
func (d Definition) digest() (string, error) {
	if d.Compaction.Codec == Zstd {
		d.Compaction.Codec = ""
	}
	if d.Ingest == DefaultSettings().Ingest {
		d.Ingest = Ingest{}
	}
	if d.Delta == DefaultSettings().Delta {
		d.Delta = Delta{}
	}
	if d.Delta.Features == Unmapped {
		d.Delta.Features = ""
	}
	if d.Iceberg.Appends == Strict {
		d.Iceberg = Iceberg{}
	}
	encoded, err := json.Marshal(d)
	return ident.Digest(append(encoded, d.Catalog.UUID...)), err
}
