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
	PartitionNames []string `json:"partitionNames"`
}

// SinkMark is a sink's newest commit.
type SinkMark struct {
	Sink    string            `json:"sink"`
	Version int64             `json:"version"`
	Summary map[string]string `json:"summary"`
}

// Pause keeps the planner away from a partition.
type Pause struct {
	Partition datafile.PartitionKey `json:"partition"`
	Until     time.Time             `json:"until"`
}
