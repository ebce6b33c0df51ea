package txlog

import "github.com/weir/weir/internal/model/datafile"

// MaxInlineFiles is how many files a log entry names by itself, besides those that its commits list. A version that
// touches more keeps them in parts, so that nothing has to hold them all at once.
const MaxInlineFiles = 20_000

// Part is some of the files of a large commit. Each list is in order of path, and follows the lists of the part before.
type Part struct {
	Added   []datafile.File
	Removed []string
}

// Overflow counts what a commit keeps in parts.
type Overflow struct {
	Parts   int   `json:"parts"`
	Added   int64 `json:"added"`
	Removed int64 `json:"removed"`
}

// Files counts the added and the removed.
func (o Overflow) Files() int64 { return o.Added + o.Removed }

// AsCommit returns what NeedOf must be given before ApplyPart.
func (p Part) AsCommit() Commit { return Commit{Change: Change{Add: p.Added, Remove: p.Removed}} }
