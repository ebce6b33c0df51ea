package resume

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/weir/weir/api"
)

// Presence says whether the table has a file's rows.
type Presence int

const (
	Absent Presence = iota
	// Uncertain rows were removed in part, or by a commit whose own files may hold some of them.
	Uncertain
	Present
)

// presenceOfAll is that of the rows of several files together.
func presenceOfAll(each []Presence) Presence {
	if slices.Min(each) != slices.Max(each) {
		return Uncertain
	}
	return each[0]
}

// Trace is what the log shows of one path.
type Trace struct {
	path string
	// File is nil if the log shows only its removal. version is the one that first added it, or 0 if the log does not show that.
	File    *api.File
	version int64
	Live    bool
	// rewrites are the commits that have put other files in its place. There are several if an undo has brought it back.
	rewrites []*rewrite
}

// rewrite is a commit that removed files and added others.
type rewrite struct {
	outputs      []*Trace
	isCompaction bool
	// rows is set once isKnown is.
	rows    Presence
	isKnown bool
}

// Presence may be asked for only once the whole log has been applied.
func (t *Trace) Presence() Presence {
	if t.Live {
		return Present
	}
	best := Absent
	for _, r := range t.rewrites {
		best = max(best, r.presence())
	}
	return best
}

func (r *rewrite) presence() Presence {
	if r.isKnown {
		return r.rows
	}
	r.isKnown = true // first, since a path that was used twice can lead back here
	each := make([]Presence, len(r.outputs))
	for i, output := range r.outputs {
		each[i] = output.Presence()
	}
	r.rows = presenceOfAll(each)
	if !r.isCompaction {
		r.rows = min(r.rows, Uncertain)
	}
	return r.rows
}

// History follows the files that earlier runs may have put through a table's log, and those that took their place.
type History struct {
	// Wanted has the paths of this run's files.
	Wanted map[string]bool
	Traces map[string]*Trace
	// removed has every path that was removed. Only an undo adds such a path again.
	removed map[string]bool
	// changed has every path that has lost single rows.
	changed map[string]bool
	Trimmed bool
	// usersRemoved is set if anything but compaction has removed a file.
	usersRemoved bool
	// Offsets has the last load of each origin.
	Offsets map[string]ShortFingerprint
}

// NewHistory starts a history for a run with files at these paths.
func NewHistory(paths []string) *History {
	h := &History{Wanted: map[string]bool{}, Traces: map[string]*Trace{}, removed: map[string]bool{}, changed: map[string]bool{}}
	for _, wanted := range paths {
		h.Wanted[wanted] = true
	}
	return h
}

func (h *History) Follows(stored string) bool {
	return h.Traces[stored] != nil || h.Wanted[stored] || strings.HasPrefix(path.Base(stored), NamePrefix)
}

// TraceOf starts a trace at a version if there is none.
func (h *History) TraceOf(stored string, version int64) *Trace {
	if h.Traces[stored] == nil {
		h.Traces[stored] = &Trace{path: stored, version: version}
	}
	return h.Traces[stored]
}

func (h *History) Apply(version int64, commit api.AppliedCommit) {
	commit.Removed = h.withoutSuperseded(commit)
	isNew := func(file api.File) bool { return !h.removed[file.Path] }
	h.usersRemoved = h.usersRemoved || commit.Job == nil && len(commit.Removed) > 0
	var r *rewrite
	// The new files of an undo hold only rows that were sent as rows.
	if commit.Undo == nil && slices.ContainsFunc(commit.Added, isNew) && slices.ContainsFunc(commit.Removed, h.Follows) {
		r = &rewrite{isCompaction: commit.Job != nil}
		for _, file := range commit.Added {
			r.outputs = append(r.outputs, h.TraceOf(file.Path, version))
		}
	}
	for _, stored := range commit.Removed {
		h.removed[stored] = true
		if !h.Follows(stored) {
			continue
		}
		t := h.TraceOf(stored, 0)
		t.Live = false
		if r != nil {
			t.rewrites = append(t.rewrites, r)
		}
	}
	h.Add(version, commit.Added)
}

func (h *History) Add(version int64, files []api.File) {
	for _, file := range files {
		if h.Follows(file.Path) {
			t := h.TraceOf(file.Path, version)
			t.File, t.Live = &file, true
		}
	}
}

// withoutSuperseded leaves out the files that went because each of their rows was replaced or deleted. Loading those again would
// overwrite what came later.
func (h *History) withoutSuperseded(commit api.AppliedCommit) []string {
	now := map[string]bool{}
	for _, file := range commit.Changed {
		h.changed[file.Path], now[file.Path] = true, true
	}
	isEmptyJob := commit.Job != nil && len(commit.Added) == 0
	return slices.DeleteFunc(slices.Clone(commit.Removed), func(path string) bool { return now[path] || isEmptyJob && h.changed[path] })
}

// ForgottenPresence is that of rows whose files the log no longer shows. Any removal may have taken them.
func (h *History) ForgottenPresence() Presence {
	if h.Trimmed && h.usersRemoved {
		return Uncertain
	}
	return Present
}

// sorted lists the traces by path, so that the same history always gives the same message.
func (h *History) sorted() []*Trace {
	return slices.SortedFunc(maps.Values(h.Traces), func(a, b *Trace) int { return strings.Compare(a.path, b.path) })
}

// Copies lists the traces by the paths at which their files may have been found. With an id, it has only those of that id.
func (h *History) Copies(id LoadID) map[string][]*Trace {
	copies := map[string][]*Trace{}
	for _, t := range h.sorted() {
		original, theirs := OriginalPath(t.path)
		if id.ID == "" && original != t.path {
			copies[t.path] = append(copies[t.path], t) // it may have had that name in another table
		}
		if id.ID == "" || theirs == id {
			copies[original] = append(copies[original], t)
		}
	}
	return copies
}

// FreePath gives the first path for a copy of a file that the table has not had.
func (h *History) FreePath(original string, id LoadID) string {
	for n := 0; ; n++ {
		stored := copyPath(original, id, n)
		if h.Traces[stored] == nil {
			return stored
		}
	}
}

// HasOtherInput reports whether the table has rows that came with the id, but from another input.
func (h *History) HasOtherInput(id LoadID) bool {
	for _, t := range h.Traces {
		_, theirs := OriginalPath(t.path)
		if id.ID != "" && theirs.ID == id.ID && theirs != id && t.Presence() != Absent {
			return true
		}
	}
	return false
}
