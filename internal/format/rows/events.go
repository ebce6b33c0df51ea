package rows

import (
	"bytes"
	"encoding/base64"
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
)

const (
	whiteSpace = " \t\r\n"
	// The events beyond maxLetters share letters of about letterBytes.
	maxLetters, letterBytes = 1000, 1 << 20
	maxLettersBytes         = 24 << 20
)

// Events is what DecodeEvents has found besides rows.
type Events struct {
	txlog.Salvage
	// Found has the fields that the table lacks, inside copies of the structs and arrays that it has. LacksColumn is set if it
	// lacks table.RescuedColumn too, so that the rows are incomplete.
	Found       schema.Schema
	LacksColumn bool
}

// eventReader reads JSON without ever refusing it.
type eventReader struct {
	*decoder
	Events
	dec    *jsontext.Decoder
	buffer bytes.Buffer
	// text starts with the event in hand, of which misfits have been rescued so far. unfit are columns that it must not fill.
	text    []byte
	misfits []misfit
	unfit   []*member
	// column is table.RescuedColumn, if the table has one.
	column *member
	// body is that of the last letter, and lettersBytes counts those of all.
	body         strings.Builder
	lettersBytes int
	finder       finder
}

// DecodeEvents is Decode for JSON of which nothing may be refused or lost. What does not fit a column is rescued, and an event that
// cannot be a row becomes a letter. It looks for the types of up to room new fields.
func DecodeEvents(text []byte, columns schema.Schema, options Options, room int, emit func(row []byte) error) (Events, error) {
	options.JSONAsText = true
	d := newDecoder(columns, options, emit)
	r := &eventReader{decoder: d, column: d.root.find(table.RescuedColumn), finder: finder{room: room}}
	d.events, r.dec = r, jsontext.NewDecoder(&r.buffer)
	if err := r.readAll(bytes.TrimPrefix(text, []byte("\ufeff"))); err != nil {
		return Events{}, err
	}
	r.Found = r.finder.below(d.root)
	return r.Events, nil
}

// readAll takes objects one after another, or in arrays. Any other text is kept a line at a time.
func (r *eventReader) readAll(all []byte) error {
	inArray := false
	// An event that is cut off may be read far into the next lines. Once that has cost as much as the text, each line stands alone.
	patience := len(all)
	for rest := bytes.TrimLeft(all, whiteSpace); len(rest) > 0; rest = bytes.TrimLeft(rest, whiteSpace) {
		if inArray && (rest[0] == ',' || rest[0] == ']') || !inArray && opensEvents(rest, len(all)) {
			inArray, rest = rest[0] != ']', rest[1:]
			continue
		}
		r.text = rest
		if patience < 0 {
			r.text = firstLine(rest)
		}
		size, wasted, err := r.readOne(inArray)
		if err != nil {
			return err
		}
		rest, patience = rest[size:], patience-wasted
	}
	return nil
}

// opensEvents tells an array of events from a line such as "[INFO] started".
func opensEvents(rest []byte, allBytes int) bool {
	if rest[0] != '[' {
		return false
	}
	inside := bytes.TrimLeft(rest[1:], whiteSpace)
	return bytes.HasPrefix(inside, []byte("{")) || bytes.HasPrefix(inside, []byte("]")) || len(rest) == allBytes && jsontext.Value(rest).IsValid(jsonOptions)
}

func firstLine(text []byte) []byte {
	line, _, _ := bytes.Cut(text, []byte("\n"))
	return line
}

func (r *eventReader) restart(options jsontext.Options) {
	r.buffer = *bytes.NewBuffer(r.text)
	r.dec.Reset(&r.buffer, jsonOptions, options)
}

