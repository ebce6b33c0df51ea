package rows

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/transform"
)

// maxPartBytes keeps a partition's rows from being copied again and again as they grow.
const maxPartBytes = 1 << 20

// Splitter sorts packed rows by partition.
type Splitter struct {
	// Rows and Bytes count what has been added and not yet taken.
	Rows  int64
	Bytes int
	// Values counts those of all rows that have been added, nulls included.
	Values int64
	// Expected is about how many bytes will be added, if that is known.
	Expected int
	// MaxGroups, if set, makes a row that needs one more group a *Problem.
	MaxGroups int
	// Changes has those of a keyed table, in order.
	Changes packed.Reader

	table   *table.Table
	layout  *packed.Field
	fields  []transform.Field
	sources []int // the position of each field's column

	groups []*Group
	byKey  map[string]*Group
	// last is the group of the row before, which is likely to be that of the next too.
	last         *Group
	key, lastKey []byte
	values       []packed.Reader
}

// Group is the rows of one partition.
type Group struct {
	Partition datafile.Partition
	Parts     []Part
	Bytes     int
}

// Part is some of a group's rows.
type Part struct {
	Rows int64
	Data []byte
}

// Rows counts those of all parts.
func (g *Group) Rows() (rows int64) {
	for _, part := range g.Parts {
		rows += part.Rows
	}
	return rows
}

// Data returns the bytes of each part.
func (g *Group) Data() [][]byte {
	data := make([][]byte, len(g.Parts))
	for i, part := range g.Parts {
		data[i] = part.Data
	}
	return data
}

// NewSplitter makes one for rows that are packed for the table's schema.
func NewSplitter(t *table.Table) *Splitter {
	s := &Splitter{table: t, layout: packed.Layout(t.Schema), fields: t.PartitionFields(), byKey: map[string]*Group{}}
	for _, field := range s.fields {
		s.sources = append(s.sources, slices.IndexFunc(t.Schema, func(c schema.Field) bool { return c.Name == field.Source }))
	}
	s.values = make([]packed.Reader, len(s.fields))
	return s
}

// Layout describes the rows.
func (s *Splitter) Layout() *packed.Field { return s.layout }

// Groups lists the partitions in the order of their first rows.
func (s *Splitter) Groups() []*Group { return s.groups }

// Take empties a group, and returns what it held.
func (s *Splitter) Take(g *Group) Group {
	taken := *g
	s.Rows -= g.Rows()
	s.Bytes -= g.Bytes
	g.Parts = nil
	g.Bytes = 0
	return taken
}

// Add copies a row into its group. It fails with a *Problem or packed.ErrRowTooLarge.
func (s *Splitter) Add(row []byte) error {
	size, err := s.layout.Measure(row, 1)
	if err != nil {
		return err
	}
	s.Values += size.Values
	g, err := s.GroupOf(row)
	if err != nil {
		return err
	}
	switch {
	case len(g.Parts) == 0:
		g.Parts = append(g.Parts, Part{Data: make([]byte, 0, min(s.Expected, maxPartBytes))})
		s.Expected = 0
	case len(g.Parts[len(g.Parts)-1].Data)+len(row) > maxPartBytes:
		g.Parts = append(g.Parts, Part{Data: make([]byte, 0, max(len(row), maxPartBytes))})
	}
	part := &g.Parts[len(g.Parts)-1]
	part.Data = append(part.Data, row...)
	part.Rows++
	g.Bytes += len(row)
	s.Bytes += len(row)
	s.Rows++
	return nil
}

// GroupOf returns the group that Add would copy a row into. It fails with a *Problem.
func (s *Splitter) GroupOf(row packed.Reader) (*Group, error) {
	s.findValues(row)
	s.key = s.key[:0]
	for i, field := range s.fields {
		if s.values[i] == nil {
			s.key = append(s.key, packed.Null)
			continue
		}
		s.key = field.Apply(append(s.key, packed.Present), s.layout.Fields[s.sources[i]].Type, s.values[i])
	}
	if s.last != nil && bytes.Equal(s.key, s.lastKey) {
		return s.last, nil
	}
	g := s.byKey[string(s.key)]
	if g == nil && s.MaxGroups > 0 && len(s.groups) == s.MaxGroups {
		return nil, &Problem{Reason: "its request has rows in " + strconv.Itoa(s.MaxGroups) + " other partitions, which is the most: send it again"}
	}
	if g == nil {
		partition, err := s.partition()
		if err != nil {
			return nil, err
		}
		g = &Group{Partition: partition}
		s.byKey[string(s.key)] = g
		s.groups = append(s.groups, g)
	}
	s.last = g
	s.key, s.lastKey = s.lastKey, s.key
	return g, nil
}

// findValues finds each field's source in a row, or nil for null.
func (s *Splitter) findValues(row packed.Reader) {
	clear(s.values)
	for missing := len(s.fields); missing > 0; {
		position := row.Member()
		if position < 0 {
			return
		}
		value := row.Value(s.layout.Fields[position])
		for i, source := range s.sources {
			if source == position {
				s.values[i] = value
				missing--
			}
		}
	}
}

// partition spells the partition of the values in hand.
func (s *Splitter) partition() (datafile.Partition, error) {
	partition := datafile.Partition{}
	for i, field := range s.fields {
		partition[field.Name] = nil
		if s.values[i] == nil {
			continue
		}
		source := s.layout.Fields[s.sources[i]]
		text := field.Text(source.Type, field.Apply(nil, source.Type, s.values[i]))
		partition[field.Name] = &text
	}
	normal, err := s.table.NormalizePartition(partition)
	if err != nil {
		return nil, s.blame(partition, err)
	}
	return normal, nil
}

// blame finds the value that keeps a partition from being named: one that is unfit by itself, or else the longest.
func (s *Splitter) blame(partition datafile.Partition, cause error) *Problem {
	var longest Problem
	for i, field := range s.fields {
		if s.values[i] == nil {
			continue
		}
		problem := Problem{Column: field.Source, Value: quotedValue(s.layout.Fields[s.sources[i]].Type, s.values[i])}
		if _, err := s.table.NormalizeValue(field, partition[field.Name]); err != nil {
			problem.Reason = "cannot name a partition: its " + err.Error()
			return &problem
		}
		if len(problem.Value) > len(longest.Value) {
			longest = problem
		}
	}
	longest.Reason = "cannot name a partition: that " + cause.Error()
	return &longest
}
