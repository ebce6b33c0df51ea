package txlog

import (
	"math"
	"slices"
	"strings"

	"github.com/weir/weir/internal/model/compaction"
	"github.com/weir/weir/internal/model/fault"
)

// UndoRecord is an undo that has applied. It is stored, so that a resend can be told that its commit has been taken out.
type UndoRecord struct {
	Version int64  `json:"version"`
	ID      string `json:"id"`
	By      string `json:"by,omitzero"`
	// A restore has the version that it went back to, and a revert its selector with both ends given.
	RestoredTo *int64    `json:"restoredTo,omitzero"`
	Reverted   *Selector `json:"reverted,omitzero"`
	// A restore with FilesOnly has also taken out the rows that were sent from UnwrittenFrom on, but for the commits in WithFiles.
	UnwrittenFrom int64    `json:"unwrittenFrom,omitzero"`
	WithFiles     []string `json:"withFiles,omitempty"`
	// Summary answers a resend.
	Summary *UndoSummary `json:"summary,omitzero"`
}

// UndoSummary says what an undo does in users' terms.
type UndoSummary struct {
	// Commits is nil if they were not counted. Writers has the first of their token names.
	Commits      *int64   `json:"commits,omitzero"`
	Writers      []string `json:"writers,omitempty"`
	RowsRemoved  int64    `json:"rowsRemoved"`
	RowsRestored int64    `json:"rowsRestored"`
}

func (u *UndoRecord) takesOut(version int64, commit *Applied) bool {
	if u.Reverted != nil {
		return u.Reverted.Picks(version, commit)
	}
	wasUnwritten := u.UnwrittenFrom > 0 && version >= u.UnwrittenFrom && commit.Rows > 0 && !slices.Contains(u.WithFiles, commit.ID)
	return version > *u.RestoredTo || wasUnwritten
}

// AfterUndos turns the verdict on a commit into a rejection if an undo has taken the commit out, and still stands. undos
// are the table's later ones, oldest first.
func (v Verdict) AfterUndos(tableID, id string, undos []UndoRecord) Verdict {
	// A job's result has no rows of its own.
	if v.Rejection != nil || v.Version == 0 || strings.HasPrefix(id, compaction.ResultMark+tableID) {
		return v
	}
	undo := takenOutBy(undos, v.Version, &Applied{ID: id, By: v.By, Rows: v.Rows})
	if undo != nil {
		v.Rejection = fault.Errorf(fault.Reverted, "the commit applied in version %d, and the undo of version %d has taken it out: "+
			"to apply it again, send it under a new id, with its files under new paths and its offsets from where they stand now", v.Version, undo.Version)
	}
	return v
}

// takenOutBy walks back from the newest undo, past those that a later one has undone. It returns nil if the commit stands.
func takenOutBy(undos []UndoRecord, version int64, commit *Applied) *UndoRecord {
	var reverts []*Selector
	newest := int64(math.MaxInt64)
	for _, undo := range slices.Backward(undos) {
		picksUndo := func(s *Selector) bool { return s.Picks(undo.Version, &Applied{ID: undo.ID, By: undo.By}) }
		switch {
		case undo.Version > newest || slices.ContainsFunc(reverts, picksUndo):
		case undo.takesOut(version, commit):
			return &undo
		case undo.RestoredTo != nil:
			newest = *undo.RestoredTo
		default:
			reverts = append(reverts, undo.Reverted)
		}
	}
	return nil
}
