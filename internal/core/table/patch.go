package table

import (
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// replyOnly are the fields of a table's reply that a request may carry back to no effect.
var replyOnly = []string{
	"name", "transactionPrefix", "version", "commits", "files", "rows", "bytes", "queued", "oldestQueuedSeconds",
	"backlog", "admission", "parkedJobs", "lastError", "publishedVersion",
}

// Definition is all that a user says about a table. An empty Location leaves the choice to Weir.
type Definition struct {
	Settings
	Location string `json:"location,omitzero"`
}

// Define reads the body that creates a table, and fills in the defaults.
func Define(body []byte) (Definition, error) {
	base := Definition{Settings: DefaultSettings()}
	defined, err := base.merge(body)
	if err != nil {
		return Definition{}, err
	}
	if defined.Location != "" {
		// Files in a place that the user chose may be somebody else's too.
		base.Retention.DeleteFiles = false
		if defined, err = base.merge(body); err != nil {
			return Definition{}, err
		}
		location, err := ParseLocation(defined.Location)
		if err != nil {
			return Definition{}, err
		}
		defined.Location = location.String()
	}
	return defined, defined.Check()
}

// Patched returns the table's settings with those in body merged in.
func (t *Table) Patched(body []byte) (Settings, error) {
	next, err := Definition{Settings: t.Settings, Location: t.Location.String()}.merge(body)
	if err != nil {
		return Settings{}, err
	}
	var faults []string
	if location, err := ParseLocation(next.Location); err != nil || location != t.Location {
		faults = append(faults, "location cannot change")
	}
	if !slices.Equal(next.PartitionBy, t.PartitionBy) {
		faults = append(faults, "partitionBy cannot change")
	}
	if t.Schema == nil && next.Schema != nil {
		faults = append(faults, "schema cannot be given to a table that was created without one")
	}
	for i, column := range t.Schema {
		if i >= len(next.Schema) || next.Schema[i].Name != column.Name || !next.Schema[i].Type.Equal(column.Type) {
			faults = append(faults, fmt.Sprintf("schema[%d] must stay %q of type %v: columns can only be appended", i, column.Name, column.Type))
		}
	}
	if err := faultList(faults); err != nil {
		return Settings{}, err
	}
	return next.Settings, next.Check()
}

// merge lays body over d. Objects merge, lists are replaced, and null leaves a setting as it is.
func (d Definition) merge(body []byte) (Definition, error) {
	var given members
	if err := Decode(body, "", &given); err != nil {
		return Definition{}, err
	}
	for _, name := range replyOnly {
		delete(given, name)
	}
	patch, err := given.withoutNulls(1)
	if err != nil {
		return Definition{}, err
	}
	// Decoding writes into a list's old elements, which the caller still holds.
	d.Schema, d.Compaction.Groups = slices.Clone(d.Schema), slices.Clone(d.Compaction.Groups)
	d.PartitionBy, d.SortBy = slices.Clone(d.PartitionBy), slices.Clone(d.SortBy)
	return d, Decode(patch, "", &d)
}

type members map[string]jsontext.Value

// withoutNulls encodes the object less its nulls, and less those of the objects up to depth levels within it.
func (m members) withoutNulls(depth int) (jsontext.Value, error) {
	for name, value := range m {
		switch {
		case value.Kind() == 'n':
			delete(m, name)
		case value.Kind() == '{' && depth > 0:
			var inner members
			err := Decode(value, name, &inner)
			if err == nil {
				m[name], err = inner.withoutNulls(depth - 1)
			}
			if err != nil {
				return nil, err
			}
		}
	}
	return json.Marshal(m, json.Deterministic(true))
}

// Digest is the same for definitions that say the same.
func (d Definition) Digest() (string, error) {
	encoded, err := json.Marshal(d)
	return Digest(encoded), err
}
