// Package resume works out which rows of an input a table lacks, from the names of the files that earlier runs of put wrote.
package resume

import (
	"cmp"
	"errors"
	"path"
	"slices"
)

var (
	errMayBeNew = errors.New("the table has its rows, or its first ones, from an earlier load. " +
		"If this is a new load, give --id with a name for it")
	errChanged = errors.New("it has changed since it was put, and not only by new rows at its end, so the table has some of its rows. " +
		"Revert the earlier loads and put it again, or give --id with a name for a new load of all its rows")
)

// part is a file that an earlier run wrote.
type part struct {
	folder   string
	Rows     Span
	Presence Presence
}

// Load is what one earlier run put of one input.
type Load struct {
	LoadKey
	Known []part
	// version is the last that added one of the parts, or 0 if the log does not go back so far.
	version int64
}

// isComplete is false for a run that was interrupted between its commits.
func (l *Load) isComplete() bool { return len(l.Known) >= l.Parts || l.version == 0 }

func (l *Load) HasRows() bool {
	return slices.ContainsFunc(l.Known, func(p part) bool { return p.Presence != Absent })
}

func (l *Load) firstRow() int64 {
	return slices.MinFunc(l.Known, func(a, b part) int { return cmp.Compare(a.Rows.Start, b.Rows.Start) }).Rows.Start
}

// LoadsByKey lists each load under its origin and under its name. With an id, it has only the loads of that id.
func LoadsByKey(h *History, id LoadID) map[string][]*Load {
	loads := map[LoadKey]*Load{}
	byKey := map[string][]*Load{}
	for _, t := range h.sorted() {
		original, theirs := OriginalPath(t.path)
		folder, name := path.Split(original)
		key, rows, ok := parsePartName(name)
		if !ok || id.ID != "" && theirs != id {
			continue
		}
		l := loads[key]
		if l == nil {
			l = &Load{LoadKey: key}
			loads[key] = l
			byKey[key.Origin] = append(byKey[key.Origin], l)
			byKey[key.Name] = append(byKey[key.Name], l)
		}
		l.Known = append(l.Known, part{folder, rows, t.Presence()})
		l.version = max(l.version, t.version)
	}
	return byKey
}

// comparison holds an input's rows against those of earlier loads.
type comparison struct {
	Content Fingerprint
	// prefixes has the fingerprints of the loads, and rows the hashes of their first and last rows. Each is true once the input
	// has shown it.
	prefixes map[Fingerprint]bool
	rows     map[uint64]bool
	// forgotten is the last load from the same place if only its offset is left of it, and else 0. forgottenRows counts its
	// rows, once the input has shown them.
	forgotten     ShortFingerprint
	ForgottenRows int64
}

func NewComparison(loads []*Load, forgotten ShortFingerprint) *comparison {
	c := &comparison{prefixes: map[Fingerprint]bool{}, rows: map[uint64]bool{}, forgotten: forgotten}
	for _, l := range loads {
		c.prefixes[l.Content] = false
		c.rows[l.Content.first] = false
		c.rows[l.Content.last] = false
	}
	return c
}

func (c *comparison) Add(rowHash uint64) {
	c.Content.Add(rowHash)
	if c.Content.Short() == c.forgotten {
		c.ForgottenRows = c.Content.Rows
	}
	_, isEdge := c.rows[rowHash]
	if !isEdge {
		return
	}
	c.rows[rowHash] = true
	_, isLoaded := c.prefixes[c.Content]
	if isLoaded {
		c.prefixes[c.Content] = true
	}
}

// AddFormer takes a row's hash without the columns that the table is about to gain, which may be all that has changed.
func (c *comparison) AddFormer(rowHash uint64) {
	_, isEdge := c.rows[rowHash]
	if isEdge {
		c.rows[rowHash] = true
	}
}

func (c *comparison) startsWith(l *Load) bool { return c.prefixes[l.Content] }

func (c *comparison) overlaps(l *Load) bool { return c.rows[l.Content.first] || c.rows[l.Content.last] }

// Continued returns the loads that the input goes on from. own are those from the same place, and others those of the same
// name. It fails if the table has rows of the input and nothing says which, or whether they are meant to come again.
func (c *comparison) Continued(own, others []*Load, logIsTrimmed bool) ([]*Load, error) {
	var continued []*Load
	var newest, loadedRows int64
	for _, l := range own {
		if c.startsWith(l) {
			continued = append(continued, l)
			newest, loadedRows = max(newest, l.version), max(loadedRows, l.Content.Rows)
		}
	}
	for _, l := range own {
		followsForgotten := logIsTrimmed && l.firstRow() > loadedRows
		if !c.startsWith(l) && c.overlaps(l) && l.version >= newest && (l.HasRows() || followsForgotten) {
			return nil, errChanged
		}
	}
	if c.forgotten != 0 && c.ForgottenRows == 0 && newest == 0 && c.forgotten.hasFirstRowOf(c.Content.Short()) {
		return nil, errChanged
	}
	isRepeated := func(l *Load) bool { return c.startsWith(l) && l.HasRows() }
	if c.ForgottenRows == 0 && !slices.ContainsFunc(continued, (*Load).HasRows) && slices.ContainsFunc(others, isRepeated) {
		return nil, errMayBeNew
	}
	return continued, nil
}

// Coverage says which of an input's rows the table has.
type Coverage struct {
	// spans has those of each partition's folder by presence, in order of their starts.
	spans map[string]*[Present + 1][]Span
	// loadedRows were all in the table at some time. The log may have forgotten the files of the oldest.
	loadedRows int64
	forgotten  Presence
	// Files counts those that have some of the rows.
	Files int64
}

func NewCoverage(loads []*Load, forgottenRows int64, forgotten Presence) *Coverage {
	c := &Coverage{spans: map[string]*[Present + 1][]Span{}, loadedRows: forgottenRows, forgotten: forgotten}
	var parts []part
	for _, l := range loads {
		parts = append(parts, l.Known...)
		if l.isComplete() {
			c.loadedRows = max(c.loadedRows, l.Content.Rows)
		}
	}
	slices.SortFunc(parts, func(a, b part) int { return cmp.Compare(a.Rows.Start, b.Rows.Start) })
	for _, p := range parts {
		if c.spans[p.folder] == nil {
			c.spans[p.folder] = new([Present + 1][]Span)
		}
		c.spans[p.folder][p.Presence] = append(c.spans[p.folder][p.Presence], p.Rows)
		if p.Presence == Present {
			c.Files++
		}
	}
	return c
}

// Of must be asked for rows in their order.
func (c *Coverage) Of(folder string, row int64) Presence {
	spans := c.spans[folder]
	for p := Present; p >= Absent && spans != nil; p-- {
		for len(spans[p]) > 0 && spans[p][0].End <= row {
			spans[p] = spans[p][1:]
		}
		if len(spans[p]) > 0 && spans[p][0].Start <= row {
			return p
		}
	}
	if row < c.loadedRows {
		return c.forgotten
	}
	return Absent
}
