package schema

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// History numbers the schemas that a table has had. The zero value has none.
type History struct {
	CurrentID int `json:"currentId"`
	// LastFieldID is the highest id that any field has ever had. New fields get higher ones.
	LastFieldID int `json:"lastFieldId"`
	// LastFieldIDs has the highest field id of each schema, by the schema's id. That is enough to tell a schema from a later one
	// that only appends fields to it.
	LastFieldIDs []int `json:"lastFieldIds"`
	// Versions has the version of the log from which each schema holds. It is 0 for those from before the log recorded them.
	Versions []int64 `json:"versions,omitempty"`
	// Replaced has the last schema before each change that did more than append.
	Replaced []Numbered `json:"replaced,omitempty"`
	// PhysicalNames has those of the fields that do not go by their own in statistics and in Delta: a renamed field keeps its
	// first, and one whose name another has had gets a new one.
	PhysicalNames map[int]string `json:"physicalNames,omitempty"`
	// MappedFrom is the first schema whose files are read by field id alone, or 0.
	MappedFrom int `json:"mappedFrom,omitzero"`
}

// Numbered is a schema in its stored form.
type Numbered struct {
	ID       int    `json:"id"`
	Columns  Schema `json:"columns"`
	FieldIDs []int  `json:"fieldIds"`
}

// Schema gives the columns with their ids.
func (n Numbered) Schema() Schema { return n.Columns.WithIDs(n.FieldIDs) }

// NextID is the id that a new schema gets.
func (h History) NextID() int { return len(h.LastFieldIDs) }

// Mapped reports whether the files of a schema are read by field id alone.
func (h History) Mapped(id int) bool { return h.MappedFrom > 0 && id >= h.MappedFrom }

// With returns the history once a version has replaced the current schema with the next.
func (h History) With(current, next Schema, version int64) History {
	id, before := h.NextID(), h
	h.CurrentID, h.LastFieldID = id, max(h.LastFieldID, next.MaxID())
	h.LastFieldIDs = append(slices.Clip(h.LastFieldIDs), h.LastFieldID)
	if id == 0 {
		return h
	}
	h.Versions = slices.Concat(h.Versions, make([]int64, id-len(h.Versions)), []int64{version})
	if !next.extends(current) {
		h.Replaced = append(slices.Clip(h.Replaced), Numbered{ID: before.CurrentID, Columns: current, FieldIDs: current.IDs()})
	}
	if len(h.Replaced) > 0 {
		h.PhysicalNames = before.physicalNamesFor(current, next)
	}
	if len(h.PhysicalNames) > 0 && h.MappedFrom == 0 {
		h.MappedFrom = id
	}
	return h
}

// extends reports whether s only appends fields to an earlier schema.
func (s Schema) extends(earlier Schema) bool {
	return len(s) >= len(earlier) && slices.EqualFunc(s[:len(earlier)], earlier, func(a, b Field) bool {
		return a.ID == b.ID && a.Name == b.Name && a.Required == b.Required && a.Type.Is(b.Type) && a.Type.Fields.extends(b.Type.Fields)
	})
}

// Equal compares all fields, with their ids.
func (s Schema) Equal(other Schema) bool { return s.extends(other) && other.extends(s) }

func (h History) physicalNamesFor(current, next Schema) map[int]string {
	names, had, known := maps.Clone(h.PhysicalNames), h.Names(current), current.ByID()
	if names == nil {
		names = map[int]string{}
	}
	next.eachMember(0, func(parentID int, f *Field) {
		old := known[f.ID]
		switch {
		case old != nil && old.Name != f.Name && names[f.ID] == "":
			names[f.ID] = old.Name
		case old == nil:
			for name := f.Name; had.Taken(parentID, name, f.ID); names[f.ID] = name {
				name += "_" + strconv.Itoa(f.ID)
			}
		}
	})
	return names
}

// Names says which fields have had each name, whatever its case.
type Names map[nameIn][]int

type nameIn struct {
	parentID int
	name     string
}

// Taken reports whether any field but one has had a name in a struct. The table itself has the id 0.
func (n Names) Taken(parentID int, name string, except int) bool {
	return slices.ContainsFunc(n[nameIn{parentID, strings.ToLower(name)}], func(id int) bool { return id != except })
}

// Of reports whether a field has had a name.
func (n Names) Of(parentID int, name string, id int) bool {
	return slices.Contains(n[nameIn{parentID, strings.ToLower(name)}], id)
}

