// Package netting turns a range of the log into the few net changes that a table format publishes: Delta's versions, and Iceberg's
// snapshots. It is pure.
//
// Commits are grouped into segments: users' commits, and then the compactions that came among them. A user's commit may go
// ahead of earlier compactions, since those change no rows, unless it removes one of their outputs or deletes rows of one; then it starts the next
// segment. Only an undo adds a path that was removed, and it has parts, so its version must be netted by itself.
package netting

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/txlog"
)

// Change is the net effect of some commits of one kind.
type Change struct {
	// Compaction is set if the change changes no rows.
	Compaction bool
	// Alone is set if the change is that of one commit, which Options.Alone has chosen.
	Alone *txlog.Applied
	// Removed are the files from before the change that it removes.
	Removed []string
	// Large are the commits that have more files in parts. Those files are not netted with any others.
	Large []*txlog.Applied
	// First and Last are the versions of its commits. FirstAt is when the first was committed, and LastAt when all their rows had been.
	First, Last     int64
	FirstAt, LastAt time.Time
	// RowsFrom is the first version whose rows it shows. That is before First if it writes rows that were committed earlier.
	RowsFrom int64

	// removes is set if each of the change's commits removes files.
	removes bool
	// added has nil for a file that a later commit of the change has removed, and position finds the others.
	added    []*datafile.File
	position map[string]int
	// changed has the files from before the change that stay, with other vectors.
	changed map[string]*datafile.File
}

// Added lists the files that the change adds, in the order of their commits.
func (c *Change) Added() []*datafile.File {
	return slices.DeleteFunc(slices.Clone(c.added), func(file *datafile.File) bool { return file == nil })
}

// Changed lists the files from before the change that it gives other vectors, in order of path.
func (c *Change) Changed() []*datafile.File {
	return slices.SortedFunc(maps.Values(c.changed), func(a, b *datafile.File) int { return strings.Compare(a.Path, b.Path) })
}

// Files counts those that the change adds, changes or removes.
func (c *Change) Files() int {
	files := len(c.position) + len(c.changed) + len(c.Removed)
	for _, commit := range c.Large {
		files += int(commit.Overflow.Files())
	}
	return files
}

func (c *Change) adds(path string) bool {
	_, ok := c.position[path]
	return ok
}

func (c *Change) isTouchedBy(commit *txlog.Applied) bool {
	return slices.ContainsFunc(commit.Removed, c.adds) || slices.ContainsFunc(commit.Deletions, func(d datafile.Deletion) bool { return c.adds(d.File.Path) })
}

func (c *Change) apply(commit *txlog.Applied, entry *txlog.Entry) {
	if c.position == nil {
		c.position, c.First, c.FirstAt = map[string]int{}, entry.Version, entry.CommittedAt
		c.RowsFrom, c.changed = entry.Version, map[string]*datafile.File{}
	}
	if commit.Write != nil {
		c.RowsFrom = min(c.RowsFrom, commit.Write.First)
	}
	c.Last = entry.Version
	if commit.Write == nil || entry.ShownAt().After(c.LastAt) {
		c.LastAt = entry.ShownAt()
	}
	if commit.Overflow.Parts > 0 {
		c.Large = append(c.Large, commit)
	}
	for i := range commit.Deletions {
		file := &commit.Deletions[i].File
		if c.adds(file.Path) {
			c.added[c.position[file.Path]] = file
		} else {
			c.changed[file.Path] = file
		}
	}
	c.Removed = slices.Grow(c.Removed, len(commit.Removed))
	for _, path := range commit.Removed {
		if c.adds(path) {
			c.added[c.position[path]] = nil
			delete(c.position, path)
		} else {
			c.Removed = append(c.Removed, path)
			delete(c.changed, path)
		}
	}
	for i := range commit.Added {
		c.position[commit.Added[i].Path] = len(c.added)
		c.added = append(c.added, &commit.Added[i])
	}
}

// Options say what a format needs kept apart.
type Options struct {
	// MixAppends lets appends share a change with removals. Readers that skip a change with a removal then miss them.
	MixAppends bool
	// MaxRuns, unless it is 0, bounds how often a segment alternates between appends and removals. Further appends go ahead of the
	// last removals, on which they cannot depend.
	MaxRuns int
	// MaxSpan, unless it is 0, bounds the time between the commits of a segment.
	MaxSpan time.Duration
	// Alone, if set, chooses the users' commits that need a change each, even an empty one.
	Alone func(*txlog.Applied) bool
}

type segment struct {
	since       time.Time
	runs        []*Change
	compactions Change
}

// Log nets commits as they are added.
type Log struct {
	Options
	segments []*segment
}

// Add takes the next commit of the log, with its entry.
func (l *Log) Add(commit *txlog.Applied, entry *txlog.Entry) {
	// A job that leaves no output deletes rows, as a user does.
	compaction := commit.Kind() == txlog.Compacting && len(commit.Added) > 0
	n := len(l.segments)
	isLate := n > 0 && l.MaxSpan > 0 && entry.CommittedAt.Sub(l.segments[n-1].since) >= l.MaxSpan
	if n == 0 || isLate || !compaction && l.segments[n-1].compactions.isTouchedBy(commit) {
		l.segments = append(l.segments, &segment{since: entry.CommittedAt, compactions: Change{Compaction: true}})
	}
	last := l.segments[len(l.segments)-1]
	removes := len(commit.Removed)+len(commit.Deletions) > 0 || commit.Overflow.Removed+commit.Overflow.Deletions > 0
	switch {
	case compaction:
		last.compactions.apply(commit, entry)
	case l.Alone != nil && l.Alone(commit):
		last.begin(&Change{Alone: commit}).apply(commit, entry)
	case removes || len(commit.Added) > 0 || commit.Overflow.Added > 0:
		last.runFor(removes && !l.MixAppends, l.MaxRuns).apply(commit, entry)
	}
}

func (s *segment) runFor(removes bool, maxRuns int) *Change {
	n := len(s.runs)
	switch {
	case n > 0 && s.runs[n-1].removes == removes && s.runs[n-1].Alone == nil:
		return s.runs[n-1]
	case maxRuns > 0 && n >= maxRuns && !removes:
		return s.runs[n-2]
	}
	return s.begin(&Change{removes: removes})
}

func (s *segment) begin(run *Change) *Change {
	s.runs = append(s.runs, run)
	return run
}

// Segments counts the segments so far.
func (l *Log) Segments() int { return len(l.segments) }

// Changes returns the changes in the order of publishing, without those that come to nothing.
func (l *Log) Changes() (changes []*Change) {
	for _, s := range l.segments {
		changes = append(append(changes, s.runs...), &s.compactions)
	}
	return slices.DeleteFunc(changes, func(c *Change) bool { return c.Files() == 0 && c.Alone == nil })
}
