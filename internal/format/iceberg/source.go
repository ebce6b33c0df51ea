package iceberg

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"io"
	"maps"
	"slices"

	ice "github.com/apache/iceberg-go"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/model/table"
)

// This file reads the metadata of a table that another catalog has written.

// MaxMetadataBytes bounds a metadata file, also once it is unpacked.
const MaxMetadataBytes = 64 << 20

// Source is such a table as it now is.
type Source struct {
	Location objectkey.Location
	// Schemas has all that it has had, in order, but with the current one last.
	Schemas []schema.Schema

	metadata metadata
	current  *ice.Schema
	// snapshot is nil if it has never had rows.
	snapshot *wireSnapshot
}

// ReadSource reads a metadata file, and refuses what Weir cannot take of any table.
func ReadSource(data []byte) (*Source, error) {
	data, err := unpacked(data)
	if err != nil {
		return nil, err
	}
	// Other versions have types and members that would only confuse the message.
	var start struct {
		Version int `json:"format-version"`
	}
	s := &Source{}
	err = json.Unmarshal(data, &start)
	if err == nil && start.Version != formatVersion {
		return nil, fault.Invalidf("the table has format version %d, and Weir takes only version 2, to which one of version 1 can be upgraded", start.Version)
	}
	if err := cmp.Or(err, json.Unmarshal(data, &s.metadata)); err != nil {
		return nil, fault.Invalidf("the file is not Iceberg's metadata: %.300v", err)
	}
	if s.Location, err = objectkey.ParseLocation(PlainURL(s.metadata.Location)); err != nil {
		return nil, err
	}
	return s, cmp.Or(s.readSchemas(), s.readSnapshot())
}

func unpacked(data []byte) ([]byte, error) {
	if !bytes.HasPrefix(data, []byte("\x1f\x8b")) {
		return data, nil
	}
	packed, err := gzip.NewReader(bytes.NewReader(data))
	if err == nil {
		data, err = io.ReadAll(io.LimitReader(packed, MaxMetadataBytes+1))
	}
	if err != nil || len(data) > MaxMetadataBytes {
		return nil, fault.Invalidf("the metadata's gzip is damaged, or holds more than %d bytes", MaxMetadataBytes)
	}
	return data, nil
}

func (s *Source) readSchemas() error {
	all := slices.DeleteFunc(s.metadata.Schemas, func(given *ice.Schema) bool { return given == nil })
	slices.SortFunc(all, func(a, b *ice.Schema) int { return cmp.Compare(a.ID, b.ID) })
	at := slices.IndexFunc(all, func(given *ice.Schema) bool { return given.ID == s.metadata.SchemaID })
	if at < 0 {
		return fault.Invalidf("the metadata lacks its current schema %d", s.metadata.SchemaID)
	}
	s.current = all[at]
	for _, given := range append(slices.Delete(all, at, at+1), s.current) {
		columns, err := columnsOf(given.Fields(), nil, map[int]string{})
		if err != nil {
			return err
		}
		s.Schemas = append(s.Schemas, columns)
	}
	return nil
}

func (s *Source) readSnapshot() error {
	m := &s.metadata
	for _, name := range slices.Sorted(maps.Keys(m.Refs)) {
		if name != mainBranch {
			return fault.Invalidf("the table has the %.20s %.80q, and Weir takes only the current snapshot of main: remove it first", m.Refs[name].Type, name)
		}
	}
	main, hasMain := m.Refs[mainBranch]
	at := slices.IndexFunc(m.Snapshots, func(given wireSnapshot) bool { return given.ID == m.SnapshotID })
	switch {
	case hasMain && main.ID != m.SnapshotID:
		return fault.Invalidf("the metadata's current snapshot is not that of main")
	case at < 0 && (m.SnapshotID == 0 || m.SnapshotID == -1):
		return nil
	case at < 0 || m.Snapshots[at].List == "":
		return fault.Invalidf("the metadata lacks its current snapshot %d, or that has no manifest list", m.SnapshotID)
	}
	s.snapshot = &m.Snapshots[at]
	return nil
}

// Definition gives the settings of a table that takes the source's place. earlier are those of Schemas that its files need besides the current one.
func (s *Source) Definition(earlier []schema.Schema) table.Patch {
	return func(d *table.Definition) error {
		if err := s.creation().Apply(d); err != nil {
			return err
		}
		if d.Keyed() {
			return fault.Invalidf("the table has the property %s, and a keyed table cannot be registered: its files may repeat a key", keyKey)
		}
		// The source's other snapshots need its files too.
		d.Retention.DeleteFiles = false
		if err := s.setSchemas(&d.Settings, earlier); err != nil {
			return err
		}
		return s.setSpecs(&d.Settings)
	}
}