// readOne returns how many bytes of the text the event has, and how many more it has read in vain.
func (r *eventReader) readOne(inArray bool) (size, wasted int, err error) {
	if r.text[0] == '{' {
		size, err = r.readObject()
		_, isSyntax := errors.AsType[*jsontext.SyntacticError](err)
		if !isSyntax {
			return size, 0, err
		}
	}
	if r.text[0] == '{' || inArray {
		r.restart(jsontext.AllowInvalidUTF8(true))
		value, err := r.dec.ReadValue()
		if err == nil {
			return len(value), 0, r.keepRaw(value)
		}
		wasted = len(r.text)
		syntax, isSyntax := errors.AsType[*jsontext.SyntacticError](err)
		if isSyntax && syntax.ByteOffset > 0 {
			wasted = int(syntax.ByteOffset)
		}
	}
	if inArray && r.text[0] == '{' {
		size, read := elementBytes(r.text)
		if size > 0 {
			return size, 0, r.keepRaw(r.text[:size])
		}
		wasted = max(wasted, read)
	}
	line := firstLine(r.text)
	return len(line), max(0, wasted-len(line)), r.keepRaw(bytes.TrimSuffix(line, []byte("\r")))
}

// elementBytes finds the end of an array's object that is no JSON, such as one with Python's NaN, by its braces. size is 0 if it is cut off.
func elementBytes(text []byte) (size, read int) {
	depth, inString := 0, false
	for i := 0; i < len(text); i++ {
		c := text[i]
		switch {
		case inString && c == '\n':
			return 0, i
		case inString && c == '\\':
			i++
		case c == '"':
			inString = !inString
		case !inString && c == '{':
			depth++
		case !inString && c == '}':
			depth--
			if depth == 0 {
				return i + 1, i + 1
			}
		}
	}
	return 0, len(text)
}

// readObject reads an event again if one of its values cannot name a partition.
func (r *eventReader) readObject() (size int, err error) {
	for r.unfit = r.unfit[:0]; ; {
		r.restart(jsonOptions)
		r.row, r.misfits = r.row[:0], r.misfits[:0]
		cause := r.jsonStruct(r.dec, r.root)
		if cause != nil && !isUnfit(cause) {
			return 0, cause
		}
		if err := finishValue(r.dec, 0); err != nil {
			return 0, err
		}
		size = int(r.dec.InputOffset())
		if cause != nil {
			return size, r.addLetter(r.text[:size], cause)
		}
		cause = r.endEvent()
		if !isUnfit(cause) {
			return size, cause
		}
		if !r.blame(cause) {
			return size, r.addLetter(r.text[:size], cause)
		}
	}
}

// isUnfit reports whether an error is about one value or row alone.
func isUnfit(err error) bool {
	_, isProblem := errors.AsType[*Problem](err)
	return isProblem || errors.Is(err, packed.ErrRowTooLarge)
}

// finishValue reads on until a decoder is back at a depth.
func finishValue(dec *jsontext.Decoder, depth int) error {
	for dec.StackDepth() > depth {
		if _, err := dec.ReadToken(); err != nil {
			return err
		}
	}
	return nil
}

// keepRaw makes a row of text that is no JSON object.
func (r *eventReader) keepRaw(text []byte) error {
	quoted, _ := jsontext.AppendQuote(nil, text) // it replaces what is not UTF-8
	r.row, r.misfits = append(r.row[:0], packed.End), append(r.misfits[:0], rawMisfit(RawField, quoted))
	if !utf8.Valid(text) {
		exact := append(base64.StdEncoding.AppendEncode([]byte{'"'}, text), '"')
		r.misfits = append(r.misfits, rawMisfit(RawBase64Field, exact))
	}
	r.root.visits++
	cause := r.root.checkComplete()
	if cause == nil {
		cause = r.endEvent()
	}
	if !isUnfit(cause) {
		return cause
	}
	return r.addLetter(r.rescuedObject(), cause)
}

func (r *eventReader) addLetter(event []byte, cause error) error {
	const maxReasonBytes = 500
	r.lettersBytes += len(event) + 1
	if r.lettersBytes > maxLettersBytes {
		return ErrTooLarge
	}
	if len(r.Letters) <= maxLetters || r.body.Len() >= letterBytes {
		r.Letters = append(r.Letters, txlog.Letter{Reason: ident.Clip(cause.Error(), maxReasonBytes)})
		r.body.Reset()
	} else {
		r.body.WriteByte('\n')
	}
	r.body.Write(event)
	letter := &r.Letters[len(r.Letters)-1]
	letter.Events++
	letter.Body = r.body.String()
	return nil
}
