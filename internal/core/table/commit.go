package table

import (
	"crypto/sha256"
	"encoding/hex"
	"math"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/internal/core/schema"
)

// missing stands for a number that a request left out.
const missing = math.MinInt64

func orMissing(number *int64) int64 {
	if number == nil {
		return missing
	}
	return *number
}

// File is a data file as a commit adds it.
type File struct {
	Path      string         `json:"path"`
	Size      int64          `json:"size"`
	Rows      int64          `json:"rows"`
	Partition Partition      `json:"partition,omitzero"`
	Stats     jsontext.Value `json:"stats,omitzero"`
	// ETag is the object's, if intake has checked the file. Clients cannot set it.
	ETag string `json:"etag,omitzero"`

	// key is set by Normalize, so that judging a batch under the head row need not work it out.
	key PartitionKey
}

// PartitionKey returns the key of the file's partition.
func (f *File) PartitionKey() PartitionKey {
	if f.key != "" {
		return f.key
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
	f.Size = orMissing(given.Size)
	f.Rows = orMissing(given.Rows)
	return err
}

// OffsetMove advances a stream source from one offset to the next.
type OffsetMove struct {
	Source string `json:"source"`
	From   int64  `json:"from"`
	To     int64  `json:"to"`
}

// UnmarshalJSONFrom tells an offset of zero from one that was left out or null.
func (m *OffsetMove) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	var given struct {
		Source string `json:"source"`
		From   *int64 `json:"from"`
		To     *int64 `json:"to"`
	}
	err := json.UnmarshalDecode(dec, &given)
	*m = OffsetMove{Source: given.Source, From: orMissing(given.From), To: orMissing(given.To)}
	return err
}

// JobRef makes a commit the result of a job's attempt.
type JobRef struct {
	ID    string `json:"id"`
	Token string `json:"token"`
}

// Change is what a commit asks for. Its encoding defines the digest, so fields may only be added, and left out when empty.
type Change struct {
	Add              []File        `json:"add,omitempty"`
	Remove           []string      `json:"remove,omitempty"`
	RemovePartitions []Partition   `json:"removePartitions,omitempty"`
	Offsets          []OffsetMove  `json:"offsets,omitempty"`
	Job              *JobRef       `json:"job,omitzero"`
	Premise          *Premise      `json:"premise,omitzero"`
	Undo             *Undo         `json:"undo,omitzero"`
	Schema           *SchemaChange `json:"schema,omitzero"`
}

// SchemaChange gives a table its next schema.
type SchemaChange struct {
	ID       int           `json:"id"`
	Columns  schema.Schema `json:"columns"`
	FieldIDs []int         `json:"fieldIds"`
}

// Commit is a change under an id. Table.Normalize, NewCommit and RowsCommit make one that may be queued or judged.
type Commit struct {
	ID     string `json:"id"`
	Digest string `json:"digest"`
	// Follows ties the commit to the one before it: if that fails, this one is skipped.
	Follows bool `json:"follows,omitzero"`
	// By names the token that it came with. It is no part of the digest.
	By string `json:"by,omitzero"`
	// Owner is set if the commit has offsets and came with a token. It is no part of the digest either.
	Owner Owner `json:"owner,omitzero"`
	Change
	Rows *Rows `json:"rows,omitzero"`

	// encoded is Change as JSON. It is made for the digest, and reused for the stream entry and the transaction object.
	encoded []byte
}

// Removes reports whether a user's change takes files out.
func (c *Change) Removes() bool { return len(c.Remove)+len(c.RemovePartitions) > 0 }

// UserFiles counts the files that the commit adds to the backlog. A job's result adds none, and rows none yet.
func (c *Commit) UserFiles() int64 {
	if c.Job != nil {
		return 0
	}
	return int64(len(c.Add))
}

// IDsOf lists the commits' ids.
func IDsOf(commits []Commit) []string {
	ids := make([]string, len(commits))
	for i := range commits {
		ids[i] = commits[i].ID
	}
	return ids
}

// PathsOf lists the files' paths.
func PathsOf(files []File) []string {
	paths := make([]string, len(files))
	for i := range files {
		paths[i] = files[i].Path
	}
	return paths
}

// Digest identifies a sequence of bytes.
func Digest(data []byte) string {
	sum := sha256.Sum256(data)
	return string(hex.AppendEncode(make([]byte, 0, 2*sha256.Size), sum[:]))
}

// Draft is a commit as a client wrote it.
type Draft struct {
	Table string `json:"table"`
	ID    string `json:"id"`
	Change
	// Follows is for workers' objects and ordered requests.
	Follows bool `json:"follows"`

	// Author is for the server to set.
	Author Author `json:"-"`
	// Fault is why the commit could not be read, if so.
	Fault error `json:"-"`
}

// StoredBytes is about how much room a commit takes in a batch. It is too low for one that was decoded.
func (c *Commit) StoredBytes() int {
	const frameBytes, partBytes = 40, 80
	return len(c.encoded) + len(c.ID) + len(c.Digest) + len(c.By) + frameBytes + partBytes*len(c.RowParts()) + c.PackedBytes()
}
