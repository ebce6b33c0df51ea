package txlog

import (
	"cmp"
	"strings"
	"time"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/table"
)

// Undo marks a commit that restores or reverts. It has what was asked for; the files are in the commit's parts.
type Undo struct {
	Restore *Restore  `json:"restore,omitzero"`
	Revert  *Selector `json:"revert,omitzero"`
}

// Restore names a version by its number or by a time.
type Restore struct {
	Version *int64     `json:"version,omitzero"`
	At      *time.Time `json:"at,omitzero"`
	// FilesOnly leaves out the rows that were unwritten in that version, as a snapshot of it does.
	FilesOnly bool `json:"filesOnly,omitzero"`
}

// Selector picks users' commits from the log. What is left empty matches all.
type Selector struct {
	FromVersion int64  `json:"fromVersion"`
	ToVersion   int64  `json:"toVersion,omitzero"`
	IDPrefix    string `json:"idPrefix,omitzero"`
	By          string `json:"by,omitzero"`
	// FromTime and ToTime stand for the first and the last version within them. Picks knows only versions.
	FromTime *time.Time `json:"fromTime,omitzero"`
	ToTime   *time.Time `json:"toTime,omitzero"`
}

// Picks reports whether a commit of a version matches.
func (s Selector) Picks(version int64, commit *Applied) bool {
	inRange := version >= s.FromVersion && (s.ToVersion == 0 || version <= s.ToVersion)
	isUsers := commit.Job == "" && commit.Write == nil && commit.Kind() != Altering
	return inRange && isUsers && strings.HasPrefix(commit.ID, s.IDPrefix) && (s.By == "" || commit.By == s.By)
}

// Check refuses an undo that makes no sense for the table.
func (u Undo) Check(t *table.Table) error {
	r, s := u.Restore, u.Revert
	switch {
	case r != nil && (r.Version == nil) == (r.At == nil):
		return fault.Invalidf("give either version or at")
	case r != nil && r.Version != nil && (*r.Version < 0 || *r.Version > t.Version):
		return fault.Invalidf("version %d does not exist; the newest is %d", *r.Version, t.Version)
	case s == nil:
		return nil
	case s.FromTime != nil && s.FromVersion != 0, s.ToTime != nil && s.ToVersion != 0:
		return fault.Invalidf("give each end as a version or as a time, not as both")
	case s.FromTime != nil && s.ToTime != nil && s.ToTime.Before(*s.FromTime):
		return fault.Invalidf("the last time to revert must not be before the first")
	case s.FromTime == nil && s.FromVersion == 0:
		return fault.Invalidf("say where the revert starts: at a version from 1 on (fromVersion), or at a time (fromTime)")
	case s.FromTime == nil && (s.FromVersion < 1 || s.FromVersion > t.Version):
		return fault.Invalidf("the first version to revert must be from 1 to the newest, %d", t.Version)
	case s.ToVersion != 0 && (s.ToVersion < max(1, s.FromVersion) || s.ToVersion > t.Version):
		return fault.Invalidf("the last version to revert must be from the first to the newest, %d", t.Version)
	}
	return cmp.Or(ident.CheckText("idPrefix", u.Revert.IDPrefix, ident.MaxIDBytes), ident.CheckText("by", u.Revert.By, ident.MaxIDBytes))
}
