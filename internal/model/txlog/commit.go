// Package txlog describes a table's log: commits, the verdicts on them, and the entries that make them versions.
package txlog

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/internal/model/compaction"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/strictjson"
)

// MaxCommitBytes bounds a commit once each of its files names its partition.
const MaxCommitBytes = 32 << 20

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
	*m = OffsetMove{Source: given.Source, From: strictjson.OrMissing(given.From), To: strictjson.OrMissing(given.To)}
	return err
}

// Change is what a commit asks for. Its encoding defines the digest, so fields may only be added, and left out when empty.
type Change struct {
	Add              []datafile.File      `json:"add,omitempty"`
	Remove           []string             `json:"remove,omitempty"`
	RemovePartitions []datafile.Partition `json:"removePartitions,omitempty"`
	Offsets          []OffsetMove         `json:"offsets,omitempty"`
	Job              *compaction.JobRef   `json:"job,omitzero"`
	Base             *Base                `json:"premise,omitzero"`
	Undo             *Undo                `json:"undo,omitzero"`
	Schema           *SchemaChange        `json:"schema,omitzero"`
	Spec             *SpecChange          `json:"spec,omitzero"`
	Write            *Write               `json:"write,omitzero"`
	// Stage is the base version of the stage that the change publishes.
	Stage *int64 `json:"stage,omitzero"`
	// Resolution is what Weir has added to a change that deletes rows. It is no part of the digest.
	Resolution *Resolution `json:"resolution,omitzero"`
	// DeleteFiles are never stored: they become the Resolution.
	DeleteFiles []datafile.DeleteFile `json:"-"`
}

// Commit is a change under an id. normalize.Commit, NewCommit and RowsCommit make one that may be queued or judged.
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

// Removes reports whether a user's change takes files or rows out.
func (c *Change) Removes() bool { return len(c.Remove)+len(c.RemovePartitions)+len(c.DeleteFiles) > 0 }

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
	const frameBytes = 40
	return len(c.encoded) + len(c.ID) + len(c.Digest) + len(c.By) + frameBytes + c.PackedBytes() + c.Salvage().Bytes()
}

// ChangeBytes is the length of the encoded change, or 0 for a commit that was decoded.
func (c *Commit) ChangeBytes() int { return len(c.encoded) }

// NewCommit makes a commit, of any size, from a change that is in canonical form already.
func NewCommit(id string, change Change) Commit {
	encoded := change.appendJSON(make([]byte, 0, 160*max(1, len(change.Add))))
	return Commit{ID: id, Digest: ident.Digest(encoded), Change: change, encoded: encoded}
}

// Observed is what intake has found out about a file.
type Observed struct {
	Stats  jsontext.Value
	ETag   string
	Traits datafile.Traits
}

// SetObserved gives the files that the commit adds their ETags and traits, and their true statistics as far as those fit in it. The
// digest stays that of the commit as it was sent.
func (c *Commit) SetObserved(files []Observed) {
	room := MaxCommitBytes - len(c.encoded)
	for i := range c.Add {
		room += len(c.Add[i].Stats)
		stats := datafile.FitStats(files[i].Stats)
		cost := len(`,"stats":`) + len(stats)
		if cost > room {
			stats, cost = nil, 0
		}
		c.Add[i].Stats = stats
		c.Add[i].ETag, c.Add[i].Traits = files[i].ETag, files[i].Traits
		room -= cost
	}
	c.encoded = c.appendJSON(nil)
}
