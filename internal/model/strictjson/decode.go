// Package strictjson reads JSON that people wrote, and names the field at fault when it cannot.
package strictjson

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/internal/model/fault"
)

var (
	strictJSON    = json.RejectUnknownMembers(true)
	byteOrderMark = []byte("\xef\xbb\xbf")
)

// Decode reads JSON that a user wrote. Its error names the field at fault, below the field called root, if any.
func Decode[T any](data []byte, root string, into *T) error {
	return decode(data, root, into, strictJSON)
}

// DecodeLoosely is Decode, but after a failure it tries again with repeated names and broken UTF-8 allowed. A type that
// reads raw values can detect that second pass with IsLoose, and fail one item of a list instead of the whole.
func DecodeLoosely[T any](data []byte, into *T) error {
	if json.Unmarshal(data, into, strictJSON) == nil {
		return nil
	}
	return decode(data, "", into, strictJSON, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// IsLoose reports whether DecodeLoosely is on its second pass, after strict decoding has failed.
func IsLoose(dec *jsontext.Decoder) bool {
	loose, _ := json.GetOption(dec.Options(), jsontext.AllowDuplicateNames)
	return loose
}

func decode[T any](data []byte, root string, into *T, options ...json.Options) error {
	data = bytes.TrimPrefix(data, byteOrderMark)
	if err := json.Unmarshal(data, into, options...); err != nil {
		return explainJSON(data, root, err)
	}
	return nil
}

func explainJSON(data []byte, root string, err error) error {
	if len(bytes.TrimSpace(data)) == 0 {
		return fault.Invalidf("the body is empty; it must be a JSON object")
	}
	if IsUTF16(data) {
		return fault.Invalidf("the body is UTF-16; save or send it as UTF-8")
	}
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	if ok {
		return explainSyntax(data, root, syntax)
	}
	semantic, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return fault.Invalidf("the body is not valid: %v", err)
	}
	field := fieldName(root, semantic.JSONPointer)
	switch {
	case errors.Is(err, json.ErrUnknownName):
		return fault.Invalidf("unknown field %q (%s)", semantic.JSONPointer.LastToken(), field)
	case errors.Is(err, strconv.ErrRange):
		return fault.Invalidf("%s is out of range", field)
	case semantic.Err != nil && !errors.Is(err, strconv.ErrSyntax):
		return fault.Invalidf("%s: %v", field, semantic.Err)
	}
	return fault.Invalidf("%s must be %s", field, kindName(semantic.GoType))
}

func explainSyntax(data []byte, root string, err *jsontext.SyntacticError) error {
	field := fieldName(root, err.JSONPointer)
	switch {
	case errors.Is(err, jsontext.ErrDuplicateName):
		return fault.Invalidf("%s is given twice", field)
	case errors.Is(err, io.ErrUnexpectedEOF):
		return fault.Invalidf("the JSON ends too early, within %s", field)
	}
	line := 1 + bytes.Count(data[:min(int(err.ByteOffset), len(data))], []byte("\n"))
	rest := bytes.TrimSpace(data[min(int(err.ByteOffset), len(data)):])
	if bytes.HasPrefix(rest, []byte(",")) {
		return fault.Invalidf("the body has a comma too many at line %d, in %s; JSON allows none after the last item", line, field)
	}
	return fault.Invalidf("the body is not valid JSON at line %d, byte %d, in %s: %v", line, err.ByteOffset, field, err.Err)
}

// IsUTF16 recognises what Windows tools save as "Unicode", with or without a byte order mark.
func IsUTF16(data []byte) bool {
	if len(data) < 2 {
		return false
	}
	first := string(data[:2])
	return first == "\xff\xfe" || first == "\xfe\xff" || (data[0] == 0) != (data[1] == 0)
}

// fieldName turns the pointer /add/0/path into add[0].path.
func fieldName(root string, pointer jsontext.Pointer) string {
	var name strings.Builder
	name.WriteString(root)
	for token := range pointer.Tokens() {
		_, err := strconv.Atoi(token)
		if err == nil {
			name.WriteString("[" + token + "]")
		} else {
			name.WriteString("." + token)
		}
	}
	if name.Len() == 0 {
		return "the body"
	}
	return fmt.Sprintf("%.200s", strings.TrimPrefix(name.String(), "."))
}

func kindName(t reflect.Type) string {
	if t == nil {
		return "of another type"
	}
	switch t.Kind() {
	case reflect.Pointer:
		return kindName(t.Elem())
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Int, reflect.Int64:
		return "a whole number, without quotes, point or exponent"
	case reflect.Float64:
		return "a number"
	case reflect.Slice:
		return "a list"
	default:
		return "an object"
	}
}
