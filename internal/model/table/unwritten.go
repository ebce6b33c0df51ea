package table

import "time"

// Unwritten describes the rows that are committed but not in files yet, and the pace at which they are written.
type Unwritten struct {
	// From is the first version that may have any, and Since about when that was committed. Both are zero if there are none.
	From  int64     `json:"from,omitzero"`
	Since time.Time `json:"since,omitzero"`
	// Bytes is their size as packed rows.
	Rows  int64 `json:"rows,omitzero"`
	Bytes int64 `json:"bytes,omitzero"`
	// Trailing counts the newest versions that have nothing else.
	Trailing int64 `json:"trailing,omitzero"`
	// Last describes the last write, by which the next is paced.
	Last PastWrite `json:"last,omitzero"`
	// PausedUntil keeps new rows out, for a commit that needs all to be written.
	PausedUntil time.Time `json:"pausedUntil,omitzero"`
}

// PastWrite is what the throttle needs to know of a write.
type PastWrite struct {
	At    time.Time `json:"at"`
	Files int       `json:"files"`
	// RestUntil is when the next may begin, unless it has many rows or a reader waits for it.
	RestUntil time.Time `json:"restUntil"`
	// Scattered is set if it had to leave rows behind, since they would have made too many files.
	Scattered bool `json:"scattered,omitzero"`
}

// Age is how long the oldest has waited.
func (u *Unwritten) Age(now time.Time) time.Duration {
	if u.From == 0 {
		return 0
	}
	return max(0, now.Sub(u.Since))
}

// WrittenThrough is the last version whose rows are all in files.
func (h *Head) WrittenThrough() int64 {
	if h.Unwritten.From == 0 {
		return h.Version
	}
	return h.Unwritten.From - 1
}

// FilesVersion is the last version that can have changed anything that a format publishes.
func (h *Head) FilesVersion() int64 { return h.Version - h.Unwritten.Trailing }
