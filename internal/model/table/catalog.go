package table

import (
	"time"

	"github.com/weir/weir/internal/model/datafile"
)

// How a catalog's commit fares if a user has changed the table since its writer read it. With Auto it passes if it is a blind
// append, or has missed only those. With Strict it never passes, and with Merge always.
const (
	Auto   = "auto"
	Strict = "strict"
	Merge  = "merge"
)

// Iceberg rules the commits that come through the catalog.
type Iceberg struct {
	Appends string `json:"appends"`
}

// Catalog is what only Iceberg's clients know of a table.
type Catalog struct {
	// UUID is empty for a table that was not created through the catalog.
	UUID       string            `json:"uuid"`
	Properties map[string]string `json:"properties"`
	// Docs describes fields, by id.
	Docs          map[int]string `json:"docs"`
	IdentifierIDs []int          `json:"identifierIds"`
	// PartitionNames are the client's for the entries of PartitionBy, if it has given any.
	PartitionNames []string   `json:"partitionNames"`
	Statistics     Statistics `json:"statistics,omitzero"`
	// SortOrder is the last that a client has declared. It holds while SortBy is what compactors can do of it.
	SortOrder *SortOrder `json:"sortOrder,omitzero"`
}

// SortOrder is encoded as in Iceberg's metadata.
type SortOrder struct {
	ID     int         `json:"order-id"`
	Fields []SortField `json:"fields"`
}

// SortField is a part of a SortOrder.
type SortField struct {
	SourceID  int    `json:"source-id"`
	Transform string `json:"transform"`
	Direction string `json:"direction"`
	NullOrder string `json:"null-order"`
}

// Statistics are the newest files of each kind that an engine has written for its planner.
type Statistics struct {
	Columns    *StatisticsFile `json:"columns,omitzero"`
	Partitions *StatisticsFile `json:"partitions,omitzero"`
}

// StatisticsFile is encoded as in Iceberg's metadata. One of partitions has neither a footer nor blobs.
type StatisticsFile struct {
	SnapshotID  int64  `json:"snapshot-id"`
	URL         string `json:"statistics-path"`
	Bytes       int64  `json:"file-size-in-bytes"`
	FooterBytes int64  `json:"file-footer-size-in-bytes,omitzero"`
	Blobs       []Blob `json:"blob-metadata,omitzero"`
}

// Blob describes a part of a StatisticsFile.
type Blob struct {
	Type       string            `json:"type"`
	SnapshotID int64             `json:"snapshot-id"`
	Sequence   int64             `json:"sequence-number"`
	FieldIDs   []int             `json:"fields"`
	Properties map[string]string `json:"properties,omitempty"`
}

// SinkMark is a sink's newest commit.
type SinkMark struct {
	Sink    string            `json:"sink"`
	Version int64             `json:"version"`
	At      time.Time         `json:"at,omitzero"`
	Summary map[string]string `json:"summary"`
}

// Bytes is about how much room the mark takes.
func (m SinkMark) Bytes() int {
	size := 100
	for key, value := range m.Summary {
		size += len(key) + len(value)
	}
	return size
}

// Pause keeps the planner away from a partition.
type Pause struct {
	Partition datafile.PartitionKey `json:"partition"`
	Until     time.Time             `json:"until"`
}
