package rows

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/schema"
)

// Names are checked against the columns, which also finds those that differ only in case.
var jsonOptions = jsontext.AllowDuplicateNames(true)

// maxValueTextBytes refuses a value before it is copied. It leaves room for base64 and for escapes.
const maxValueTextBytes = 2 * packed.MaxRowBytes

func (d *decoder) jsonText() rowText { return rowText{Reader: d.text(), wholeRows: wholeJSONRows} }

func (d *decoder) readJSON() error { return d.decodeText(d.jsonText(), (*decoder).packJSON) }

func (d *decoder) packJSON(text io.Reader) error {
	return d.eachObject(text, func(dec *jsontext.Decoder) error {
		depth := dec.StackDepth()
		err := d.jsonStruct(dec, d.root)
		if err == nil {
			err = d.endRow()
		}
		if err == nil || !d.passOver(err) {
			return err
		}
		return finishValue(dec, depth)
	})
}

// eachObject calls read before each object of the text, which has them one after another or in one array.
func (d *decoder) eachObject(text io.Reader, read func(*jsontext.Decoder) error) error {
	dec := jsontext.NewDecoder(text, jsonOptions)
	inArray := dec.PeekKind() == '['
	if inArray {
		_, _ = dec.ReadToken() // it has been peeked at
	}
	for dec.PeekKind() == '{' {
		if err := read(dec); err != nil {
			return explainJSON(err, d.chunkedBytes, nonFiniteAdvice(dec, err))
		}
	}
	if inArray && dec.PeekKind() == ']' {
		_, _ = dec.ReadToken()
		_, err := dec.ReadToken()
		if !errors.Is(err, io.EOF) {
			return &Problem{Reason: "there is more after the array: send one array, or one object a line"}
		}
		return nil
	}
	advice := ""
	if d.rows == 0 && !inArray {
		advice = ". The rows were read as JSON: if they are CSV, give " + fmt.Sprintf(d.Advice.Format, CSV)
	}
	value, err := dec.ReadValue()
	if err == nil {
		return &Problem{Reason: shown([]byte(value)) + " is not a JSON object" + advice}
	}
	if err == io.EOF { //nolint:errorlint // the decoder returns it bare
		return nil
	}
	return explainJSON(err, d.chunkedBytes, advice)
}

// explainJSON makes a Problem of a syntax error in text that starts after so many bytes.
func explainJSON(err error, start int64, advice string) error {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	if !ok {
		return err
	}
	return &Problem{Reason: fmt.Sprintf("it is not valid JSON at byte %d: %v%s", start+syntax.ByteOffset+1, syntax.Err, advice)}
}

// nonFiniteAdvice explains a syntax error at a bare NaN or Infinity, which Python's json module writes.
func nonFiniteAdvice(dec *jsontext.Decoder, err error) string {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	if !ok {
		return ""
	}
	unread := dec.UnreadBuffer()
	rest := unread[min(max(syntax.ByteOffset-dec.InputOffset(), 0), int64(len(unread))):]
	// The decoder's buffer may end within the word.
	starts := func(word string) bool {
		return len(rest) > 0 && strings.HasPrefix(word, string(rest[:min(len(rest), len(word))]))
	}
	if !starts("NaN") && !starts("Infinity") {
		return ""
	}
	return `. JSON has no bare NaN or Infinity: send null, or a string such as "NaN"`
}

