package table

import (
	"crypto/sha256"
	"encoding/hex"
	"math"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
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
	f.Size, f.Rows = orMissing(given.Size), orMissing(given.Rows)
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
	Add              []File       `json:"add,omitempty"`
	Remove           []string     `json:"remove,omitempty"`
	RemovePartitions []Partition  `json:"removePartitions,omitempty"`
	Offsets          []OffsetMove `json:"offsets,omitempty"`
	Job              *JobRef      `json:"job,omitzero"`
}

// Commit is a change under an id. Only Table.Normalize makes one that may be queued or judged.
type Commit struct {
	ID     string `json:"id"`
	Digest string `json:"digest"`
	// Follows ties the commit to the one before it: if that fails, this one is skipped.
	Follows bool `json:"follows,omitzero"`
	Change

	// encoded is Change as JSON. It is kept from the digest for the stream entry and the transaction object.
	encoded []byte
}

// UserFiles counts the files that the commit adds to the backlog. A job's result adds none.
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

// Digest identifies a sequence of bytes.
func Digest(data []byte) string {
	sum := sha256.Sum256(data)
	return string(hex.AppendEncode(make([]byte, 0, 2*sha256.Size), sum[:]))
}

// Status is how far a commit has come.
type Status string

// A commit is Committed or Rejected for good. An Accepted one is queued, and a Refused one is not.
const (
	Committed Status = "committed"
	Rejected  Status = "rejected"
	Accepted  Status = "accepted"
	Refused   Status = "refused"
)

// Receipt is the answer to a commit.
type Receipt struct {
	Table   string `json:"table"`
	ID      string `json:"id"`
	Digest  string `json:"digest"`
	Status  Status `json:"status"`
	Version int64  `json:"version,omitzero"`
	Error   *Error `json:"error,omitzero"`
}

// Failed reports whether the commit is known not to have applied.
func (r *Receipt) Failed() bool { return r.Status == Rejected || r.Status == Refused }

// Verdict is the lasting decision on a commit id: the version that applied it, or why none did.
type Verdict struct {
	Digest    string
	Version   int64
	Rejection *Error
}

// Receipt answers the commit with this id and digest, which may not be the one that the verdict is about.
func (v Verdict) Receipt(tableName, id, digest string) Receipt {
	switch {
	case v.Digest != digest:
		return Refusal(tableName, id, digest, Reused(id))
	case v.Rejection != nil:
		return Receipt{Table: tableName, ID: id, Digest: digest, Status: Rejected, Error: v.Rejection}
	}
	return Receipt{Table: tableName, ID: id, Digest: digest, Status: Committed, Version: v.Version}
}

// Refusal answers a commit that gets no verdict.
func Refusal(tableName, id, digest string, why error) Receipt {
	return Receipt{Table: tableName, ID: id, Digest: digest, Status: Refused, Error: AsError(why)}
}

// Reused says that an id belongs to another body.
func Reused(id string) *Error {
	return Errorf(IDReused, "the id %q was already used for a different body", id)
}

// ErrSkipped answers the commits of an ordered request after its first failure.
var ErrSkipped = Errorf(Skipped, "an earlier commit to this table in the same ordered request failed")