// Names gathers those of all schemas, and the physical ones.
func (h History) Names(current Schema) Names {
	names := Names{}
	for _, columns := range append(h.Shapes(current), h.Physical(h.AllFields(current))) {
		columns.eachMember(0, func(parentID int, f *Field) {
			key := nameIn{parentID, strings.ToLower(f.Name)}
			if !slices.Contains(names[key], f.ID) {
				names[key] = append(names[key], f.ID)
			}
		})
	}
	return names
}

// ReusesName reports whether the next schema gives a field a name that another has had.
func (h History) ReusesName(current, next Schema) (reuses bool) {
	had, known := h.Names(current), current.ByID()
	next.eachMember(0, func(parentID int, f *Field) {
		isNew := known[f.ID] == nil || known[f.ID].Name != f.Name
		reuses = reuses || isNew && had.Taken(parentID, f.Name, f.ID)
	})
	return reuses
}

func (s Schema) eachMember(parentID int, visit func(parentID int, f *Field)) {
	for i := range s {
		visit(parentID, &s[i])
		s[i].Type.Fields.eachMember(s[i].ID, visit)
	}
}

// Shapes lists the schemas that were replaced and then the current one. Every other is the start of one of these.
func (h History) Shapes(current Schema) []Schema {
	shapes := make([]Schema, 0, len(h.Replaced)+2)
	for _, replaced := range h.Replaced {
		shapes = append(shapes, replaced.Schema())
	}
	return append(shapes, current)
}

// LastExtending gives the id of the last schema that only appends to the given one. Rows that are packed for that can be read with it.
func (h History) LastExtending(id int) int {
	at := slices.IndexFunc(h.Replaced, func(n Numbered) bool { return n.ID >= id })
	if at < 0 {
		return h.CurrentID
	}
	return h.Replaced[at].ID
}

// At returns the schema with an id, given the current one.
func (h History) At(id int, current Schema) Schema {
	if id == h.CurrentID {
		return current
	}
	at := slices.IndexFunc(h.Replaced, func(n Numbered) bool { return n.ID >= id })
	if at >= 0 {
		current = h.Replaced[at].Schema()
	}
	return current.through(h.LastFieldIDs[id])
}

// IDAt gives the id of the schema that holds at a version of the log.
func (h History) IDAt(version int64) int {
	id := h.CurrentID
	for id < len(h.Versions) && id > 0 && h.Versions[id] > version {
		id--
	}
	return id
}

// Until returns the history as it was when a schema was current, as far as its fields go.
func (h History) Until(id int) History {
	h.Replaced = slices.DeleteFunc(slices.Clone(h.Replaced), func(n Numbered) bool { return n.ID >= id })
	return h
}

func (s Schema) through(lastID int) Schema {
	kept := slices.DeleteFunc(slices.Clone(s), func(f Field) bool { return f.ID > lastID })
	for i := range kept {
		kept[i].Type.Fields = kept[i].Type.Fields.through(lastID)
	}
	return kept
}

// AllFields has every field that the table has had, as it first was, and in the order in which they came.
func (h History) AllFields(current Schema) (all Schema) {
	for _, columns := range h.Shapes(current) {
		all = all.united(columns)
	}
	return all
}

func (s Schema) united(later Schema) Schema {
	places := make(map[int]int, len(s))
	for i, f := range s {
		places[f.ID] = i
	}
	for _, f := range later {
		at, known := places[f.ID]
		if known {
			s[at].Type.Fields = s[at].Type.Fields.united(f.Type.Fields)
		} else {
			s = append(s, Schema{f}.Clone()...)
		}
	}
	return s
}

// Physical gives any of the table's schemas with physical names.
func (h History) Physical(columns Schema) Schema {
	if len(h.PhysicalNames) == 0 {
		return columns
	}
	physical := columns.Clone()
	for field := range physical.All() {
		name, has := h.PhysicalNames[field.ID]
		if has {
			field.Name = name
		}
	}
	return physical
}

// FormerTypes has, for each field that has been widened, the types that it had before, oldest first.
func (h History) FormerTypes(current Schema) map[int][]Type {
	former, last := map[int][]Type{}, map[int]Type{}
	for _, columns := range h.Shapes(current) {
		for field := range columns.All() {
			was, known := last[field.ID]
			if known && !was.Is(field.Type) {
				former[field.ID] = append(former[field.ID], was)
			}
			last[field.ID] = field.Type
		}
	}
	return former
}
