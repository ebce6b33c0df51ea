package table

// DeltaCursor names the cursor of the Delta log, which every table with a schema has.
const DeltaCursor = "delta"

// VersionRange is the versions after one and up to another.
type VersionRange struct{ After, Through int64 }

// HasCursor reports whether clean-up waits for a publisher.
func (r *Retained) HasCursor(name string) bool {
	_, has := r.Cursors[name]
	return has
}

// Published reports whether the table has any cursor.
func (r *Retained) Published() bool { return len(r.Cursors) > 0 }

// Unpublished counts the versions that the table's Delta log, if it has one, does not have yet.
func (t *Table) Unpublished() int64 {
	if !t.HasCursor(DeltaCursor) {
		return 0
	}
	return t.Version - t.Cursors[DeltaCursor]
}
