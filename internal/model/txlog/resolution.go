package txlog

import (
	"crypto/sha256"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/table"
)

// Resolution says which rows of live files a commit deletes, as the table was when it was judged.
type Resolution struct {
	Deletions []datafile.Deletion `json:"deletions,omitempty"`
	// Rejection is why the rows could not be found, if so.
	Rejection *fault.Error `json:"-"`
	// DeletedKeys are to be remembered.
	DeletedKeys []DeletedKey `json:"-"`
}

// DeletedKey keeps a row with a lower sequence from bringing a key back. It has only the key's SHA-256.
type DeletedKey struct {
	Digest   [sha256.Size]byte
	Sequence []byte
}

// Deletions lists the files whose vectors the change replaces.
func (c *Change) Deletions() []datafile.Deletion {
	if c.Resolution == nil {
		return nil
	}
	return c.Resolution.Deletions
}

// NeedsResolution reports whether the change may delete rows that it does not name by file and position. A job's result has to
// take over those that were deleted while it ran.
func (c *Change) NeedsResolution(t *table.Table) bool {
	if c.Job != nil {
		return t.HasVectors()
	}
	return len(c.DeleteFiles) > 0 || t.Keyed() && c.Undo == nil && len(c.Add) > 0
}

// Resolved returns the commit with a resolution, and with vectors for some of the files that it adds. The digest stays that of
// the commit as it was sent.
func (c Commit) Resolved(r Resolution, add []datafile.File) Commit {
	c.Resolution, c.Add = &r, add
	c.encoded = c.appendJSON(nil)
	return c
}
