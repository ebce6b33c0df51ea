package delta

import (
	"bytes"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/table"
)

const (
	// privateFeature is known to no other writer, so each must refuse the table. Readers pass over it.
	privateFeature    = "weirManaged"
	ntzFeature        = table.NTZFeature
	invariantsFeature = "invariants"
)

// action is one line of a Delta version.
type action struct {
	CommitInfo *commitInfo `json:"commitInfo,omitzero"`
	Protocol   *protocol   `json:"protocol,omitzero"`
	MetaData   *metaData   `json:"metaData,omitzero"`
	Add        *add        `json:"add,omitzero"`
	Remove     *remove     `json:"remove,omitzero"`
}

type commitInfo struct {
	Timestamp  int64    `json:"timestamp"`
	Operation  string   `json:"operation"`
	Parameters struct{} `json:"operationParameters"`
	EngineInfo string   `json:"engineInfo"`
	// WeirVersion is the log version that the table shows once the whole step is written.
	WeirVersion int64 `json:"weirVersion"`
}

const (
	engineInfo, releaseOperation = "Weir", "DROP FEATURE"
	// CommitInfoBytes is more than the first action of any version that Weir writes.
	CommitInfoBytes = 512
)

// IsManaged reports from its start whether a version is Weir's, and not the one that lets other writers in.
func IsManaged(start []byte) bool {
	info := firstCommitInfo(start)
	return info.EngineInfo == engineInfo && info.Operation != releaseOperation
}

// firstCommitInfo is empty if a version starts with anything else.
func firstCommitInfo(start []byte) commitInfo {
	line, _, _ := bytes.Cut(start, []byte("\n"))
	var first action
	if json.Unmarshal(line, &first) != nil || first.CommitInfo == nil {
		return commitInfo{}
	}
	return *first.CommitInfo
}

type protocol struct {
	MinReaderVersion int32    `json:"minReaderVersion"`
	MinWriterVersion int32    `json:"minWriterVersion"`
	ReaderFeatures   []string `json:"readerFeatures,omitzero"`
	WriterFeatures   []string `json:"writerFeatures,omitzero"`
}

type metaData struct {
	ID     string `json:"id"`
	Name   string `json:"name"`
	Format struct {
		Provider string   `json:"provider"`
		Options  struct{} `json:"options"`
	} `json:"format"`
	SchemaString     string             `json:"schemaString"`
	PartitionColumns []string           `json:"partitionColumns"`
	CreatedTime      int64              `json:"createdTime"`
	Configuration    map[string]*string `json:"configuration"`
}

type add struct {
	Path             string             `json:"path"`
	PartitionValues  datafile.Partition `json:"partitionValues"`
	Size             int64              `json:"size"`
	ModificationTime int64              `json:"modificationTime"`
	DataChange       bool               `json:"dataChange"`
	Stats            string             `json:"stats"`
	Vector           *deletionVector    `json:"deletionVector,omitzero"`
}

type remove struct {
	Path              string          `json:"path"`
	DeletionTimestamp int64           `json:"deletionTimestamp"`
	DataChange        bool            `json:"dataChange"`
	Vector            *deletionVector `json:"deletionVector,omitzero"`
}

// escapePath makes a relative URI. Unlike net/url it also escapes "+", which some readers take for a space, and ":",
// which would make the first segment a scheme.
func escapePath(path string) string {
	const hex = "0123456789ABCDEF"
	var uri strings.Builder
	uri.Grow(len(path))
	for _, c := range []byte(path) {
		if 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || strings.IndexByte("/=-_.~", c) >= 0 {
			uri.WriteByte(c)
		} else {
			uri.Write([]byte{'%', hex[c>>4], hex[c&15]})
		}
	}
	return uri.String()
}
