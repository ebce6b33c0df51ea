package judge

import (
	"errors"
	"time"

	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/rules/tablestate"
)

// ErrUnforeseen refuses a batch whose files hold other rows than those of the commits that apply.
var ErrUnforeseen = errors.New("the table has changed since the batch's rows were written")

// CheckFates holds a batch that has just been judged against what its worker foresaw, at the time readAt.
func CheckFates(s *tablestate.State, commits []txlog.Commit, readAt time.Time) error {
	for i, applied := range Applied(s, len(commits)) {
		rows := commits[i].Rows
		if rows == nil || rows.Fate == "" {
			continue
		}
		if applied != (rows.Fate == txlog.Written) {
			return ErrUnforeseen
		}
		if applied {
			s.RowsAt = readAt
		}
	}
	return nil
}

// Applied tells, for each commit of the batch that has just been judged, whether it has applied now.
func Applied(s *tablestate.State, commits int) []bool {
	applied := make([]bool, commits)
	if s.Changes.Entry == nil {
		return applied
	}
	for i := range applied {
		applied[i] = true
	}
	for _, position := range s.Changes.Entry.Outcomes.NotApplied {
		applied[position] = false
	}
	return applied
}
