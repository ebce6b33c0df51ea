package rows

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/model/table"
)

// changeReader makes changes to a keyed table of rows that have been decoded with _op as their last column. Only an upsert needs all
// required columns, so the decoder has asked for the key and the sequence alone.
type changeReader struct {
	*decoder
	columns schema.Schema
	// values has the row in hand by position. members and change are buffers.
	values          []packed.Reader
	members, change []byte
}

func newChangeDecoder(columns schema.Schema, options Options, emit func(change []byte) error) *decoder {
	lenient := append(slices.Clone(columns), schema.Field{Name: table.OpField, Type: schema.Named("string")})
	for i, column := range columns {
		lenient[i].Required = column.Name == options.Keyed.SequenceBy || options.Op != packed.Truncate && options.Keyed.IsKeyOrSequence(column.Name)
	}
	r := &changeReader{decoder: &decoder{Options: options, root: newMember(packed.Layout(lenient))}, columns: columns, values: make([]packed.Reader, len(lenient))}
	r.emit = func(row []byte) error {
		change, err := r.read(row)
		if err != nil {
			return err
		}
		r.change = change.Append(r.change[:0])
		return emit(r.change)
	}
	return r.decoder
}

// ParseOp reads the name of one, in any case.
func ParseOp(name string) (op packed.Op, ok bool) {
	at := slices.Index(packed.OpNames, strings.ToLower(strings.TrimSpace(name)))
	return packed.Op(at), at >= 0
}

func (r *changeReader) read(row packed.Reader) (packed.Change, error) {
	clear(r.values)
	for position := row.Member(); position >= 0; position = row.Member() {
		r.values[position] = row.Value(r.root.Fields[position])
	}
	change, given := packed.Change{Op: r.Op}, r.values[len(r.columns)]
	if given != nil {
		name, known := string(given.Bytes()), true
		if name != "" {
			change.Op, known = ParseOp(name)
		}
		if (change.Op == packed.Truncate) != (r.Op == packed.Truncate) {
			return change, &Problem{Reason: "a truncation must be a request of its own, with op=truncate"}
		}
		if !known {
			// With a column to blame, an event would be rescued, and count as an upsert.
			return change, &Problem{Reason: fmt.Sprintf("%s is %s, which is none of %s", table.OpField, quoted(name), strings.Join(packed.OpNames, ", "))}
		}
	}
	for position, column := range r.columns {
		part := r.root.parts[position]
		isGiven := part.seenAt == r.root.visits
		switch {
		case change.Op.Removes() && !part.Required:
			r.values[position] = nil
		case r.values[position] != nil:
		case column.Required && (isGiven || change.Op == packed.Upsert):
			return change, &Problem{Column: column.Name, Reason: "is missing or null, but is not nullable"}
		case isGiven && change.Op == packed.Patch:
			change.Cleared = append(change.Cleared, position)
		}
	}
	r.members = packed.AppendStruct(r.members[:0], r.values[:len(r.columns)])
	change.Row = r.members
	return change, nil
}

// AddChange takes a change to a keyed table. Its row is in a group only so that it is checked, and counts in the cost.
func (s *Splitter) AddChange(encoded []byte) error {
	change := new(packed.Reader(encoded)).Change()
	if !change.Op.Removes() {
		if err := s.Add(change.Row); err != nil {
			return err
		}
	} else {
		s.Rows++
	}
	s.Changes = append(s.Changes, encoded...)
	s.Bytes = len(s.Changes)
	return nil
}
