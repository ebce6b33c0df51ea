package pgrow

import (
	"errors"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/model/table"
)

const (
	// TableColumns are what scanTable reads, and plainColumns those of them that are not JSON.
	PlainColumns = `id, name, bucket, folder, revision, version`
	TableColumns = PlainColumns + `, settings, head`
	// Overlaps selects the tables whose locations lie in or around the bucket $1 and the folder $2.
	Overlaps = `bucket = $1 AND (starts_with(folder, $2) OR starts_with($2, folder))`
)

// storedSettings adds what the API's JSON form of the settings leaves out.
type storedSettings struct {
	table.Settings
	FieldIDs      []int          `json:"fieldIds"`
	StoredSchemas schema.History `json:"schemas"`
	StoredSpecs   []table.Spec   `json:"specs,omitempty"`
	StoredSpecID  int            `json:"specId"`
	StoredCatalog table.Catalog  `json:"catalog"`
}

func EncodeSettings(settings table.Settings) ([]byte, error) {
	return json.Marshal(storedSettings{
		Settings: settings, StoredCatalog: settings.Catalog,
		FieldIDs: settings.Schema.IDs(), StoredSchemas: settings.Schemas, StoredSpecs: settings.Specs, StoredSpecID: settings.SpecID,
	})
}

func decodeSettings(data []byte) (table.Settings, error) {
	stored := storedSettings{Settings: table.DefaultSettings()} // for settings that are newer than the row
	stored.Delta.Features = table.Basic
	err := json.Unmarshal(data, &stored)
	stored.Schema = stored.Schema.WithIDs(stored.FieldIDs)
	stored.Catalog = stored.StoredCatalog
	stored.Schemas = stored.StoredSchemas
	stored.Specs, stored.SpecID = stored.StoredSpecs, stored.StoredSpecID
	return stored.Settings, err
}

func ScanTable(row pgx.CollectableRow) (*table.Table, error) { return ScanTableAnd(row) }

func ScanTableAnd(row pgx.Row, more ...any) (*table.Table, error) {
	var t table.Table
	var settings, head []byte
	fields := []any{&t.ID, &t.Name, &t.Location.Bucket, &t.Location.Key, &t.Revision, &t.Version, &settings, &head}
	err := row.Scan(append(fields, more...)...)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, table.ErrDeleted
	}
	if err != nil {
		return nil, err
	}
	t.Settings, err = decodeSettings(settings)
	return &t, errors.Join(err, json.Unmarshal(head, &t.Head))
}
