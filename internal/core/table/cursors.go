package table

// DeltaCursor names the cursor of the Delta log, which every table with a schema has.
const DeltaCursor = "delta"

// VersionRange is the versions after one and up to another.
type VersionRange struct{ After, Through int64 }

// Cursor returns the newest version that a publisher shows.
func (t *Table) Cursor(name string) int64 {
	if name == DeltaCursor {
		return t.PublishedVersion
	}
	return t.Cursors[name]
}

// HasCursor reports whether clean-up waits for a publisher.
func (t *Table) HasCursor(name string) bool {
	_, has := t.Cursors[name]
	return has || name == DeltaCursor && t.Schema != nil
}

// Published reports whether the table has any cursor.
func (t *Table) Published() bool { return t.Schema != nil || len(t.Cursors) > 0 }

// Unpublished counts the versions that the table's Delta log, if it has one, does not show yet.
func (t *Table) Unpublished() int64 {
	if t.Schema == nil {
		return 0
	}
	return t.Version - t.PublishedVersion
}

// Horizon is the newest version up to which clean-up may work. It is never past a cursor or a stage's base version.
func (t *Table) Horizon() int64 {
	horizon := t.Version - t.Unpublished()
	for _, version := range t.Cursors {
		horizon = min(horizon, version)
	}
	for _, base := range t.Stages {
		horizon = min(horizon, base)
	}
	return horizon
}

// MoveCursor records that a publisher shows a version. A cursor never moves back.
func (s *State) MoveCursor(name string, through int64) {
	after := s.Cursor(name)
	through = max(after, through)
	s.Changes.Published = VersionRange{After: after, Through: through}
	if name == DeltaCursor {
		s.PublishedVersion = through
		return
	}
	s.Cursors[name] = through
}
