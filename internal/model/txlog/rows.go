package txlog

import (
	"slices"
	"strconv"
	"time"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/strictjson"
	"github.com/weir/weir/internal/model/table"
)

// MaxRowPartitions bounds the partitions of one request's rows.
const MaxRowPartitions = 1000

// Rows marks a commit that was sent as rows. It has either packed rows, which a later commit turns into files, or files of its own.
type Rows struct {
	Count int64 `json:"count"`
	// SchemaID and SpecID name what Runs are packed for. Version 2 of batches has neither.
	SchemaID int `json:"schemaId,omitzero"`
	SpecID   int `json:"specId,omitzero"`
	// Salvage is set for events of which something did not fit.
	Salvage *Salvage `json:"salvage,omitzero"`
	// Bytes is the length of Runs, which a stream entry has after its JSON, and a transaction object leaves to a rows object.
	Bytes int         `json:"bytes,omitzero"`
	Runs  packed.Runs `json:"-"`
	// Files counts those that Runs would make alone, and Chunks their columns. Both are known only until the commit is flushed.
	Files, Chunks int64 `json:"-"`

	// Version 2 of batches has Parts in a stream entry, where they stand for Runs, and Fate in a transaction object.
	Parts []struct {
		Partition datafile.Partition `json:"partition"`
		Rows      int64              `json:"rows"`
		Bytes     int                `json:"bytes"`
	} `json:"parts,omitempty"`
	Fate string `json:"fate,omitzero"`
}

// RowCount is how many rows the commit was sent with, if it was sent as rows.
func (c *Commit) RowCount() int64 {
	if c.Rows == nil {
		return 0
	}
	return c.Rows.Count
}

// PackedBytes is the size of the rows that the commit brings without files.
func (c *Commit) PackedBytes() int {
	if c.Rows == nil {
		return 0
	}
	return c.Rows.Bytes
}

// HasPackedRows reports whether any of the commits brings rows without files.
func HasPackedRows(commits []Commit) bool {
	return slices.ContainsFunc(commits, func(c Commit) bool { return c.PackedBytes() > 0 })
}

// Adds reports whether the commit adds files or rows, and so is subject to the throttle.
func (c *Commit) Adds() bool { return c.UserFiles() > 0 || c.PackedBytes() > 0 }

// NeedsRowsWritten reports whether the change takes out rows that it does not name. It can find them only in files.
func (c *Change) NeedsRowsWritten(t *table.Table) bool {
	byValue := slices.ContainsFunc(c.DeleteFiles, func(f datafile.DeleteFile) bool { return f.EqualityIDs != nil })
	byKey := t.Keyed() && c.Job == nil && c.Write == nil && (c.Undo != nil || c.NeedsResolution(t))
	return len(c.RemovePartitions) > 0 || c.Undo != nil && c.Undo.Restore != nil || byValue || byKey
}

// RowsCommit makes a commit of rows. Its change has their offsets, and their files if they have any yet.
func RowsCommit(id, digest string, change Change, rows Rows) Commit {
	rows.Bytes = len(rows.Runs)
	return Commit{ID: id, Digest: digest, Change: change, Rows: &rows, encoded: change.appendJSON(nil)}
}

func (r *Rows) appendJSON(data []byte) []byte {
	data = strconv.AppendInt(append(data, `{"count":`...), r.Count, 10)
	if r.SchemaID > 0 {
		data = strconv.AppendInt(strictjson.AppendName(data, "schemaId"), int64(r.SchemaID), 10)
	}
	if r.SpecID > 0 {
		data = strconv.AppendInt(strictjson.AppendName(data, "specId"), int64(r.SpecID), 10)
	}
	data = strictjson.AppendOptional(data, "salvage", r.Salvage)
	if r.Bytes > 0 {
		data = strconv.AppendInt(strictjson.AppendName(data, "bytes"), int64(r.Bytes), 10)
	}
	return append(data, '}')
}

// StoredRows says where a version's packed rows wait to become files.
type StoredRows struct {
	Object string `json:"object"`
	// Shared is set if the object has the rows of other tables too.
	Shared *ByteRange `json:"shared,omitzero"`
	// Count and Bytes are those of the commits that have applied.
	Count int64 `json:"count"`
	Bytes int64 `json:"bytes"`
	// Only is set if no other commit has, so that the version changes no files.
	Only bool `json:"only,omitzero"`
}

// Write marks the commit whose files hold the packed rows of a range of versions.
type Write struct {
	First int64 `json:"first"`
	Last  int64 `json:"last"`
	// At is when the last of its rows were committed.
	At time.Time `json:"at"`
	// Rows and Bytes sum the range's StoredRows.
	Rows  int64 `json:"rows"`
	Bytes int64 `json:"bytes"`
}

// WriteCommit makes the commit of a write's files.
func WriteCommit(write Write, files []datafile.File) Commit {
	commit := NewCommit("write-"+ident.FreshID(), Change{Add: files, Write: &write})
	commit.By = ident.OwnName
	return commit
}
