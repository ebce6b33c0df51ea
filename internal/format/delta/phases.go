package delta

import (
	"slices"

	"github.com/weir/weir/internal/core/table"
)

// maxRuns is how often a round keeps the order of appends and removals, at the cost of a version each time.
const maxRuns = 8

// Phase is the net effect of some commits of one kind. It becomes one Delta version.
//
// Only an undo adds a path that was removed, and that has parts, and so a tick to itself.
type Phase struct {
	dataChange bool
	// removes is set if each of the phase's commits removes files.
	removes bool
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

// round is users' changes, and then the compactions that came among them.
type round struct {
	runs        []*Phase
	compactions *Phase
}

// runFor finds the phase for a user's commit. Beyond maxRuns an append goes ahead of the last removals, on which it
// cannot depend.
func (r *round) runFor(removes bool) *Phase {
	n := len(r.runs)
	switch {
	case n > 0 && r.runs[n-1].removes == removes:
		return r.runs[n-1]
	case n >= maxRuns && !removes:
		return r.runs[n-2]
	}
	r.runs = append(r.runs, &Phase{dataChange: true, removes: removes, position: map[string]int{}})
	return r.runs[n]
}

// Phases groups commits into rounds. A user's commit may go ahead of the compactions before it, since those change no
// rows, unless it removes one of their outputs; then it starts the next round.
//
// Within a round, commits that remove get other phases than pure appends: a Spark stream that is told to skip changes
// skips a whole version.
type Phases struct {
	Rules  Rules
	rounds []*round
}

// Add takes the next commit of the log. If one has parts, the phases must hold commits of its version only.
func (ps *Phases) Add(commit *table.Applied) {
	// A job that leaves no output deletes rows, as a user does.
	compaction := commit.Job != "" && len(commit.Added) > 0
	n := len(ps.rounds)
	if n == 0 || !compaction && slices.ContainsFunc(commit.Removed, ps.rounds[n-1].compactions.adds) {
		ps.rounds = append(ps.rounds, &round{compactions: &Phase{position: map[string]int{}}})
	}
	last := ps.rounds[len(ps.rounds)-1]
	removes := len(commit.Removed) > 0 || commit.Overflow.Removed > 0
	switch {
	case compaction:
		last.compactions.apply(commit)
	case removes || len(commit.Added) > 0 || commit.Overflow.Added > 0:
		last.runFor(removes && ps.Rules >= SecondRules).apply(commit)
	}
}

// Rounds counts the rounds so far.
func (ps *Phases) Rounds() int { return len(ps.rounds) }

// Versions returns the phases that have any actions. Each becomes a Delta version.
func (ps *Phases) Versions() (phases []*Phase) {
	for _, r := range ps.rounds {
		phases = append(append(phases, r.runs...), r.compactions)
	}
	return slices.DeleteFunc(phases, func(p *Phase) bool { return p.Actions() == 0 })
}
