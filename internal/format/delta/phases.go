package delta

import (
	"slices"

	"github.com/weir/weir/internal/core/table"
)

// Phase is the net effect of some commits of one kind. It becomes one Delta version.
//
// A path is never added after it was removed: it stays refused until its removal has been published.
type Phase struct {
	dataChange bool
	// added has nil for a file that a later commit of the phase removed.
	added []*table.File
	// position finds the files that are still in added.
	position map[string]int
	removed  []string
	// large are the commits that have more files in parts. Those files are not netted with any others.
	large []*table.Applied
}

func (p *Phase) adds(path string) bool {
	_, ok := p.position[path]
	return ok
}

// Actions counts the files that the phase adds or removes.
func (p *Phase) Actions() int {
	actions := len(p.position) + len(p.removed)
	for _, commit := range p.large {
		actions += int(commit.Overflow.Files())
	}
	return actions
}

func (p *Phase) apply(commit *table.Applied) {
	if commit.Overflow.Parts > 0 {
		p.large = append(p.large, commit)
	}
	p.removed = slices.Grow(p.removed, len(commit.Removed))
	for _, path := range commit.Removed {
		at, ok := p.position[path]
		if ok {
			p.added[at] = nil
			delete(p.position, path)
		} else {
			p.removed = append(p.removed, path)
		}
	}
	for i := range commit.Added {
		p.position[commit.Added[i].Path] = len(p.added)
		p.added = append(p.added, &commit.Added[i])
	}
}

// Phases groups commits into pairs of phases: users' changes, then compactions. A user's commit may go ahead of the
// compactions before it, since those change no rows, unless it removes one of their outputs; then it starts the next
// pair.
type Phases []*Phase

// Add takes the next commit of the log. If one has parts, the phases must hold commits of its version only.
func (ps *Phases) Add(commit *table.Applied) {
	// A job that leaves no output deletes rows, as a user does.
	compaction := commit.Job != "" && len(commit.Added) > 0
	n := len(*ps)
	if n == 0 || !compaction && slices.ContainsFunc(commit.Removed, (*ps)[n-1].adds) {
		*ps = append(*ps, &Phase{dataChange: true, position: map[string]int{}}, &Phase{position: map[string]int{}})
	}
	pair := (*ps)[len(*ps)-2:]
	if compaction {
		pair[1].apply(commit)
	} else {
		pair[0].apply(commit)
	}
}

// Versions returns the phases that have any actions. Each becomes a Delta version.
func (ps Phases) Versions() []*Phase {
	return slices.DeleteFunc(slices.Clone(ps), func(p *Phase) bool { return p.Actions() == 0 })
}
