package put

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/weir/weir/api"
)

// presence says whether the table has a file's rows.
type presence int

const (
	absent presence = iota
	// uncertain rows were removed in part, or by a commit whose own files may hold some of them.
	uncertain
	present
)

// presenceOfAll is that of the rows of several files together.
func presenceOfAll(each []presence) presence {
	if slices.Min(each) != slices.Max(each) {
		return uncertain
	}
	return each[0]
}

// trace is what the log shows of one path.
type trace struct {
	path string
	// file is nil if the log shows only its removal. version is the one that first added it, or 0 if the log does not show that.
	file    *api.File
	version int64
	live    bool
	// rewrites are the commits that have put other files in its place. There are several if an undo has brought it back.
	rewrites []*rewrite
}

// rewrite is a commit that removed files and added others.
type rewrite struct {
	outputs      []*trace
	isCompaction bool
	// rows is set once isKnown is.
	rows    presence
	isKnown bool
}

// presence may be asked for only once the whole log has been applied.
func (t *trace) presence() presence {
	if t.live {
		return present
	}
	best := absent
	for _, r := range t.rewrites {
		best = max(best, r.presence())
	}
	return best
}

func (r *rewrite) presence() presence {
	if r.isKnown {
		return r.rows
	}
	r.isKnown = true // first, since a path that was used twice can lead back here
	each := make([]presence, len(r.outputs))
	for i, output := range r.outputs {
		each[i] = output.presence()
	}
	r.rows = presenceOfAll(each)
	if !r.isCompaction {
		r.rows = min(r.rows, uncertain)
	}
	return r.rows
}

// history follows the files that earlier runs may have put through a table's log, and those that took their place.
type history struct {
	// wanted has the paths of this run's files.
	wanted map[string]bool
	traces map[string]*trace
	// removed has every path that was removed. Only an undo adds such a path again.
	removed map[string]bool
	trimmed bool
	// usersRemoved is set if anything but compaction has removed a file.
	usersRemoved bool
	// offsets has the last load of each origin.
	offsets map[string]shortFingerprint
}

func newHistory(files []*file) *history {
	h := &history{wanted: map[string]bool{}, traces: map[string]*trace{}, removed: map[string]bool{}}
	for _, f := range files {
		h.wanted[f.foundAt] = true
	}
	return h
}

func (h *history) follows(stored string) bool {
	return h.traces[stored] != nil || h.wanted[stored] || strings.HasPrefix(path.Base(stored), namePrefix)
}

// traceOf starts a trace at a version if there is none.
func (h *history) traceOf(stored string, version int64) *trace {
	if h.traces[stored] == nil {
		h.traces[stored] = &trace{path: stored, version: version}
	}
	return h.traces[stored]
}

func (h *history) apply(version int64, commit api.AppliedCommit) {
	isNew := func(file api.File) bool { return !h.removed[file.Path] }
	h.usersRemoved = h.usersRemoved || commit.Job == nil && len(commit.Removed) > 0
	var r *rewrite
	if slices.ContainsFunc(commit.Added, isNew) && slices.ContainsFunc(commit.Removed, h.follows) {
		r = &rewrite{isCompaction: commit.Job != nil}
		for _, file := range commit.Added {
			r.outputs = append(r.outputs, h.traceOf(file.Path, version))
		}
	}
	for _, stored := range commit.Removed {
		h.removed[stored] = true
		if !h.follows(stored) {
			continue
		}
		t := h.traceOf(stored, 0)
		t.live = false
		if r != nil {
			t.rewrites = append(t.rewrites, r)
		}
	}
	h.add(version, commit.Added)
}

func (h *history) add(version int64, files []api.File) {
	for _, file := range files {
		if h.follows(file.Path) {
			t := h.traceOf(file.Path, version)
			t.file, t.live = &file, true
		}
	}
}

// forgottenPresence is that of rows whose files the log no longer shows. Any removal may have taken them.
func (h *history) forgottenPresence() presence {
	if h.trimmed && h.usersRemoved {
		return uncertain
	}
	return present
}

// sorted lists the traces by path, so that the same history always gives the same message.
func (h *history) sorted() []*trace {
	return slices.SortedFunc(maps.Values(h.traces), func(a, b *trace) int { return strings.Compare(a.path, b.path) })
}

// copies lists the traces by the paths at which their files may have been found. With an id, it has only those of that id.
func (h *history) copies(id loadID) map[string][]*trace {
	copies := map[string][]*trace{}
	for _, t := range h.sorted() {
		original, theirs := originalPath(t.path)
		if id.id == "" && original != t.path {
			copies[t.path] = append(copies[t.path], t) // it may have had that name in another table
		}
		if id.id == "" || theirs == id {
			copies[original] = append(copies[original], t)
		}
	}
	return copies
}

// freePath gives the first path for a copy of a file that the table has not had.
func (h *history) freePath(original string, id loadID) string {
	for n := 0; ; n++ {
		stored := copyPath(original, id, n)
		if h.traces[stored] == nil {
			return stored
		}
	}
}

// hasOtherInput reports whether the table has rows that came with the id, but from another input.
func (h *history) hasOtherInput(id loadID) bool {
	for _, t := range h.traces {
		_, theirs := originalPath(t.path)
		if id.id != "" && theirs.id == id.id && theirs != id && t.presence() != absent {
			return true
		}
	}
	return false
}
