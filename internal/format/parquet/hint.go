package parquet

import (
	"bytes"
	"encoding/base64"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/parquet/metadata"
)

// Arrow writers keep under this key what Parquet's types cannot say, such as a zone's name or a duration's unit.
const arrowSchemaKey = "ARROW:schema"

// applyArrowHints adds to a file's tree what its Arrow schema says. One that cannot be decoded is ignored.
func applyArrowHints(root *field, meta metadata.KeyValueMetadata) {
	encoded := meta.FindValue(arrowSchemaKey)
	if encoded == nil {
		return
	}
	message, err := base64.StdEncoding.DecodeString(*encoded)
	if err != nil {
		return
	}
	reader, err := ipc.NewReader(bytes.NewReader(message))
	if err != nil {
		return
	}
	defer reader.Release()
	hints := reader.Schema()
	if hints == nil || hints.NumFields() != len(root.children) {
		return
	}
	for i, column := range root.children {
		column.hint = column.applyHint(hints.Field(i).Type)
	}
}

// applyHint returns the hint without its choices of memory layout, which may not suit the rows of other files.
// It returns nil if the hint does not match the field.
func (f *field) applyHint(hint arrow.DataType) arrow.DataType {
	switch hint := hint.(type) {
	case *arrow.DictionaryType:
		return f.applyHint(hint.ValueType)
	case arrow.ExtensionType:
		f.unusual = true
		return f.applyHint(hint.StorageType())
	case *arrow.LargeStringType, *arrow.StringViewType:
		return arrow.BinaryTypes.String
	case *arrow.LargeBinaryType, *arrow.BinaryViewType:
		return arrow.BinaryTypes.Binary
	case *arrow.Date64Type:
		f.unusual = true
	case *arrow.DurationType:
		if f.leaf.kind == kindInteger {
			f.leaf.kind = kindDuration
			f.leaf.unit = hint.Unit.Multiplier()
		}
	case *arrow.StructType:
		fields := f.applyChildHints(shapeStruct, hint.Fields()...)
		if fields != nil {
			return arrow.StructOf(fields...)
		}
		return nil
	case *arrow.MapType:
		fields := f.applyChildHints(shapeMap, hint.KeyField(), hint.ItemField())
		if fields != nil {
			return arrow.MapOf(fields[0].Type, fields[1].Type)
		}
		return nil
	case arrow.ListLikeType:
		f.unusual = f.unusual || hint.ID() != arrow.LIST && hint.ID() != arrow.LARGE_LIST
		fields := f.applyChildHints(shapeList, hint.ElemField())
		if fields != nil {
			return arrow.ListOfField(fields[0])
		}
		return nil
	}
	return hint
}

func (f *field) applyChildHints(expected shape, hints ...arrow.Field) []arrow.Field {
	if f.shape != expected || len(hints) != len(f.children) {
		return nil
	}
	fields := make([]arrow.Field, len(hints))
	for i, child := range f.children {
		fields[i] = arrow.Field{Name: child.name, Type: child.applyHint(hints[i].Type), Nullable: !child.required}
	}
	if slices.ContainsFunc(fields, func(field arrow.Field) bool { return field.Type == nil }) {
		return nil
	}
	return fields
}

// arrowHints gives the footer metadata that passes the hints on. Readers take a hint for every column or for none.
func arrowHints(root *field) (metadata.KeyValueMetadata, error) {
	var fields []arrow.Field
	for _, column := range root.children {
		if column.hint == nil {
			return nil, nil
		}
		fields = append(fields, arrow.Field{Name: column.name, Type: column.hint, Nullable: !column.required})
	}
	var message bytes.Buffer
	if err := ipc.NewWriter(&message, ipc.WithSchema(arrow.NewSchema(fields, nil))).Close(); err != nil {
		return nil, err
	}
	meta := metadata.NewKeyValueMetadata()
	err := meta.Append(arrowSchemaKey, base64.StdEncoding.EncodeToString(message.Bytes()))
	return meta, err
}
