package parquet

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/parquet/metadata"

	"github.com/weir/weir/internal/format/arrowstream"
	"github.com/weir/weir/internal/model/schema"
)

// ArrowSchemaKey is where Arrow writers keep what Parquet's types cannot say, such as a zone's name or a duration's unit.
const ArrowSchemaKey = "ARROW:schema"

// maskedExtensionKey is as long as the key that names an extension type, and means nothing to the library.
const maskedExtensionKey = "ARROW:extension-name"

// HintBytes is the most that decoding a file's Arrow schema takes.
func HintBytes(meta metadata.KeyValueMetadata) int64 {
	encoded := meta.FindValue(ArrowSchemaKey)
	if encoded == nil {
		return 0
	}
	return int64(arrowstream.MaxSchemaBytes(base64.StdEncoding.DecodedLen(len(*encoded))))
}

// ApplyArrowHints adds to a file's tree what its Arrow schema says. One that cannot be decoded is ignored.
func ApplyArrowHints(root *Field, meta metadata.KeyValueMetadata) {
	encoded := meta.FindValue(ArrowSchemaKey)
	if encoded == nil {
		return
	}
	message, err := base64.StdEncoding.DecodeString(*encoded)
	if err != nil {
		return
	}
	hints, err := arrowstream.Schema(message)
	if err != nil {
		// An extension type that some library has registered can refuse its metadata, and with that the whole schema.
		hints, err = arrowstream.Schema(bytes.ReplaceAll(message, []byte(ipc.ExtensionTypeKeyName), []byte(maskedExtensionKey)))
	}
	if err != nil || hints.NumFields() != len(root.Children) {
		return
	}
	for i, column := range root.Children {
		column.hint = column.applyFieldHint(hints.Field(i))
	}
}

// applyFieldHint is applyHint, and also looks for the keys by which Polars gives a column a type of its own.
func (f *Field) applyFieldHint(hint arrow.Field) arrow.DataType {
	for i, key := range hint.Metadata.Keys() {
		if key == ipc.ExtensionTypeKeyName || key == maskedExtensionKey {
			f.Quirk = extensionQuirk(hint.Metadata.Values()[i])
		} else if strings.HasPrefix(key, "_PL_ENUM") {
			f.Quirk = "is a Polars enum"
		}
	}
	return f.applyHint(hint.Type)
}

// applyHint returns the hint without its choices of memory layout, which may not suit the rows of other files.
// It returns nil if the hint does not match the field.
func (f *Field) applyHint(hint arrow.DataType) arrow.DataType {
	switch hint := hint.(type) {
	case *arrow.DictionaryType:
		return f.applyHint(hint.ValueType)
	case arrow.ExtensionType:
		f.Quirk = extensionQuirk(hint.ExtensionName())
		return f.applyHint(hint.StorageType())
	case *arrow.LargeStringType:
		return arrow.BinaryTypes.String
	case *arrow.LargeBinaryType:
		return arrow.BinaryTypes.Binary
	case *arrow.StringViewType:
		f.Quirk = hintQuirk(hint)
		return arrow.BinaryTypes.String
	case *arrow.BinaryViewType:
		f.Quirk = hintQuirk(hint)
		return arrow.BinaryTypes.Binary
	case *arrow.TimestampType:
		isOffset := strings.IndexAny(hint.TimeZone, "+-") == 0 && hint.TimeZone != "+00:00"
		if isOffset || hint.Unit.Multiplier() > time.Microsecond {
			f.Quirk = hintQuirk(hint)
		}
	case *arrow.Date64Type:
		f.Quirk = hintQuirk(hint)
	case *arrow.DurationType:
		if f.Stored.Kind == schema.Integer {
			f.Stored.Type = schema.Type{}
			f.Stored.Unit = hint.Unit.Multiplier()
		}
	case *arrow.StructType:
		fields := f.applyChildHints(schema.Struct, hint.Fields()...)
		if fields != nil {
			return arrow.StructOf(fields...)
		}
		return nil
	case *arrow.MapType:
		fields := f.applyChildHints(schema.Map, hint.KeyField(), hint.ItemField())
		if fields != nil {
			return arrow.MapOf(fields[0].Type, fields[1].Type)
		}
		return nil
	case arrow.ListLikeType:
		if hint.ID() != arrow.LIST && hint.ID() != arrow.LARGE_LIST {
			f.Quirk = hintQuirk(hint)
		}
		fields := f.applyChildHints(schema.Array, hint.ElemField())
		if fields != nil {
			return arrow.ListOfField(fields[0])
		}
		return nil
	}
	return hint
}

func hintQuirk(hint arrow.DataType) string { return fmt.Sprintf("has the Arrow type %.80s", hint) }

func extensionQuirk(name string) string {
	return fmt.Sprintf("has the Arrow extension type %.80q", name)
}

func (f *Field) applyChildHints(expected schema.Kind, hints ...arrow.Field) []arrow.Field {
	if f.Stored.Kind != expected || len(hints) != len(f.Children) {
		return nil
	}
	fields := make([]arrow.Field, len(hints))
	for i, child := range f.Children {
		fields[i] = arrow.Field{Name: child.Name, Type: child.applyFieldHint(hints[i]), Nullable: !child.Required}
	}
	if slices.ContainsFunc(fields, func(field arrow.Field) bool { return field.Type == nil }) {
		return nil
	}
	return fields
}

// ArrowHints gives the footer metadata that passes the hints on. Readers take a hint for every column or for none.
func ArrowHints(root *Field) (metadata.KeyValueMetadata, error) {
	var fields []arrow.Field
	for _, column := range root.Children {
		if column.hint == nil {
			return nil, nil
		}
		fields = append(fields, arrow.Field{Name: column.Name, Type: column.hint, Nullable: !column.Required})
	}
	var message bytes.Buffer
	if err := ipc.NewWriter(&message, ipc.WithSchema(arrow.NewSchema(fields, nil))).Close(); err != nil {
		return nil, err
	}
	meta := metadata.NewKeyValueMetadata()
	err := meta.Append(ArrowSchemaKey, base64.StdEncoding.EncodeToString(message.Bytes()))
	return meta, err
}
