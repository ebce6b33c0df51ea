package strictjson

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Patch returns a function that lays a JSON object over a value. Objects merge, lists are replaced, and null leaves a
// member as it is. The ignored members of the object have no effect.
func Patch[T any](object []byte, ignored ...string) func(*T) error {
	return func(into *T) error {
		var given members
		if err := Decode(object, "", &given); err != nil {
			return err
		}
		for _, name := range ignored {
			delete(given, name)
		}
		patch, err := given.withoutNulls(1)
		if err != nil {
			return err
		}
		return Decode(patch, "", into)
	}
}

type members map[string]jsontext.Value

// withoutNulls encodes the object without its null members. It also drops those of nested objects, down to depth
// levels.
func (m members) withoutNulls(depth int) (jsontext.Value, error) {
	for name, value := range m {
		switch {
		case value.Kind() == 'n':
			delete(m, name)
		case value.Kind() == '{' && depth > 0:
			var inner members
			if err := Decode(value, name, &inner); err != nil {
				return nil, err
			}
			cleaned, err := inner.withoutNulls(depth - 1)
			if err != nil {
				return nil, err
			}
			m[name] = cleaned
		}
	}
	return json.Marshal(m, json.Deterministic(true))
}
