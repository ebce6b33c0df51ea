package packed

import "maps"

// MaxStatsColumns is the most leaves, outside arrays and maps, of a table whose files get statistics. The log keeps
// those of every file.
const MaxStatsColumns = 100

// ColumnSet is the columns that a file of rows needs. Each costs time and bytes even if it is all null, so a file of a
// wide table has only those in which some row has a value. Other files have all, as their statistics must cover them.
type ColumnSet struct {
	// Leaves counts the primitive columns in the set.
	Leaves int

	layout *Field
	// positions is nil if the set has all columns.
	positions map[int]bool
}

// NewColumnSet starts the set of a file without rows.
func NewColumnSet(layout *Field) *ColumnSet {
	if layout.flatLeaves <= MaxStatsColumns {
		return &ColumnSet{Leaves: layout.Leaves}
	}
	s := &ColumnSet{layout: layout, positions: map[int]bool{}}
	s.include(0) // a file needs a column
	return s
}

// Add takes in the columns of some rows.
func (s *ColumnSet) Add(rows Reader) {
	for s.positions != nil && s.Leaves < s.layout.Leaves && len(rows) > 0 {
		for position := rows.Member(); position >= 0; position = rows.Member() {
			rows.skip(s.layout.Fields[position])
			s.include(position)
		}
	}
}

// With returns a copy of the set that has taken in some rows.
func (s *ColumnSet) With(rows Reader) *ColumnSet {
	next := &ColumnSet{Leaves: s.Leaves, layout: s.layout, positions: maps.Clone(s.positions)}
	next.Add(rows)
	return next
}

func (s *ColumnSet) include(position int) {
	if !s.positions[position] {
		s.positions[position] = true
		s.Leaves += s.layout.Fields[position].Leaves
	}
}

// Has reports whether the set has the column at a position.
func (s *ColumnSet) Has(position int) bool { return s.positions == nil || s.positions[position] }
