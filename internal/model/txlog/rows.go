package txlog

import (
	"strconv"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/strictjson"
)

// MaxRowPartitions bounds the partitions of one request's rows.
const MaxRowPartitions = 1000

// Rows marks a commit that was sent as rows. In the stream it has either Parts, or files of its own.
type Rows struct {
	Count int64 `json:"count"`
	// SchemaID names the schema that Parts are packed for. Version 2 of batches has none.
	SchemaID int       `json:"schemaId,omitzero"`
	Parts    []RowPart `json:"parts,omitempty"`
	// Fate is set in a transaction object, where a worker has turned Parts into files.
	Fate Fate `json:"fate,omitzero"`
}

// Fate says what a worker has done with a commit's rows, going by the verdict that it foresaw.
type Fate string

// Written rows are in files that this commit or an earlier one of its batch adds.
const (
	Written Fate = "written"
	LeftOut Fate = "left out"
)

// RowPart is some rows of one partition, in the form of package packed.
type RowPart struct {
	Partition datafile.Partition `json:"partition,omitzero"`
	Rows      int64              `json:"rows"`
	// Bytes is the length of Data, which is stored apart.
	Bytes int    `json:"bytes"`
	Data  []byte `json:"-"`
}

// RowCount is how many rows the commit was sent with, if it was sent as rows.
func (c *Commit) RowCount() int64 {
	if c.Rows == nil {
		return 0
	}
	return c.Rows.Count
}

// RowParts returns the rows that have yet to become files.
func (c *Commit) RowParts() []RowPart {
	if c.Rows == nil {
		return nil
	}
	return c.Rows.Parts
}

// PackedBytes is the size of RowParts.
func (c *Commit) PackedBytes() (size int) {
	for _, part := range c.RowParts() {
		size += len(part.Data)
	}
	return size
}

// Adds reports whether the commit adds to the backlog, and so is subject to the throttle.
func (c *Commit) Adds() bool { return c.UserFiles() > 0 || len(c.RowParts()) > 0 }

// RowsCommit makes a commit of rows. Its change has their offsets, and their files if they have any yet.
func RowsCommit(id, digest string, change Change, rows Rows) Commit {
	return Commit{ID: id, Digest: digest, Change: change, Rows: &rows, encoded: change.appendJSON(nil)}
}

// WithFiles returns a commit of rows as its transaction object has it.
func (c *Commit) WithFiles(files []datafile.File, rows Rows) Commit {
	filed := *c
	filed.Add = files
	filed.Rows = &rows
	filed.encoded = filed.appendJSON(nil)
	return filed
}

func (r *Rows) appendJSON(data []byte) []byte {
	data = strconv.AppendInt(append(data, `{"count":`...), r.Count, 10)
	if r.SchemaID > 0 {
		data = strconv.AppendInt(strictjson.AppendName(data, "schemaId"), int64(r.SchemaID), 10)
	}
	data = strictjson.AppendList(data, "parts", r.Parts, func(data []byte, part RowPart) []byte {
		data = append(data, '{')
		if part.Partition != nil {
			data = append(strictjson.AppendName(data, "partition"), part.Partition.Key()...)
		}
		data = strconv.AppendInt(strictjson.AppendName(data, "rows"), part.Rows, 10)
		return append(strconv.AppendInt(strictjson.AppendName(data, "bytes"), int64(len(part.Data)), 10), '}')
	})
	if r.Fate != "" {
		data = strictjson.AppendText(strictjson.AppendName(data, "fate"), string(r.Fate))
	}
	return append(data, '}')
}
