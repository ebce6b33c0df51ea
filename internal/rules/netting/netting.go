// Package netting turns a range of the log into the few steps that a table format publishes: Delta's versions, and Iceberg's
// snapshots. It is pure.
//
// Commits are grouped into passes: users' commits, and then the compactions that came among them. A user's commit may go
// ahead of earlier compactions, since those change no rows, unless it removes one of their outputs; then it starts the next
// pass. Only an undo adds a path that was removed, and it has parts, so its version must be netted by itself.
package netting

import (
	"slices"
	"time"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/txlog"
)

// Step is the net effect of some commits of one kind.
type Step struct {
	// Compaction is set if the step changes no rows.
	Compaction bool
	// Alone is set if the step is that of one commit, which Options.Alone has chosen.
	Alone *txlog.Applied
	// Removed are the files from before the step that it removes.
	Removed []string
	// Large are the commits that have more files in parts. Those files are not netted with any others.
	Large []*txlog.Applied
	// First and Last are the versions of its commits, and FirstAt is when the first was committed.
	First, Last int64
	FirstAt     time.Time

	// removes is set if each of the step's commits removes files.
	removes bool
	// added has nil for a file that a later commit of the step has removed, and position finds the others.
	added    []*datafile.File
	position map[string]int
}

// Added lists the files that the step adds, in the order of their commits.
func (s *Step) Added() []*datafile.File {
	return slices.DeleteFunc(slices.Clone(s.added), func(file *datafile.File) bool { return file == nil })
}

// Files counts those that the step adds or removes.
func (s *Step) Files() int {
	files := len(s.position) + len(s.Removed)
	for _, commit := range s.Large {
		files += int(commit.Overflow.Files())
	}
	return files
}

func (s *Step) adds(path string) bool {
	_, ok := s.position[path]
	return ok
}

func (s *Step) apply(commit *txlog.Applied, entry *txlog.Entry) {
	if s.position == nil {
		s.position, s.First, s.FirstAt = map[string]int{}, entry.Version, entry.CommittedAt
	}
	s.Last = entry.Version
	if commit.Overflow.Parts > 0 {
		s.Large = append(s.Large, commit)
	}
	s.Removed = slices.Grow(s.Removed, len(commit.Removed))
	for _, path := range commit.Removed {
		if s.adds(path) {
			s.added[s.position[path]] = nil
			delete(s.position, path)
		} else {
			s.Removed = append(s.Removed, path)
		}
	}
	for i := range commit.Added {
		s.position[commit.Added[i].Path] = len(s.added)
		s.added = append(s.added, &commit.Added[i])
	}
}

// Options say what a format needs kept apart.
type Options struct {
	// MixAppends lets appends share a step with removals. Readers that skip a step with a removal then miss them.
	MixAppends bool
	// MaxRuns, unless it is 0, bounds how often a pass alternates between appends and removals. Further appends go ahead of the
	// last removals, on which they cannot depend.
	MaxRuns int
	// Alone, if set, chooses the users' commits that need a step each, even an empty one.
	Alone func(*txlog.Applied) bool
}

type pass struct {
	runs        []*Step
	compactions Step
}

// Log nets commits as they are added.
type Log struct {
	Options
	passes []*pass
}

// Add takes the next commit of the log, with its entry.
func (l *Log) Add(commit *txlog.Applied, entry *txlog.Entry) {
	// A job that leaves no output deletes rows, as a user does.
	compaction := commit.Job != "" && len(commit.Added) > 0
	n := len(l.passes)
	if n == 0 || !compaction && slices.ContainsFunc(commit.Removed, l.passes[n-1].compactions.adds) {
		l.passes = append(l.passes, &pass{compactions: Step{Compaction: true}})
	}
	last := l.passes[len(l.passes)-1]
	removes := len(commit.Removed) > 0 || commit.Overflow.Removed > 0
	switch {
	case compaction:
		last.compactions.apply(commit, entry)
	case l.Alone != nil && l.Alone(commit):
		last.begin(&Step{Alone: commit}).apply(commit, entry)
	case removes || len(commit.Added) > 0 || commit.Overflow.Added > 0:
		last.runFor(removes && !l.MixAppends, l.MaxRuns).apply(commit, entry)
	}
}

func (p *pass) runFor(removes bool, maxRuns int) *Step {
	n := len(p.runs)
	switch {
	case n > 0 && p.runs[n-1].removes == removes && p.runs[n-1].Alone == nil:
		return p.runs[n-1]
	case maxRuns > 0 && n >= maxRuns && !removes:
		return p.runs[n-2]
	}
	return p.begin(&Step{removes: removes})
}

func (p *pass) begin(run *Step) *Step {
	p.runs = append(p.runs, run)
	return run
}

// Passes counts the passes so far.
func (l *Log) Passes() int { return len(l.passes) }

// Steps returns the steps in the order of publishing, without those that come to nothing.
func (l *Log) Steps() (steps []*Step) {
	for _, p := range l.passes {
		steps = append(append(steps, p.runs...), &p.compactions)
	}
	return slices.DeleteFunc(steps, func(s *Step) bool { return s.Files() == 0 && s.Alone == nil })
}