// leftOut starts the properties that rule what Weir does itself.
var leftOut = []string{
	"history.expire.", "write.metadata.compression-codec", "write.metadata.previous-versions-max", "write.metadata.delete-after-commit.",
	"commit.manifest-merge.", gcKey, nameMappingKey,
}

// creation is the commit that would create the table with its current schema, and without partitions.
func (s *Source) creation() *Commit {
	m := &s.metadata
	properties := maps.Clone(m.Properties)
	maps.DeleteFunc(properties, func(key, _ string) bool { return startsWithAny(key, leftOut) })
	c := &Commit{Creates: true, settings: []update{
		{Action: "assign-uuid", UUID: m.UUID},
		{Action: "add-schema", Schema: s.current},
		{Action: "set-location", Location: s.Location.String()},
		{Action: "set-properties", Updates: properties},
	}}
	for _, order := range m.SortOrders {
		if order.ID == m.SortOrderID {
			c.settings = append(c.settings, update{Action: "add-sort-order", SortOrder: order})
		}
	}
	return c
}

// setSchemas takes the table through the earlier schemas to the one that it has.
func (s *Source) setSchemas(settings *table.Settings, earlier []schema.Schema) error {
	all := append(slices.Clip(earlier), settings.Schema)
	past := table.Settings{Schema: all[0], Schemas: schema.History{}.With(nil, all[0], 0), Delta: settings.Delta}
	first := past
	for _, columns := range all[1:] {
		if err := past.ChangeSchema(columns); err != nil {
			return fault.Invalidf("some files have an earlier schema that Weir cannot follow, so rewrite them first: %s", fault.From(err).Detail)
		}
	}
	if NeedsMapping(&table.Table{Settings: past}) {
		past.SetSchema(past.Schema, 0)
		past.MapByID()
	}
	if err := past.CheckFeaturesSince(&first); err != nil {
		return fault.Invalidf("some files have columns of other names or types than the table, so change a property of the source first: %s", fault.From(err).Detail)
	}
	// The ids of the schemas that were left out are not given again.
	history := past.Schemas
	history.LastFieldID = max(history.LastFieldID, s.metadata.LastColumnID)
	history.LastFieldIDs[history.CurrentID] = history.LastFieldID
	settings.Schemas = history
	return nil
}

// setSpecs leaves out an earlier spec that Weir cannot have. A file of that is refused when it is met.
func (s *Source) setSpecs(settings *table.Settings) error {
	current, err := s.specFields(settings, s.metadata.SpecID)
	if err != nil {
		return err
	}
	if len(s.metadata.Specs) > table.MaxSpecs {
		return fault.Invalidf("the table has had more than %d partition specs", table.MaxSpecs)
	}
	for _, given := range s.metadata.Specs {
		fields, err := s.specFields(settings, given.ID)
		switch {
		case err != nil:
		case settings.Specs == nil:
			settings.Specs = []table.Spec{{Fields: fields}}
		default:
			settings.SetSpec(fields, 0)
		}
	}
	settings.SetSpec(current, 0)
	settings.UseSpec(settings.SpecID)
	return checkSpecIDs(settings.Specs)
}

// checkSpecIDs wants each id to stand for one field, since a file's spec is told by those. Version 1 could give an id again.
func checkSpecIDs(specs []table.Spec) error {
	names := map[int]string{}
	for _, known := range specs {
		for _, field := range known.Fields {
			names[field.ID] = cmp.Or(names[field.ID], field.Name)
			if field.ID < table.FirstSpecFieldID || names[field.ID] != field.Name {
				return fault.Invalidf("the partition field %.80q needs an id of its own, from %d on", field.CatalogName, table.FirstSpecFieldID)
			}
		}
	}
	return nil
}

// specFields reads one of the source's specs, and holds it to the rules for a new table.
func (s *Source) specFields(settings *table.Settings, id int) ([]table.SpecField, error) {
	at := slices.IndexFunc(s.metadata.Specs, func(given spec) bool { return given.ID == id })
	if at < 0 {
		return nil, fault.Invalidf("the metadata lacks the partition spec %d", id)
	}
	fields, err := s.metadata.Specs[at].fieldsIn(settings.Schema)
	if err == nil {
		alone := &table.Table{Settings: table.DefaultSettings()}
		alone.Schema, alone.Specs = settings.Schema, []table.Spec{{Fields: fields}}
		alone.UseSpec(0)
		err = cmp.Or(alone.Check(), CheckPartitions(alone))
	}
	if err != nil {
		return nil, fault.Invalidf("the partition spec %d cannot be taken: %s", id, fault.From(err).Detail)
	}
	return fields, nil
}
