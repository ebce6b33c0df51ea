package txlog

import "github.com/weir/weir/internal/model/datafile"

// MaxInlineFiles is how many files a log entry names by itself, besides those that its commits list. A version that
// touches more keeps them in parts, so that nothing has to hold them all at once.
const MaxInlineFiles = 20_000

// Part is some of the files of a large commit. Each list is in order of path, and follows the lists of the part before.
type Part struct {
	Added   []datafile.File
	Removed []string
	// Deletions come before the removals, which may take the same files.
	Deletions []datafile.Deletion
}

// Overflow counts what a commit keeps in parts.
type Overflow struct {
	Parts     int   `json:"parts"`
	Added     int64 `json:"added"`
	Removed   int64 `json:"removed"`
	Deletions int64 `json:"deletions,omitzero"`
}

// Files counts the added, the removed, and those with other vectors.
func (o Overflow) Files() int64 { return o.Added + o.Removed + o.Deletions }

// AsCommit returns what NeedOf must be given before ApplyPart.
func (p Part) AsCommit() Commit {
	commit := Commit{Change: Change{Add: p.Added, Remove: p.Removed}}
	if p.Deletions != nil {
		commit.Resolution = &Resolution{Deletions: p.Deletions}
	}
	return commit
}

// Files counts those that the part touches.
func (p Part) Files() int { return len(p.Added) + len(p.Removed) + len(p.Deletions) }
