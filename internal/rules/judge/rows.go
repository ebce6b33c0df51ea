package judge

import (
	"errors"
	"time"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/rules/tablestate"
)

// These refuse a whole batch, which can be judged later.
var (
	ErrUnwritten = errors.New("the batch needs the table's rows to be written first")
	ErrPaused    = errors.New("the table takes no rows until those it has are written")
)

// RowsPause is how long PauseRows lasts, so that a replica which dies holds nobody up for long.
const RowsPause = 3 * time.Second

// PauseRows keeps new rows out until a commit that NeedsRowsWritten is judged. A busy table would otherwise always have some.
func PauseRows(s *tablestate.State) { s.Unwritten.PausedUntil = s.Now.Add(RowsPause) }

// ResumeRows ends such a pause.
func ResumeRows(s *tablestate.State) { s.Unwritten.PausedUntil = time.Time{} }

// AdmitBatch must come before Batch, for commits that may have rows or need them written.
func AdmitBatch(s *tablestate.State, commits []txlog.Commit) error {
	last := -1
	for i := range commits {
		if commits[i].NeedsRowsWritten(s.Table) {
			last = i
		}
	}
	left := s.Unwritten.PausedUntil.Sub(s.Now)
	switch {
	case last >= 0 && txlog.HasPackedRows(commits[:last]):
		return fault.Invalidf("a batch cannot remove partitions after it has brought rows")
	case last >= 0 && s.Unwritten.From > 0:
		return ErrUnwritten
	case last >= 0:
		ResumeRows(s)
	// More than the whole pause is left only after a step of the clock.
	case left > 0 && left <= RowsPause && txlog.HasPackedRows(commits):
		return ErrPaused
	}
	return nil
}

// checkWrite is what keeps rows from being written twice.
func checkWrite(s *tablestate.State, write *txlog.Write) *fault.Error {
	if write != nil && write.First != s.Unwritten.From {
		return fault.Errorf(fault.StaleBase, "another replica has written these rows")
	}
	return nil
}

// noteRows counts the packed rows that a commit brings, or that it has written.
func noteRows(s *tablestate.State, commit *txlog.Commit, entry *txlog.Entry) {
	u := &s.Unwritten
	if commit.Write != nil {
		s.Changes.Write, entry.Outcomes.RowsAt = commit.Write, commit.Write.At
		u.From = commit.Write.Last + 1
		u.Rows -= commit.Write.Rows
		u.Bytes -= commit.Write.Bytes
		if u.Rows == 0 {
			u.From, u.Since, u.Bytes = 0, time.Time{}, 0
		}
	}
	if commit.PackedBytes() == 0 {
		entry.Outcomes.Rows.Only = false
		return
	}
	if u.From == 0 {
		u.From, u.Since = entry.Version, s.Now
	}
	u.Rows += commit.Rows.Count
	u.Bytes += int64(commit.Rows.Bytes)
	entry.Outcomes.Rows.Count += commit.Rows.Count
	entry.Outcomes.Rows.Bytes += int64(commit.Rows.Bytes)
}

// closeRows ends the entry of a batch that has applied.
func closeRows(s *tablestate.State, outcomes *txlog.Outcomes) {
	outcomes.UnwrittenFrom = s.Unwritten.From
	if outcomes.Rows.Count == 0 {
		outcomes.Rows = txlog.StoredRows{}
	}
	s.Unwritten.Trailing++
	if !outcomes.Rows.Only {
		s.Unwritten.Trailing = 0
	}
}
