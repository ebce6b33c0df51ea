package rows

import (
	"bytes"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"

	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/model/strictjson"
)

// AppendJSON takes a field's value off packed rows, and appends it as JSON that Decode reads back.
func AppendJSON(data []byte, r *packed.Reader, f *packed.Field) []byte {
	switch f.Type.Kind {
	case schema.Struct:
		data = append(data, '{')
		for position := r.Member(); position >= 0; position = r.Member() {
			data = append(AppendJSON(append(strictjson.AppendText(data, f.Fields[position].Name), ':'), r, f.Fields[position]), ',')
		}
		return append(bytes.TrimSuffix(data, []byte(",")), '}')
	case schema.Array, schema.Map:
		data = append(data, '[')
		for mark := r.Mark(); mark != packed.End; mark = r.Mark() {
			data = append(appendItem(data, r, f, mark), ',')
		}
		return append(bytes.TrimSuffix(data, []byte(",")), ']')
	}
	value := r.Value(f)
	text := packed.Text(f.Type, value)
	switch {
	case f.Type.Kind == schema.Timestamp && f.Type.Zoned:
		text = packed.Time(f.Type, value).Format(time.RFC3339Nano)
	case f.Type.UUID:
		text = uuid.UUID(value.Bytes()).String()
	case f.Type.Clock:
		text = time.UnixMicro(value.Integer()).UTC().Format("15:04:05.999999")
	case slices.Contains([]schema.Kind{schema.Boolean, schema.Integer, schema.Float, schema.Decimal}, f.Type.Kind) && jsontext.Value(text).IsValid():
		return append(data, text...)
	}
	return strictjson.AppendText(data, text)
}

// appendItem writes a map's entry as a pair, since its key may be of any type.
func appendItem(data []byte, r *packed.Reader, f *packed.Field, mark byte) []byte {
	isMap := f.Type.Kind == schema.Map
	if isMap {
		data = append(AppendJSON(append(data, '['), r, f.Fields[0]), ',')
	}
	if mark == packed.Present {
		data = AppendJSON(data, r, f.Fields[len(f.Fields)-1])
	} else {
		data = append(data, "null"...)
	}
	if isMap {
		data = append(data, ']')
	}
	return data
}
