package iceberg

import (
	"slices"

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
	c.Tags = slices.DeleteFunc(c.Tags, func(earlier TagChange) bool { return earlier.Name == u.RefName })
	c.Tags = append(c.Tags, TagChange{Name: u.RefName, SnapshotID: u.SnapshotID})
	return ident.CheckText("a tag's name", u.RefName, maxTagBytes)
}

// CheckMain holds a change of tags, which has no base version, to what it requires of main.
func (c *Commit) CheckMain(currentID int64) error {
	if slices.ContainsFunc(c.requirements, func(r requirement) bool { return r.isOnMain() && max(0, r.SnapshotID) != currentID }) {
		return fault.Errorf(fault.StaleBase, "Requirement failed: branch main has changed: load the table and try again")
	}
	return nil
}
