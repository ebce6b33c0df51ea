package iceberg

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math"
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

// SnapshotID makes an id, for a snapshot that is no client's, from which VersionOf can tell the table's version,
// however long ago the snapshot has expired.
func SnapshotID(version, sequence int64) int64 {
	return idMark + version<<sequenceBits + sequence%(1<<sequenceBits)
}

// VersionOf undoes SnapshotID. For a client's id, which is random, it gives a version that no table reaches.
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
	// Tagged are the snapshots of the table's tags. They may be among Snapshots too.
	Tagged []Snapshot
	// Staged is set for a table that its client has yet to create. That sends back all its properties as its own.
	Staged bool
	// OlderSchemaIDs are those of the snapshots that WithOlder may add.
	OlderSchemaIDs []int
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
	SortOrders      []table.SortOrder      `json:"sort-orders"`
	Properties      map[string]string      `json:"properties"`
	SnapshotID      int64                  `json:"current-snapshot-id,omitzero"`
	Refs            map[string]snapshotRef `json:"refs"`
	Snapshots       []wireSnapshot         `json:"snapshots"`
	SnapshotLog     []snapshotLogEntry     `json:"snapshot-log"`

	Statistics          []*table.StatisticsFile `json:"statistics,omitempty"`
	PartitionStatistics []*table.StatisticsFile `json:"partition-statistics,omitempty"`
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
	properties, err := propertiesOf(t, h.Staged)
	if err != nil {
		return nil, err
	}
	order := sortOrderOf(t)
	m := metadata{
		FormatVersion: formatVersion, UUID: UUID(t), Location: strings.TrimSuffix(t.Location.String(), "/"),
		LastSequence: h.Sequence, LastUpdated: h.At.UnixMilli(), LastColumnID: t.Schemas.LastFieldID, SchemaID: t.Schemas.CurrentID,
		SpecID: t.SpecID, Specs: specsOf(t), LastPartitionID: t.LastSpecFieldID(), SortOrderID: order.ID, SortOrders: []table.SortOrder{order},
		Properties: properties, Refs: map[string]snapshotRef{},
		Statistics: listOf(t.Catalog.Statistics.Columns), PartitionStatistics: listOf(t.Catalog.Statistics.Partitions),
	}
	all := append(without(h.Tagged, h.Snapshots), h.Snapshots...)
	m.Snapshots, m.SnapshotLog = onWire(t, all), logOf(h.Snapshots)
	schemaIDs := append([]int{m.SchemaID}, h.OlderSchemaIDs...)
	for _, s := range all {
		m.SnapshotID = s.ID
		m.Refs[mainBranch] = snapshotRef{s.ID, "branch"}
		schemaIDs = append(schemaIDs, s.SchemaID)
	}
	for _, tag := range t.Tags {
		if has(h.Tagged, tag.SnapshotID) {
			m.Refs[tag.Name] = snapshotRef{tag.SnapshotID, "tag"}
		}
	}
	slices.Sort(schemaIDs)
	for _, id := range slices.Compact(schemaIDs) {
		m.Schemas = append(m.Schemas, schemaOf(t, id))
	}
	return json.Marshal(m)
}

func has(snapshots []Snapshot, id int64) bool {
	return slices.ContainsFunc(snapshots, func(s Snapshot) bool { return s.ID == id })
}

func without(snapshots, others []Snapshot) []Snapshot {
	return slices.DeleteFunc(slices.Clone(snapshots), func(s Snapshot) bool { return has(others, s.ID) })
}

func onWire(t *table.Table, snapshots []Snapshot) []wireSnapshot {
	wire := []wireSnapshot{} // Java takes no null
	for _, s := range snapshots {
		wire = append(wire, wireSnapshot{s.ID, s.Parent, s.Sequence, s.At.UnixMilli(), url(t, Folder+s.List), s.SchemaID, s.Summary})
	}
	return wire
}

func logOf(snapshots []Snapshot) []snapshotLogEntry {
	log := []snapshotLogEntry{}
	for _, s := range snapshots {
		log = append(log, snapshotLogEntry{s.ID, s.At.UnixMilli()})
	}
	return log
}

// Encoded is a run of snapshots as metadata lists them: the items of two arrays, each followed by a comma.
type Encoded struct{ snapshots, log []byte }

// Encode prepares snapshots for WithOlder. Those that are tagged are in the metadata already, but not in its log.
func Encode(t *table.Table, snapshots, tagged []Snapshot) (Encoded, error) {
	wireJSON, wireErr := json.Marshal(onWire(t, without(snapshots, tagged)))
	logJSON, logErr := json.Marshal(logOf(snapshots))
	if err := cmp.Or(wireErr, logErr); err != nil {
		return Encoded{}, err
	}
	items := func(array []byte) []byte {
		if string(array) == "[]" {
			return nil
		}
		return append(array[1:len(array)-1], ',')
	}
	return Encoded{snapshots: items(wireJSON), log: items(logJSON)}, nil
}

// WithOlder puts earlier snapshots before those of metadata that has some. It only copies bytes, since there may be thousands.
func WithOlder(metadata []byte, older []Encoded) []byte {
	// A string cannot hold these marks, since its quotes are escaped.
	const snapshotsMark, logMark = `"snapshots":[`, `"snapshot-log":[`
	first := bytes.Index(metadata, []byte(snapshotsMark)) + len(snapshotsMark)
	second := bytes.Index(metadata, []byte(logMark)) + len(logMark)
	pieces := [][]byte{metadata[:first]}
	for _, run := range older {
		pieces = append(pieces, run.snapshots)
	}
	pieces = append(pieces, metadata[first:second])
	for _, run := range older {
		pieces = append(pieces, run.log)
	}
	return bytes.Join(append(pieces, metadata[second:]), nil)
}

// SettingsDigest changes with all that a table's settings and tags add to its metadata.
func SettingsDigest(t *table.Table) string {
	encoded, _ := json.Marshal(struct { // maps with keys of these types always encode
		LastID           int
		SortBy           []string
		Iceberg          table.Iceberg
		Catalog          table.Catalog
		Tags             []table.Tag `json:",omitempty"`
		SchemaID, SpecID int
	}{t.Schemas.LastFieldID, t.SortBy, t.Iceberg, t.Catalog, t.Tags, t.Schemas.CurrentID, t.SpecID})
	return ident.Digest(encoded)
}

func url(t *table.Table, path string) string { return t.Location.Join(path).String() }

// MetadataName names a table's nth metadata file as other catalogs do. ClickHouse wants a number of 32 bits at its start.
func MetadataName(n int64) string {
	return fmt.Sprintf("%05d-%s.metadata.json", n%math.MaxInt32, uuid.NewString())
}
