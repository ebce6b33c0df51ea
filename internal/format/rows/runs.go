package rows

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/rules/rowcost"
)

var errDamaged = errors.New("the rows are damaged, or do not match the schema")

// Runs copies the splitter's rows into the form in which a commit has them.
func (s *Splitter) Runs() packed.Runs {
	if s.Changes != nil {
		return packed.Runs{}.Append(s.Rows, s.Changes)
	}
	runs := make(packed.Runs, 0, s.Bytes+2*binary.MaxVarintLen32*len(s.groups))
	for _, g := range s.groups {
		for _, part := range g.Parts {
			runs = runs.Append(part.Rows, part.Data)
		}
	}
	return runs
}

// Cost is that of writing each group as a file. It fails with fault.TooLarge.
func (s *Splitter) Cost() (*rowcost.Cost, error) {
	cost := rowcost.New(s.layout)
	for _, g := range s.groups {
		if err := cost.Add(g.Rows(), g.Data()); err != nil {
			return nil, err
		}
	}
	return cost, nil
}

// CheckRuns holds rows that were read from a stream against a table, and returns their cost. Once they are committed, nothing
// may keep them from being written.
func CheckRuns(t *table.Table, sent *txlog.Rows) (cost *rowcost.Cost, err error) {
	defer func() {
		if recover() != nil {
			err = errDamaged
		}
	}()
	s, count := NewSplitter(t.ForRows(sent.SchemaID, sent.SpecID)), sent.Count
	take := s.takeRun
	if t.Keyed() {
		take = s.takeChanges
	}
	for rows, run := range sent.Runs.All() {
		if err := take(rows, run); err != nil {
			return nil, err
		}
		count -= rows
	}
	if count != 0 {
		return nil, errDamaged
	}
	return s.Cost()
}

// takeRun puts rows of one partition into their group, without copying them.
func (s *Splitter) takeRun(rows int64, run packed.Reader) error {
	g, err := s.GroupOf(run)
	if err != nil {
		return err
	}
	g.Parts = append(g.Parts, Part{Rows: rows, Data: run})
	for range rows {
		run.Value(s.layout)
	}
	if len(run) > 0 {
		return errDamaged
	}
	return nil
}

func (s *Splitter) takeChanges(changes int64, run packed.Reader) error {
	for range changes {
		change := run.Change()
		if change.Op > packed.Patch || slices.ContainsFunc(change.Cleared, func(position int) bool { return position >= len(s.layout.Fields) }) {
			return errDamaged
		}
		if change.Op.Removes() {
			change.Row.Value(s.layout)
		} else if err := s.takeRun(1, change.Row); err != nil {
			return err
		}
	}
	if len(run) > 0 {
		return errDamaged
	}
	return nil
}
