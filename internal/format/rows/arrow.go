package rows

import (
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weir/weir/internal/format/arrowstream"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/schema"
)

// maxParsedRatio times MaxBytes is how much text may be parsed as other types.
const maxParsedRatio = 4

// arrowWork counts work that shows neither in a stream's size nor in that of its packed rows: a column of nulls takes
// no bytes, and a dictionary repeats a text for free.
type arrowWork struct {
	rowNulls    int
	parsedBytes int
}

// checkSize stops a row that is sure to be too large, before it is whole.
func (d *decoder) checkSize() error {
	switch {
	case len(d.row) > d.MaxBytes || d.parsedBytes > maxParsedRatio*d.MaxBytes:
		return ErrTooLarge
	case len(d.row) > packed.MaxRowBytes || d.rowNulls > packed.MaxRowValues:
		return packed.ErrRowTooLarge
	}
	return nil
}

func invalidArrow(cause string) error {
	return fault.Invalidf("the body is not a valid Arrow stream: %.200s", cause)
}

func (d *decoder) readArrow() (err error) {
	stream := arrowstream.New(d.input, d.MaxBytes)
	defer func() {
		// Offsets and lengths are checked only as they are used.
		cause := recover()
		if cause != nil {
			err = invalidArrow(fmt.Sprint(cause))
		}
		if stream.TooLarge() {
			err = ErrTooLarge
		}
	}()
	reader, err := stream.Open()
	if errors.Is(err, io.EOF) {
		return nil
	}
	if err != nil {
		return invalidArrow(err.Error())
	}
	for reader.Next() {
		if err := d.readBatch(reader.RecordBatch()); err != nil {
			return err
		}
	}
	if reader.Err() != nil {
		return invalidArrow(reader.Err().Error())
	}
	return nil
}

func (d *decoder) readBatch(batch arrow.RecordBatch) error {
	write := d.arrowStruct(d.root, batch.Schema().Fields(), func(i int) arrow.Array { return batch.Column(i) })
	for i := range int(batch.NumRows()) {
		err := write(i)
		if err == nil {
			err = d.endRow()
		}
		// A problem without a value is one of a column's name or type, and so of every row.
		problem, _ := errors.AsType[*Problem](err)
		if err != nil && (problem == nil || problem.Value == "" || !d.passOver(err)) {
			return err
		}
	}
	return nil
}

// cells converts the values of an Arrow array.
type cells struct {
	// isNull is nil if none is.
	isNull func(i int) bool
	write  func(i int) error
}

func (c *cells) null(i int) bool { return c.isNull != nil && c.isNull(i) }

func (d *decoder) arrowCells(m *member, a arrow.Array) cells {
	switch a := a.(type) {
	case *array.Null:
		return cells{isNull: func(int) bool { return true }}
	case array.ExtensionArray:
		return d.arrowCells(m, a.Storage())
	case *array.Dictionary:
		return indirect(d.arrowCells(m, a.Dictionary()), a.IsNull, a.GetValueIndex)
	case *array.RunEndEncoded:
		return indirect(d.arrowCells(m, a.Values()), func(int) bool { return false }, a.GetPhysicalIndex)
	}
	c := cells{write: d.arrowWriter(m, a)}
	if len(a.NullBitmapBytes()) > 0 {
		c.isNull = a.IsNull
	}
	return c
}

func indirect(values cells, isNull func(int) bool, index func(int) int) cells {
	return cells{
		isNull: func(i int) bool { return isNull(i) || values.null(index(i)) },
		write:  func(i int) error { return values.write(index(i)) },
	}
}

func (d *decoder) arrowWriter(m *member, a arrow.Array) func(i int) error {
	object, isObject := a.(*array.Struct)
	list, isList := a.(array.ListLike)
	switch {
	case isObject && m.Type.Kind == schema.Struct:
		return d.arrowStruct(m, object.DataType().(*arrow.StructType).Fields(), object.Field)
	case isList && m.Type.Kind == schema.Array:
		return d.arrowItems(m, list, nil, list.ListValues())
	case isList && m.Type.Kind == schema.Map:
		entries, ok := list.ListValues().(*array.Struct)
		if ok && entries.NumField() == 2 && entries.NullN() == 0 {
			return d.arrowItems(m, list, entries.Field(0), entries.Field(1))
		}
	}
	convert := d.arrowPrimitive(m, a)
	if convert == nil {
		return func(int) error {
			reason := fmt.Sprintf("has Arrow's type %s, which cannot become %s", shown(a.DataType().String()), shown(m.Type.String()))
			return &Problem{Column: m.Path, Reason: reason}
		}
	}
	return func(i int) error {
		reason := convert(i)
		if reason != "" {
			return m.refuse(arrowText(a, i), reason)
		}
		return nil
	}
}

func (d *decoder) matchFields(m *member, fields []arrow.Field) error {
	if m.matched != nil {
		return nil
	}
	names := make([]string, len(fields))
	for i, field := range fields {
		names[i] = field.Name
	}
	matched, err := d.match(m, names)
	if err == nil {
		m.matched = matched
	}
	return err
}

func (d *decoder) arrowStruct(m *member, fields []arrow.Field, column func(int) arrow.Array) func(i int) error {
	if err := d.matchFields(m, fields); err != nil {
		return func(int) error { return err }
	}
	var parts []*member
	var columns []cells
	for i, part := range m.matched {
		if part != nil {
			parts = append(parts, part)
			columns = append(columns, d.arrowCells(part, column(i)))
		}
	}
	return func(i int) (err error) {
		for n, part := range parts {
			if columns[n].null(i) {
				d.rowNulls++
				err = part.checkNullable()
			} else {
				d.row = packed.AppendMember(d.row, part.position)
				err = columns[n].write(i)
			}
			if err != nil {
				return err
			}
			if err := d.checkSize(); err != nil {
				return err
			}
		}
		d.row = append(d.row, packed.End)
		return nil
	}
}

// arrowItems converts lists, or with keys maps.
func (d *decoder) arrowItems(m *member, list array.ListLike, keyArray, valueArray arrow.Array) func(i int) error {
	last := m.parts[len(m.parts)-1]
	values := d.arrowCells(last, valueArray)
	var keyCells cells
	if keyArray != nil {
		keyCells = d.arrowCells(m.parts[0], keyArray)
	}
	item := func(i int, seen keys) error {
		d.row = append(d.row, packed.Present)
		mark := len(d.row) - 1
		if keyArray != nil {
			if err := d.arrowKey(m.parts[0], keyCells, i, seen); err != nil {
				return err
			}
		}
		if values.null(i) {
			d.row[mark] = packed.Null
			return last.checkNullable()
		}
		return values.write(i)
	}
	return func(i int) error {
		start, end := list.ValueOffsets(i)
		if start < 0 || start > end || end > int64(valueArray.Len()) {
			return invalidArrow("a list's offsets lie outside its values")
		}
		var seen keys
		if keyArray != nil {
			seen = keys{}
		}
		for j := int(start); j < int(end); j++ {
			if err := item(j, seen); err != nil {
				return err
			}
			if err := d.checkSize(); err != nil {
				return err
			}
		}
		d.row = append(d.row, packed.End)
		return nil
	}
}

func (d *decoder) arrowKey(key *member, from cells, i int, seen keys) error {
	if from.null(i) {
		return key.checkNullable()
	}
	start := len(d.row)
	if err := from.write(i); err != nil {
		return err
	}
	return seen.add(key, d.row[start:])
}