// unquote returns the text of a valid JSON string, which lasts as long as the value does.
func unquote(value jsontext.Value) []byte {
	if bytes.IndexByte(value, '\\') < 0 {
		return value[1 : len(value)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, value) // the decoder has checked it
	return text
}

func (d *decoder) jsonStruct(dec *jsontext.Decoder, m *member) error {
	if _, err := dec.ReadToken(); err != nil {
		return err
	}
	m.visits++
	// Members mostly come in the same order as in the row before.
	likely := &m.first
	var anyKnown, anyUnknown bool
	for dec.PeekKind() != '}' {
		key, err := dec.ReadValue()
		if err != nil {
			return err
		}
		name, part := unquote(key), *likely
		if part == nil || part.spelling != string(name) {
			part = m.find(string(name))
			if part != nil {
				part.spelling = string(name)
				*likely = part
			}
		}
		anyKnown, anyUnknown = anyKnown || part != nil, anyUnknown || part == nil
		if part == nil {
			err = d.jsonUnknown(dec, m, string(name))
		} else {
			likely = &part.next
			err = d.jsonMember(dec, m, part)
		}
		if err != nil {
			return err
		}
	}
	if m == d.root && anyUnknown && !anyKnown && d.events == nil {
		return &Problem{Reason: "it has none of the table's columns: if the rows are in an array inside it, send that array"}
	}
	if _, err := dec.ReadToken(); err != nil {
		return err
	}
	d.row = append(d.row, packed.End)
	return m.checkComplete()
}

func (d *decoder) jsonUnknown(dec *jsontext.Decoder, m *member, name string) error {
	value, err := dec.ReadValue()
	if err == nil && d.events != nil && m == d.root && (name == RawField || name == RawBase64Field || name == RawErrorField) {
		d.events.rescue(rawMisfit(name, value))
		return nil
	}
	if err != nil || d.IgnoreUnknown {
		return err
	}
	if d.events != nil {
		d.events.unknown(m, name, value)
		return nil
	}
	return m.unknown(name, shown([]byte(value)))
}

func (d *decoder) jsonMember(dec *jsontext.Decoder, m, part *member) error {
	if d.events != nil {
		return d.events.member(m, part)
	}
	if err := m.see(part); err != nil {
		return err
	}
	return d.jsonPresent(dec, part)
}

func (d *decoder) jsonPresent(dec *jsontext.Decoder, part *member) error {
	start := len(d.row)
	d.row = packed.AppendMember(d.row, part.position)
	isNull, err := d.jsonValue(dec, part)
	if isNull {
		d.row = d.row[:start]
	}
	return err
}

// jsonValue appends the next value, unless it is null.
func (d *decoder) jsonValue(dec *jsontext.Decoder, m *member) (isNull bool, err error) {
	if m.Type.Kind >= schema.Struct {
		kind := dec.PeekKind()
		switch {
		case kind == '{' && m.Type.Kind == schema.Struct:
			return false, d.jsonStruct(dec, m)
		case kind == '[' && m.Type.Kind == schema.Array:
			return false, d.jsonArray(dec, m)
		case (kind == '{' || kind == '[') && m.Type.Kind == schema.Map:
			return false, d.jsonMap(dec, m, kind == '[')
		}
	}
	value, err := dec.ReadValue()
	if err != nil {
		return false, err
	}
	if value[0] == 'n' {
		return true, m.checkNullable()
	}
	if len(value) > maxValueTextBytes {
		return false, packed.ErrRowTooLarge
	}
	reason := d.jsonPrimitive(m, value)
	if reason != "" {
		return false, m.refuse(shown([]byte(value)), reason)
	}
	return false, nil
}

func (d *decoder) jsonPrimitive(m *member, value jsontext.Value) string {
	kind := value.Kind()
	switch {
	case kind == '"' && m.Type.Kind == schema.String:
		d.row = packed.AppendBytes(d.row, unquote(value))
	case m.Type.Kind == schema.String && d.JSONAsText:
		d.row = packed.AppendBytes(d.row, value)
	case kind == '"':
		return d.appendText(m, string(unquote(value)))
	case kind == '0' && m.isNumeric():
		return d.appendNumber(m, string(value))
	case kind == '0':
		return d.appendEpoch(m, string(value))
	case (kind == 't' || kind == 'f') && m.Type.Kind == schema.Boolean:
		d.row = packed.AppendBoolean(d.row, kind == 't')
	default:
		return m.mismatch()
	}
	return ""
}

func (d *decoder) jsonArray(dec *jsontext.Decoder, m *member) error {
	return d.jsonItems(dec, ']', func(mark int) error { return d.jsonItem(dec, m.parts[0], mark) })
}

// jsonItems reads an array's elements or a map's entries, and tells read where the mark of each is.
func (d *decoder) jsonItems(dec *jsontext.Decoder, end jsontext.Kind, read func(mark int) error) error {
	if _, err := dec.ReadToken(); err != nil {
		return err
	}
	for dec.PeekKind() != end {
		d.row = append(d.row, packed.Present)
		if err := read(len(d.row) - 1); err != nil {
			return err
		}
		if len(d.row) > packed.MaxRowBytes {
			return packed.ErrRowTooLarge
		}
	}
	d.row = append(d.row, packed.End)
	_, err := dec.ReadToken()
	return err
}

func (d *decoder) jsonItem(dec *jsontext.Decoder, m *member, mark int) error {
	isNull, err := d.jsonValue(dec, m)
	if isNull {
		d.row[mark] = packed.Null
	}
	return err
}

// jsonMap reads an object, or pairs of key and value.
func (d *decoder) jsonMap(dec *jsontext.Decoder, m *member, inPairs bool) error {
	seen := keys{}
	entry := func(mark int) error {
		if _, err := d.jsonValue(dec, m.parts[0]); err != nil {
			return err
		}
		if err := seen.add(m.parts[0], d.row[mark+1:]); err != nil {
			return err
		}
		return d.jsonItem(dec, m.parts[1], mark)
	}
	if !inPairs {
		return d.jsonItems(dec, '}', entry)
	}
	noPair := &Problem{Column: m.Path, Reason: "is a map: give an object, or an array of [key, value] pairs"}
	pass := func(kind jsontext.Kind) error {
		token, err := dec.ReadToken()
		if err == nil && token.Kind() != kind {
			return noPair
		}
		return err
	}
	return d.jsonItems(dec, ']', func(mark int) error {
		if err := pass('['); err != nil {
			return err
		}
		if err := entry(mark); err != nil {
			return err
		}
		return pass(']')
	})
}

// appendNested converts a struct, array or map that came as JSON within a text.
func (d *decoder) appendNested(m *member, text string) (isNull bool, err error) {
	if !jsontext.Value(text).IsValid(jsonOptions) {
		return false, m.refuse(quoted(text), m.mismatch()+": write it as JSON")
	}
	isNull, err = d.jsonValue(jsontext.NewDecoder(strings.NewReader(text), jsonOptions), m)
	return isNull, explainJSON(err, 0, "")
}
