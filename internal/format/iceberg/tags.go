package iceberg

import (
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/ident"
)

const maxTagBytes = 255

// TagChange moves or makes a tag, or with a SnapshotID of 0 removes it.
type TagChange struct {
	Name       string
	SnapshotID int64
}

func (c *Commit) readTag(u update) error {
	switch {
	case u.Action == "remove-snapshot-ref":
		u.SnapshotID = 0
	case u.RefType != "tag":
		return errBranches
	case u.MaxRefAgeMs != 0:
		return fault.Invalidf("a tag stays until it is removed, so it cannot be given an age")
	case u.SnapshotID == 0 || u.RefName == "":
		return fault.Invalidf("a tag needs a name and a snapshot")
	}
	c.Tags = append(c.Tags, TagChange{Name: u.RefName, SnapshotID: u.SnapshotID})
	return ident.CheckText("a tag's name", u.RefName, maxTagBytes)
}
