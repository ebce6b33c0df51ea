package rows

import (
	"bytes"
	"fmt"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/schema"
)

// WithConstants wraps emit so that every row has the values that a file's folders give. A row that has another is refused.
func WithConstants(columns schema.Schema, constants datafile.Partition, emit func(row []byte) error) (func(row []byte) error, error) {
	if len(constants) == 0 {
		return emit, nil
	}
	root := newMember(packed.Layout(columns))
	values := map[int][]byte{}
	var members []byte
	for _, column := range root.parts {
		text, given := constants[column.Name]
		if !given {
			continue
		}
		values[column.position] = nil
		if text == nil {
			continue
		}
		var d decoder
		reason := d.appendText(column, *text)
		if reason != "" {
			return nil, fmt.Errorf("in its folders, %w", column.refuse(quoted(*text), reason))
		}
		values[column.position] = d.row
		members = append(packed.AppendMember(members, column.position), d.row...)
	}
	var filled []byte
	return func(row []byte) error {
		filled = append(filled[:0], members...)
		rest := packed.Reader(row)
		for position := rest.Member(); position >= 0; position = rest.Member() {
			column := root.parts[position]
			value := rest.Value(column.Field)
			constant, isConstant := values[position]
			if !isConstant {
				filled = append(packed.AppendMember(filled, position), value...)
			} else if !bytes.Equal(value, constant) {
				return column.refuse(quotedValue(column.Type, value), "disagrees with the file's folder")
			}
		}
		return emit(append(filled, packed.End))
	}, nil
}
