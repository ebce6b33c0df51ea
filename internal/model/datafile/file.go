// Package datafile describes a data file, with its partition and its statistics.
package datafile

import (
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/internal/model/strictjson"
)

// File is a data file as a commit adds it.
type File struct {
	Path      string         `json:"path"`
	Size      int64          `json:"size"`
	Rows      int64          `json:"rows"`
	Partition Partition      `json:"partition,omitzero"`
	Stats     jsontext.Value `json:"stats,omitzero"`
	// ETag is the object's, if intake has checked the file. Clients cannot set it.
	ETag string `json:"etag,omitzero"`

	// Key is set by Normalize, so that judging a batch under the head row need not work it out.
	Key PartitionKey
}

// PartitionKey returns the key of the file's partition.
func (f *File) PartitionKey() PartitionKey {
	if f.Key != "" {
		return f.Key
	}
	return f.Partition.Key()
}

// UnmarshalJSONFrom tells a count of zero from one that was left out or null.
func (f *File) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	type fields File
	var given struct {
		fields
		Size *int64 `json:"size"`
		Rows *int64 `json:"rows"`
	}
	err := json.UnmarshalDecode(dec, &given)
	*f = File(given.fields)
	f.Size = strictjson.OrMissing(given.Size)
	f.Rows = strictjson.OrMissing(given.Rows)
	return err
}

// PathsOf lists the files' paths.
func PathsOf(files []File) []string {
	paths := make([]string, len(files))
	for i := range files {
		paths[i] = files[i].Path
	}
	return paths
}

// Input is a file that a job merges.
type Input struct {
	Path string `json:"path"`
	Size int64  `json:"size"`
	Rows int64  `json:"rows"`
}

// Live is a file in the table, with what compaction knows of it.
type Live struct {
	Input
	Partition    PartitionKey
	Stats        []byte
	ETag         string
	AddedVersion int64
	AddedAt      time.Time
	// Job is the id of the job that locks the file, if any.
	Job string
	// Quarantine is why no job may take the file, if so.
	Quarantine string
}

// File returns the file as a commit would add it.
func (f *Live) File() File {
	return File{Path: f.Path, Size: f.Size, Rows: f.Rows, Partition: f.Partition.Values(), Stats: f.Stats, ETag: f.ETag}
}

// Live returns the file as a version holds it.
func (f *File) Live(version int64) *Live {
	return &Live{
		Input: Input{Path: f.Path, Size: f.Size, Rows: f.Rows}, Partition: f.PartitionKey(), Stats: f.Stats, ETag: f.ETag, AddedVersion: version,
	}
}
