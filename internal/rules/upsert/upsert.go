// Package upsert works out what a keyed table's changes come to, in their order. It is pure.
package upsert

import (
	"cmp"
	"maps"
	"slices"

	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/model/table"
)

// Row is a change with its key, and a sequence that sorts as bytes. Without sequenceBy all sequences are empty, so the later
// change always wins.
type Row struct {
	packed.Change
	Key, Sequence string
	// Layout is that of the schema which the change is packed for.
	Layout *packed.Field
}

// Stored is what a table has of a key: a live row, or a delete that it remembers.
type Stored struct {
	Sequence string
	// Row is packed for the table's present schema. It is needed only for a key that is patched.
	Row packed.Reader
	// Unread is why it could not be had, if so.
	Unread error
	// Deferred is set if there was no room for it, so that the key's changes must be looked up again.
	Deferred bool
}

// Read appends the changes of a run that is packed for some of the table's columns.
func Read(rows []Row, s *table.Settings, columns schema.Schema, run packed.Reader) []Row {
	ids, sequenceID := s.KeyIDs()
	keyOf, layout := packed.NewKey(columns, ids, sequenceID), packed.Layout(columns)
	for len(run) > 0 {
		change := run.Change()
		key, sequence := keyOf.Of(change.Row)
		rows = append(rows, Row{Change: change, Key: string(key), Sequence: string(sequence), Layout: layout})
	}
	return rows
}

// Table is what changes are applied to.
type Table struct {
	Stored map[string]Stored
	// Layout is that of the present schema, and Check is asked whether the row that a patch has made can be written. Refuse is
	// told of a patch that is left out. They are needed only for patches.
	Layout *packed.Field
	Check  func(made packed.Reader) error
	Refuse func(patch Row, cause error)
}

// Collapse returns, in order, the places of the changes that decide their keys. A patch among those has become the upsert of a whole
// row in the table's Layout.
func (t Table) Collapse(rows []Row) (winners []int) {
	last := make(map[string]int, len(rows))
	var truncation *Row
	for i := range rows {
		row := &rows[i]
		before, isChanged := last[row.Key]
		stored := t.Stored[row.Key]
		if truncation != nil && stored.Sequence <= truncation.Sequence {
			stored = Stored{Sequence: truncation.Sequence}
		}
		current := Row{Change: packed.Change{Row: stored.Row}, Sequence: stored.Sequence, Layout: t.Layout}
		if isChanged {
			current = rows[before]
		}
		if row.Sequence < current.Sequence {
			continue
		}
		if row.Op == packed.Patch {
			made := t.patched(current, *row)
			cause := t.Check(made)
			if !isChanged {
				cause = cmp.Or(stored.Unread, cause)
			}
			if cause != nil {
				t.Refuse(*row, cause)
				continue
			}
			row.Change, row.Layout = packed.Change{Row: made}, t.Layout
		}
		if row.Op == packed.Truncate {
			truncation = row
			maps.DeleteFunc(last, func(_ string, at int) bool { return rows[at].Sequence <= row.Sequence })
		}
		last[row.Key] = i
	}
	return slices.Sorted(maps.Values(last))
}

// patched starts from nulls if the key has no row.
func (t Table) patched(current, patch Row) packed.Reader {
	members := make([]packed.Reader, len(t.Layout.Fields))
	if current.Op == packed.Upsert && current.Row != nil {
		members = t.Layout.Members(current.Row.Convert(nil, current.Layout, t.Layout))
	}
	for position, value := range t.Layout.Members(patch.Row.Convert(nil, patch.Layout, t.Layout)) {
		if value != nil {
			members[position] = value
		}
	}
	for _, cleared := range patch.Cleared {
		position := t.Layout.PositionOf(patch.Layout.Fields[cleared].ID)
		if position >= 0 {
			members[position] = nil
		}
	}
	return packed.AppendStruct(nil, members)
}
