// Package datafile describes a data file, with its partition and its statistics.
package datafile

import (
	"bytes"
	"encoding/base64"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/internal/model/strictjson"
)

// File is a data file, wherever it appears: in a commit, a table, a job or a checkpoint.
type File struct {
	Path       string
	Size, Rows int64
	Partition  PartitionKey
	Stats      jsontext.Value
	// ETag is the object's, if intake has checked the file. Clients cannot set it.
	ETag string
	// Traits are Weir's to set too.
	Traits Traits
	// Lineage is set only in the log, where Weir adds a file that holds the rows of earlier commits.
	Lineage Lineage
	// Vector lists the deleted rows, which Rows counts too. Only Weir sets it.
	Vector Vector
}

// Live is a file with its place in a table.
type Live struct {
	File
	AddedVersion int64
	AddedAt      time.Time
	// VectorVersion is the last that has changed the file's vector, if any has.
	VectorVersion int64
	// Job is the id of the job that locks the file, if any.
	Job string
	// Quarantine is why no job may take the file, if so.
	Quarantine string
}

// Equal compares all that a commit can say of a file.
func (f *File) Equal(other File) bool {
	return f.Path == other.Path && f.Size == other.Size && f.Rows == other.Rows && f.Partition == other.Partition && bytes.Equal(f.Stats, other.Stats)
}

// PathsOf lists the files' paths.
func PathsOf(files []File) []string {
	paths := make([]string, len(files))
	for i := range files {
		paths[i] = files[i].Path
	}
	return paths
}

// AppendJSON appends the file in its stored form. That goes into a commit's digest, so it must not change.
func AppendJSON(data []byte, f File) []byte {
	data = strictjson.AppendText(append(data, `{"path":`...), f.Path)
	data = strconv.AppendInt(append(data, `,"size":`...), f.Size, 10)
	data = strconv.AppendInt(append(data, `,"rows":`...), f.Rows, 10)
	if len(f.Partition) > len(Unpartitioned) {
		data = append(append(data, `,"partition":`...), f.Partition...)
	}
	if len(f.Stats) > 0 {
		data = append(append(data, `,"stats":`...), f.Stats...)
	}
	if f.ETag != "" {
		data = strictjson.AppendText(append(data, `,"etag":`...), f.ETag)
	}
	if f.Traits != 0 {
		data = strconv.AppendInt(append(data, `,"traits":`...), int64(f.Traits), 10)
	}
	if len(f.Lineage) > 0 {
		data = append(base64.StdEncoding.AppendEncode(append(data, `,"lineage":"`...), f.Lineage), '"')
	}
	if f.Vector.ID != "" {
		data = strictjson.AppendOptional(data, "vector", new(f.Vector))
	}
	return append(data, '}')
}

// MarshalJSONTo writes the stored form.
func (f File) MarshalJSONTo(enc *jsontext.Encoder) error { return enc.WriteValue(AppendJSON(nil, f)) }

// UnmarshalJSONFrom tells a count of zero from one that was left out or null.
func (f *File) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	var given struct {
		Path      string         `json:"path"`
		Size      *int64         `json:"size"`
		Rows      *int64         `json:"rows"`
		Partition Partition      `json:"partition"`
		Stats     jsontext.Value `json:"stats"`
		ETag      string         `json:"etag"`
		Traits    Traits         `json:"traits"`
		Lineage   []byte         `json:"lineage"`
		Vector    Vector         `json:"vector"`
	}
	err := json.UnmarshalDecode(dec, &given)
	*f = File{
		Path: given.Path, Size: strictjson.OrMissing(given.Size), Rows: strictjson.OrMissing(given.Rows),
		Partition: given.Partition.Key(), Stats: given.Stats, ETag: given.ETag, Traits: given.Traits, Lineage: given.Lineage, Vector: given.Vector,
	}
	return err
}
