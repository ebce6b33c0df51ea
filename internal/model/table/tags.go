package table

import "slices"

// Tag names an Iceberg snapshot, and keeps every file of the versions from First to Last, among which are the snapshot's.
type Tag struct {
	Name       string `json:"name"`
	SnapshotID int64  `json:"snapshotId"`
	// Version is the last whose changes to rows the snapshot has whole.
	Version int64 `json:"version"`
	First   int64 `json:"first"`
	Last    int64 `json:"last"`
}

// Tag returns the zero tag if there is none of the name.
func (r *Retained) Tag(name string) Tag {
	return r.findTag(func(tag Tag) bool { return tag.Name == name })
}

// TagOn returns a tag of a snapshot, or the zero tag.
func (r *Retained) TagOn(snapshotID int64) Tag {
	return r.findTag(func(tag Tag) bool { return tag.SnapshotID == snapshotID })
}

func (r *Retained) findTag(chosen func(Tag) bool) Tag {
	at := slices.IndexFunc(r.Tags, chosen)
	if at < 0 {
		return Tag{}
	}
	return r.Tags[at]
}

// IsTagged reports whether a tag keeps all files of a version.
func (r *Retained) IsTagged(version int64) bool {
	return slices.ContainsFunc(r.Tags, func(tag Tag) bool { return tag.First <= version && version <= tag.Last })
}
