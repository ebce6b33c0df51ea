package iceberg

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	ice "github.com/apache/iceberg-go"
	"github.com/google/uuid"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/table"
)

// Apply writes the request's settings into a table's definition. It may be called more than once.
func (c *Commit) Apply(d *table.Definition) error {
	known := d.Settings
	d.Catalog.Properties = maps.Clone(d.Catalog.Properties)
	if d.Catalog.Properties == nil {
		d.Catalog.Properties = map[string]string{}
	}
	// Properties go last, since some are checked against the schema.
	for _, ofProperties := range []bool{false, true} {
		for _, u := range c.settings {
			if strings.HasSuffix(u.Action, "-properties") != ofProperties {
				continue
			}
			if err := c.apply(d, known, u); err != nil {
				return err
			}
		}
	}
	if d.Schema == nil {
		return fault.Invalidf("a new table needs a schema")
	}
	return cmp.Or(checkWritePaths(d, known), CheckProperties("the table's properties", d.Catalog.Properties))
}

func (c *Commit) apply(d *table.Definition, known table.Settings, u update) (err error) {
	switch u.Action {
	case "assign-uuid":
		if c.Creates {
			d.Catalog.UUID = u.UUID
			err = uuid.Validate(u.UUID)
		}
		if err != nil {
			return fault.Invalidf("uuid is not valid: %v", err)
		}
	case "upgrade-format-version":
		if u.FormatVersion != formatVersion {
			return errVersion
		}
	case "add-schema":
		return c.applySchema(d, u.Schema)
	case "add-spec":
		return c.applySpec(d, u.Spec)
	case "add-sort-order":
		return setSortOrder(&d.Settings, u.SortOrder)
	case "set-default-sort-order":
		if u.SortOrderID == 0 {
			return setSortOrder(&d.Settings, table.SortOrder{})
		}
	case "set-current-schema":
		// A client may name an earlier schema that is just like the one that it wants.
		switch {
		case u.SchemaID >= 0 && u.SchemaID < known.Schemas.NextID() && !c.Creates:
			return d.ChangeSchema(known.SchemaAt(u.SchemaID))
		case !c.has("add-schema"):
			return fault.Invalidf("the table has no schema %d", u.SchemaID)
		}
	case "set-default-spec":
		switch {
		case u.SpecID >= 0 && u.SpecID < len(known.AllSpecs()) && !c.Creates:
			d.SetSpec(known.AllSpecs()[u.SpecID].Fields, 0)
		case !c.has("add-spec"):
			return fault.Invalidf("the table has no partition spec %d", u.SpecID)
		}
	case "set-location":
		d.Location = u.Location
	case "set-properties":
		for _, key := range slices.Sorted(maps.Keys(u.Updates)) {
			if err := setProperty(&d.Settings, key, u.Updates[key]); err != nil {
				return err
			}
		}
	case "remove-properties":
		for _, key := range u.Removals {
			delete(d.Catalog.Properties, key)
		}
		if slices.Contains(u.Removals, appendsKey) {
			d.Iceberg.Appends = table.Auto
		}
		if slices.Contains(u.Removals, featuresKey) {
			d.Delta.Features = table.DefaultSettings().Delta.Features
		}
		if slices.Contains(u.Removals, keyKey) {
			d.Key = nil
		}
		if slices.Contains(u.Removals, sequenceKey) {
			d.SequenceBy = ""
		}
	case "set-statistics", "remove-statistics", "set-partition-statistics", "remove-partition-statistics":
		return applyStatistics(d, u)
	default:
		return fault.Invalidf("the update %.60q is not supported", u.Action)
	}
	return err
}

func (c *Commit) has(action string) bool {
	return slices.ContainsFunc(c.settings, func(u update) bool { return u.Action == action })
}

func (c *Commit) applySchema(d *table.Definition, given *ice.Schema) error {
	if given == nil {
		return fault.Invalidf("schema is missing")
	}
	docs := map[int]string{}
	columns, err := columnsOf(given.Fields(), d.Schema, docs)
	if err != nil {
		return err
	}
	ids := slices.Compact(slices.Sorted(slices.Values(columns.IDs())))
	switch {
	case !c.Creates:
		err = d.ChangeSchema(columns)
	case len(ids) < len(columns.IDs()) || len(ids) > 0 && ids[0] < 1:
		err = fault.Invalidf("each field needs an id of its own, above 0")
	default:
		d.Schema = columns
	}
	d.Catalog.Docs = docs
	d.Catalog.IdentifierIDs = given.IdentifierFieldIDs
	byName := map[string]string{}
	for id, doc := range docs {
		byName[strconv.Itoa(id)] = doc
	}
	return cmp.Or(err, CheckProperties("the columns' descriptions", byName))
}

func (c *Commit) applySpec(d *table.Definition, given spec) error {
	// A new table's last spec is its only one, unless the client has written manifests that know it by another id.
	if !c.Creates || given.ID > 0 && len(c.snapshots) > 0 {
		return given.setIn(&d.Settings)
	}
	for i, field := range given.Fields {
		if field.FieldID != 0 && field.FieldID != table.FirstSpecFieldID+i {
			return fault.Invalidf("the ids of partition fields must count up from %d", table.FirstSpecFieldID)
		}
	}
	var err error
	d.PartitionBy, d.Catalog.PartitionNames, err = given.partitionBy(d.Schema)
	return err
}

// Creation is a request to create a table.
type Creation struct {
	Name       string            `json:"name"`
	Location   string            `json:"location"`
	Schema     *ice.Schema       `json:"schema"`
	Spec       spec              `json:"partition-spec"`
	Order      table.SortOrder   `json:"write-order"`
	Staged     bool              `json:"stage-create"`
	Properties map[string]string `json:"properties"`
}

// Commit gives the commit that does the same, with the fresh ids that Iceberg's own catalogs would assign.
func (c *Creation) Commit() (*Commit, error) {
	if c.Schema == nil {
		return nil, fault.Invalidf("schema is missing")
	}
	fresh, err := ice.AssignFreshSchemaIDs(c.Schema, nil)
	if err != nil {
		return nil, fault.Invalidf("the schema is not valid: %v", err)
	}
	renumber := func(id *int) {
		name, _ := c.Schema.FindColumnName(*id)
		field, _ := fresh.FindFieldByName(name)
		*id = field.ID
	}
	for i := range c.Spec.Fields {
		renumber(&c.Spec.Fields[i].SourceID)
		c.Spec.Fields[i].FieldID = 0
	}
	c.Spec.ID, c.Order.ID = 0, 1
	for i := range c.Order.Fields {
		renumber(&c.Order.Fields[i].SourceID)
	}
	return &Commit{Creates: true, settings: []update{
		{Action: "assign-uuid", UUID: uuid.NewString()},
		{Action: "add-schema", Schema: fresh},
		{Action: "add-spec", Spec: c.Spec},
		{Action: "add-sort-order", SortOrder: c.Order},
		{Action: "set-location", Location: c.Location},
		{Action: "set-properties", Updates: c.Properties},
	}}, nil
}
