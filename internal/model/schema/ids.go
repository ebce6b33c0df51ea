package schema

import "slices"

// IDs lists the ids of the fields in the order of All.
func (s Schema) IDs() []int {
	var ids []int
	for field := range s.All() {
		ids = append(ids, field.ID)
	}
	return ids
}

// MaxID is the highest of IDs, or 0.
func (s Schema) MaxID() int { return slices.Max(append(s.IDs(), 0)) }

// WithIDs returns a copy whose fields have the given ids, in the order of All. Any further fields get the next unused
// ids.
func (s Schema) WithIDs(ids []int) Schema {
	last := 0
	if len(ids) > 0 {
		last = slices.Max(ids)
	}
	numbered := s.Clone()
	for field := range numbered.All() {
		field.saidNullable = false
		if len(ids) == 0 {
			last++
			field.ID = last
			continue
		}
		field.ID = ids[0]
		ids = ids[1:]
	}
	return numbered
}

// Clone copies the fields at every depth.
func (s Schema) Clone() Schema {
	clone := slices.Clone(s)
	for i := range clone {
		clone[i].Type.Fields = clone[i].Type.Fields.Clone()
	}
	return clone
}

// ByID finds the fields at every depth.
func (s Schema) ByID() map[int]*Field {
	fields := map[int]*Field{}
	for field := range s.All() {
		fields[field.ID] = field
	}
	return fields
}

// ColumnByID finds a top-level field.
func (s Schema) ColumnByID(id int) (Field, bool) {
	at := slices.IndexFunc(s, func(f Field) bool { return f.ID == id })
	if at < 0 {
		return Field{}, false
	}
	return s[at], true
}
