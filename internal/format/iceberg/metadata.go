package iceberg

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	ice "github.com/apache/iceberg-go"
	"github.com/google/uuid"

	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/table"
)

// Folder holds all of Weir's Iceberg metadata, below a table's location.
const Folder = "_iceberg/"

const (
	formatVersion = 2
	mainBranch    = "main"
	// sequenceBits of a snapshot's id tell it from the others of its version.
	sequenceBits = 20
	// idMark makes every id too large for 32 bits. Trino takes a smaller number for an integer, and refuses it.
	idMark = 1 << 52
)

// SnapshotID makes an id from which VersionOf can tell the table's version, however long ago the snapshot has expired.
func SnapshotID(version, sequence int64) int64 {
	return idMark + version<<sequenceBits + sequence%(1<<sequenceBits)
}

// VersionOf gives the last version of the table that a snapshot has anything of, or 0 for none.
func VersionOf(snapshotID int64) int64 { return max(0, snapshotID-idMark) >> sequenceBits }

// Snapshot is one state of a table.
type Snapshot struct {
	ID       int64     `json:"id"`
	Parent   int64     `json:"parent,omitzero"`
	Sequence int64     `json:"sequence"`
	At       time.Time `json:"at"`
	// List is the name of its manifest list in Folder.
	List     string            `json:"list"`
	SchemaID int               `json:"schemaId"`
	Summary  map[string]string `json:"summary"`
}

// History is what a table's metadata holds besides its settings.
type History struct {
	Snapshots []Snapshot
	Sequence  int64
	At        time.Time
}

type metadata struct {
	FormatVersion   int                    `json:"format-version"`
	UUID            string                 `json:"table-uuid"`
	Location        string                 `json:"location"`
	LastSequence    int64                  `json:"last-sequence-number"`
	LastUpdated     int64                  `json:"last-updated-ms"`
	LastColumnID    int                    `json:"last-column-id"`
	SchemaID        int                    `json:"current-schema-id"`
	Schemas         []*ice.Schema          `json:"schemas"`
	SpecID          int                    `json:"default-spec-id"`
	Specs           []spec                 `json:"partition-specs"`
	LastPartitionID int                    `json:"last-partition-id"`
	SortOrderID     int                    `json:"default-sort-order-id"`
	SortOrders      []sortOrder            `json:"sort-orders"`
	Properties      map[string]string      `json:"properties"`
	SnapshotID      int64                  `json:"current-snapshot-id,omitzero"`
	Refs            map[string]snapshotRef `json:"refs"`
	Snapshots       []wireSnapshot         `json:"snapshots"`
	SnapshotLog     []snapshotLogEntry     `json:"snapshot-log"`
}

type snapshotRef struct {
	ID   int64  `json:"snapshot-id"`
	Type string `json:"type"`
}

type wireSnapshot struct {
	ID        int64             `json:"snapshot-id"`
	Parent    int64             `json:"parent-snapshot-id,omitzero"`
	Sequence  int64             `json:"sequence-number"`
	Timestamp int64             `json:"timestamp-ms"`
	List      string            `json:"manifest-list"`
	SchemaID  int               `json:"schema-id"`
	Summary   map[string]string `json:"summary"`
}

type snapshotLogEntry struct {
	ID        int64 `json:"snapshot-id"`
	Timestamp int64 `json:"timestamp-ms"`
}

// UUID identifies a table to Iceberg's clients.
func UUID(t *table.Table) string {
	return cmp.Or(t.Catalog.UUID, uuid.NewSHA1(uuid.NameSpaceURL, []byte("weir:"+t.ID)).String())
}

// Metadata encodes a table's metadata file.
func Metadata(t *table.Table, h History) ([]byte, error) {
	properties, err := propertiesOf(t)
	if err != nil {
		return nil, err
	}
	order := sortOrderOf(t)
	m := metadata{
		FormatVersion: formatVersion, UUID: UUID(t), Location: strings.TrimSuffix(t.Location.String(), "/"),
		LastSequence: h.Sequence, LastUpdated: h.At.UnixMilli(), LastColumnID: t.Schemas.LastFieldID, SchemaID: t.Schemas.CurrentID,
		SpecID: t.SpecID, Specs: []spec{specOf(t)}, LastPartitionID: lastPartitionID(t), SortOrderID: order.ID, SortOrders: []sortOrder{order},
		Properties: properties, Refs: map[string]snapshotRef{}, Snapshots: []wireSnapshot{}, SnapshotLog: []snapshotLogEntry{},
	}
	schemaIDs := []int{m.SchemaID}
	for _, s := range h.Snapshots {
		m.Snapshots = append(m.Snapshots, wireSnapshot{s.ID, s.Parent, s.Sequence, s.At.UnixMilli(), url(t, Folder+s.List), s.SchemaID, s.Summary})
		m.SnapshotLog = append(m.SnapshotLog, snapshotLogEntry{s.ID, s.At.UnixMilli()})
		m.SnapshotID = s.ID
		m.Refs[mainBranch] = snapshotRef{s.ID, "branch"}
		schemaIDs = append(schemaIDs, s.SchemaID)
	}
	slices.Sort(schemaIDs)
	for _, id := range slices.Compact(schemaIDs) {
		m.Schemas = append(m.Schemas, schemaOf(t, id))
	}
	return json.Marshal(m)
}

// SettingsDigest changes with all that a table's settings add to its metadata.
func SettingsDigest(t *table.Table) string {
	encoded, _ := json.Marshal(struct { // maps with keys of these types always encode
		LastID  int
		SortBy  []string
		Iceberg table.Iceberg
		Catalog table.Catalog
	}{t.Schemas.LastFieldID, t.SortBy, t.Iceberg, t.Catalog})
	return ident.Digest(encoded)
}

func lastPartitionID(t *table.Table) int { return firstPartitionID - 1 + len(t.PartitionBy) }

func url(t *table.Table, path string) string { return t.Location.Join(path).String() }

func propertiesOf(t *table.Table) (map[string]string, error) {
	// Weir merges manifests and deletes files itself.
	properties := map[string]string{"commit.manifest-merge.enabled": "false", "gc.enabled": "false"}
	maps.Copy(properties, t.Catalog.Properties)
	mapping, err := json.Marshal(nameMapping(t.Schema, false))
	properties[nameMappingKey] = string(mapping)
	properties[appendsKey] = t.Iceberg.Appends
	return properties, err
}
