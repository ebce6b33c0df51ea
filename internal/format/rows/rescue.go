package rows

import (
	"bytes"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/model/table"
)

// misfit is a value of an event that its row does not have.
type misfit struct {
	// key is its path in the event, with the indexes of arrays. It is counted under field, unless that is empty.
	key, field string
	value      []byte
	// in is the struct that lacks a member of this name, if that is why.
	in   *member
	name string
}

// These keep text that is no JSON object. They are always rescued, so a sender can set such text aside itself.
const (
	RawField       = "_raw"
	RawBase64Field = "_rawBase64"
	RawErrorField  = "_rawError"
)

// rawMisfit counts the text once, however many fields it has.
func rawMisfit(name string, value []byte) misfit {
	if name == RawBase64Field || name == RawErrorField {
		return misfit{key: name, value: value}
	}
	return misfit{key: name, field: name, value: value}
}

// member is jsonMember for an event. A required member that does not fit takes its struct with it.
func (r *eventReader) member(m, part *member) error {
	start, depth, offset, kept := len(r.row), r.dec.StackDepth(), r.dec.InputOffset(), len(r.misfits)
	if m.see(part) != nil || part == r.column || len(r.unfit) > 0 && slices.Contains(r.unfit, part) {
		if err := r.dec.SkipValue(); err != nil {
			return err
		}
	} else {
		err := r.jsonPresent(r.dec, part)
		if err == nil || part.Required || !isUnfit(err) {
			return err
		}
		r.row, r.misfits = r.row[:start], r.misfits[:kept]
		if err := finishValue(r.dec, depth); err != nil {
			return err
		}
	}
	r.rescue(misfit{key: part.spelling, field: part.Path, value: bytes.TrimLeft(r.text[offset:r.dec.InputOffset()], whiteSpace+":")})
	return nil
}

func (r *eventReader) unknown(m *member, name string, value jsontext.Value) {
	field := name
	if m.Path != "" {
		field = m.Path + "." + name
	}
	r.rescue(misfit{key: name, field: field, value: value, in: m, name: name})
}

// rescue keeps the value that has just been read. A null needs no keeping.
func (r *eventReader) rescue(m misfit) {
	if m.value[0] == 'n' {
		return
	}
	if r.dec.StackDepth() > 1 {
		m.key = strings.Join(slices.Collect(r.dec.StackPointer().Tokens()), ".")
	}
	r.misfits = append(r.misfits, m)
}

// blame has the column that a partition's problem names rescued at the next try. It reports whether that can help.
func (r *eventReader) blame(cause error) bool {
	problem, isProblem := errors.AsType[*Problem](cause)
	if !isProblem {
		return false
	}
	column := r.root.find(problem.Column)
	if column == nil || column.Required || slices.Contains(r.unfit, column) {
		return false
	}
	r.unfit = append(r.unfit, column)
	return true
}

// endEvent passes on the row in hand, with what has been rescued of it.
func (r *eventReader) endEvent() error {
	const maxFieldBytes = 200
	switch {
	case len(r.misfits) == 0:
		return r.emit(r.row)
	case r.column == nil:
		r.LacksColumn = true
	case r.column.Type.Kind != schema.String:
		return &Problem{Reason: "it has values that do not fit, and the table's column " + table.RescuedColumn + " is no string"}
	default:
		r.row = packed.AppendBytes(packed.AppendMember(r.row[:len(r.row)-1], r.column.position), r.rescuedObject())
		r.row = append(r.row, packed.End)
	}
	if err := r.emit(r.row); err != nil {
		return err
	}
	for _, m := range r.misfits {
		if m.in != nil {
			r.finder.see(m.in, m.name, m.value)
		}
		if m.field != "" || m.in != nil {
			r.Rescued = table.AddCount(r.Rescued, table.FieldCount{Field: ident.Clip(m.field, maxFieldBytes), Count: 1})
		}
	}
	return nil
}

// rescuedObject numbers a key that comes again, so that no parser drops its value.
func (r *eventReader) rescuedObject() []byte {
	object := []byte{'{'}
	seen := make(map[string]int, len(r.misfits))
	for _, m := range r.misfits {
		key := m.key
		for seen[key]++; seen[key] > 1; seen[key]++ {
			key += "#" + strconv.Itoa(seen[key])
		}
		object, _ = jsontext.AppendQuote(object, key) // the decoder has checked it
		object = append(append(append(object, ':'), m.value...), ',')
	}
	object[len(object)-1] = '}'
	return object
}
