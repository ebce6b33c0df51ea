package put

import (
	"cmp"
	"errors"
	"path"
	"slices"
)

// This file decides which rows of an input the table lacks, from the names of the files that earlier runs wrote.

var (
	errMayBeNew = errors.New("the table has its rows, or its first ones, from an earlier load. " +
		"If this is a new load, give --id with a name for it")
	errChanged = errors.New("it has changed since it was put, and not only by new rows at its end, so the table has some of its rows. " +
		"Revert the earlier loads and put it again, or give --id with a name for a new load of all its rows")
)

// part is a file that an earlier run wrote.
type part struct {
	folder   string
	rows     span
	presence presence
}

// load is what one earlier run put of one input.
type load struct {
	loadKey
	known []part
	// version is the last that added one of the parts, or 0 if the log does not go back so far.
	version int64
}

// isComplete is false for a run that was interrupted between its commits.
func (l *load) isComplete() bool { return len(l.known) >= l.parts || l.version == 0 }

func (l *load) hasRows() bool {
	return slices.ContainsFunc(l.known, func(p part) bool { return p.presence != absent })
}

func (l *load) firstRow() int64 {
	return slices.MinFunc(l.known, func(a, b part) int { return cmp.Compare(a.rows.start, b.rows.start) }).rows.start
}

// loadsByKey lists each load under its origin and under its name. With an id, it has only the loads of that id.
func loadsByKey(h *history, id loadID) map[string][]*load {
	loads := map[loadKey]*load{}
	byKey := map[string][]*load{}
	for _, t := range h.sorted() {
		original, theirs := originalPath(t.path)
		folder, name := path.Split(original)
		key, rows, ok := parsePartName(name)
		if !ok || id.id != "" && theirs != id {
			continue
		}
		l := loads[key]
		if l == nil {
			l = &load{loadKey: key}
			loads[key] = l
			byKey[key.origin] = append(byKey[key.origin], l)
			byKey[key.name] = append(byKey[key.name], l)
		}
		l.known = append(l.known, part{folder, rows, t.presence()})
		l.version = max(l.version, t.version)
	}
	return byKey
}

// comparison holds an input's rows against those of earlier loads.
type comparison struct {
	content fingerprint
	// prefixes has the fingerprints of the loads, and rows the hashes of their first and last rows. Each is true once the input
	// has shown it.
	prefixes map[fingerprint]bool
	rows     map[uint64]bool
	// forgotten is the last load from the same place if only its offset is left of it, and else 0. forgottenRows counts its
	// rows, once the input has shown them.
	forgotten     shortFingerprint
	forgottenRows int64
}

func newComparison(loads []*load, forgotten shortFingerprint) *comparison {
	c := &comparison{prefixes: map[fingerprint]bool{}, rows: map[uint64]bool{}, forgotten: forgotten}
	for _, l := range loads {
		c.prefixes[l.content] = false
		c.rows[l.content.first] = false
		c.rows[l.content.last] = false
	}
	return c
}

func (c *comparison) add(rowHash uint64) {
	c.content.add(rowHash)
	if c.content.short() == c.forgotten {
		c.forgottenRows = c.content.rows
	}
	_, isEdge := c.rows[rowHash]
	if !isEdge {
		return
	}
	c.rows[rowHash] = true
	_, isLoaded := c.prefixes[c.content]
	if isLoaded {
		c.prefixes[c.content] = true
	}
}

// addFormer takes a row's hash without the columns that the table is about to gain, which may be all that has changed.
func (c *comparison) addFormer(rowHash uint64) {
	_, isEdge := c.rows[rowHash]
	if isEdge {
		c.rows[rowHash] = true
	}
}

func (c *comparison) startsWith(l *load) bool { return c.prefixes[l.content] }

func (c *comparison) overlaps(l *load) bool { return c.rows[l.content.first] || c.rows[l.content.last] }

// continued returns the loads that the input goes on from. own are those from the same place, and others those of the same
// name. It fails if the table has rows of the input and nothing says which, or whether they are meant to come again.
func (c *comparison) continued(own, others []*load, logIsTrimmed bool) ([]*load, error) {
	var continued []*load
	var newest, loadedRows int64
	for _, l := range own {
		if c.startsWith(l) {
			continued = append(continued, l)
			newest, loadedRows = max(newest, l.version), max(loadedRows, l.content.rows)
		}
	}
	for _, l := range own {
		followsForgotten := logIsTrimmed && l.firstRow() > loadedRows
		if !c.startsWith(l) && c.overlaps(l) && l.version >= newest && (l.hasRows() || followsForgotten) {
			return nil, errChanged
		}
	}
	if c.forgotten != 0 && c.forgottenRows == 0 && newest == 0 && c.forgotten.hasFirstRowOf(c.content.short()) {
		return nil, errChanged
	}
	isRepeated := func(l *load) bool { return c.startsWith(l) && l.hasRows() }
	if c.forgottenRows == 0 && !slices.ContainsFunc(continued, (*load).hasRows) && slices.ContainsFunc(others, isRepeated) {
		return nil, errMayBeNew
	}
	return continued, nil
}

// coverage says which of an input's rows the table has.
type coverage struct {
	// spans has those of each partition's folder by presence, in order of their starts.
	spans map[string]*[present + 1][]span
	// loadedRows were all in the table at some time. The log may have forgotten the files of the oldest.
	loadedRows int64
	forgotten  presence
	// files counts those that have some of the rows.
	files int64
}

func newCoverage(loads []*load, forgottenRows int64, forgotten presence) *coverage {
	c := &coverage{spans: map[string]*[present + 1][]span{}, loadedRows: forgottenRows, forgotten: forgotten}
	var parts []part
	for _, l := range loads {
		parts = append(parts, l.known...)
		if l.isComplete() {
			c.loadedRows = max(c.loadedRows, l.content.rows)
		}
	}
	slices.SortFunc(parts, func(a, b part) int { return cmp.Compare(a.rows.start, b.rows.start) })
	for _, p := range parts {
		if c.spans[p.folder] == nil {
			c.spans[p.folder] = new([present + 1][]span)
		}
		c.spans[p.folder][p.presence] = append(c.spans[p.folder][p.presence], p.rows)
		if p.presence == present {
			c.files++
		}
	}
	return c
}

// of must be asked for rows in their order.
func (c *coverage) of(folder string, row int64) presence {
	spans := c.spans[folder]
	for p := present; p >= absent && spans != nil; p-- {
		for len(spans[p]) > 0 && spans[p][0].end <= row {
			spans[p] = spans[p][1:]
		}
		if len(spans[p]) > 0 && spans[p][0].start <= row {
			return p
		}
	}
	if row < c.loadedRows {
		return c.forgotten
	}
	return absent
}
