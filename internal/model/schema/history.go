package schema

import "slices"

// History numbers the schemas that a table has had. The zero value has none.
type History struct {
	CurrentID int `json:"currentId"`
	// LastFieldID is the highest id that any field has ever had. New fields get higher ones.
	LastFieldID int `json:"lastFieldId"`
	// LastFieldIDs has the highest field id of each schema, by the schema's id. Fields are only ever appended, so that is enough
	// to tell an earlier schema from the current one.
	LastFieldIDs []int `json:"lastFieldIds"`
}

// NextID is the id that a new schema gets.
func (h History) NextID() int { return len(h.LastFieldIDs) }

// With returns the history once columns have become the current schema.
func (h History) With(columns Schema) History {
	last := max(h.LastFieldID, columns.MaxID())
	return History{CurrentID: h.NextID(), LastFieldID: last, LastFieldIDs: append(slices.Clip(h.LastFieldIDs), last)}
}

// At returns the schema with an id, given the current one.
func (h History) At(id int, current Schema) Schema {
	if id == h.CurrentID {
		return current
	}
	return current.through(h.LastFieldIDs[id])
}

func (s Schema) through(lastID int) Schema {
	kept := slices.DeleteFunc(slices.Clone(s), func(f Field) bool { return f.ID > lastID })
	for i := range kept {
		kept[i].Type.Fields = kept[i].Type.Fields.through(lastID)
	}
	return kept
}
