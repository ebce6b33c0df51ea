package strictjson

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// AppendOptional adds a rare member to an open object by reflection, unless it is nil.
func AppendOptional[T any](data []byte, name string, value *T) []byte {
	if value == nil {
		return data
	}
	encoded, _ := json.Marshal(value, json.Deterministic(true)) // only invalid UTF-8 fails
	return append(AppendName(data, name), encoded...)
}

// AppendList adds a member to an open object, unless its list is empty.
func AppendList[T any](data []byte, name string, items []T, appendItem func([]byte, T) []byte) []byte {
	if len(items) == 0 {
		return data
	}
	data = append(AppendName(data, name), '[')
	for _, item := range items {
		data = append(appendItem(data, item), ',')
	}
	data[len(data)-1] = ']'
	return data
}

// AppendName starts a member of an open object.
func AppendName(data []byte, name string) []byte {
	if data[len(data)-1] != '{' {
		data = append(data, ',')
	}
	return append(AppendText(data, name), ':')
}

// AppendText appends a JSON string.
func AppendText(data []byte, text string) []byte {
	data, _ = jsontext.AppendQuote(data, text) // only invalid UTF-8 fails
	return data
}
