package rows

import (
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/schema"
)

const (
	// maxGuesses bounds the fields that input can add. More point to objects whose keys are data.
	maxGuesses = 5000
	// maxPathBytes bounds a new field's name with those of its parents, which every field below it repeats.
	maxPathBytes = 1024
)

var elementName = []byte("element")

// Inference finds types for the fields of JSON and CSV that a table lacks.
type Inference struct {
	// Types gives those of some new columns, by name in lower case.
	Types map[string]schema.Type
	// Rows counts those of all inputs.
	Rows int64

	known   schema.Schema
	root    *guess
	guesses int
	notes   []string
}

// guess is what has been seen of one field.
type guess struct {
	schema.Field
	path string
	// settled is set if the type is the table's or the user's.
	settled bool
	seen    look
	census  census
	// vote is that of the CSV input in hand.
	vote localeVote
	// example is a value that could be misread, and reading a note on those that were read in a locale.
	example, reading string
	// mixed names cells that no one locale reads.
	mixed  string
	parts  []*guess
	byName map[string]*guess
	// first is the part that came first in the last value, and next what followed this one.
	first, next *guess
}

// NewInference starts from a table's columns, which may be nil.
func NewInference(known schema.Schema) *Inference {
	return &Inference{known: known, root: settledGuess(schema.Field{Type: schema.StructOf(known)}, "")}
}

func settledGuess(field schema.Field, path string) *guess {
	g := &guess{Field: field, path: path, settled: true, byName: map[string]*guess{}}
	for _, part := range field.Type.Fields {
		g.add(settledGuess(part, g.pathOf(part.Name)))
	}
	return g
}

func (g *guess) pathOf(name string) string { return strings.TrimPrefix(g.path+"."+name, ".") }

func (g *guess) add(part *guess) {
	g.parts = append(g.parts, part)
	g.byName[strings.ToLower(part.Name)] = part
}

// part finds or adds a struct's member, or an array's element.
func (in *Inference) part(g *guess, name string) (*guess, error) {
	part := g.byName[strings.ToLower(name)]
	if part != nil {
		return part, nil
	}
	in.guesses++
	if in.guesses > maxGuesses {
		return nil, &Problem{Reason: fmt.Sprintf("there are more than %d fields: create the table first, with a map for keys that are data", maxGuesses)}
	}
	if len(g.path)+len(name) > maxPathBytes {
		return nil, &Problem{Reason: fmt.Sprintf("the name %s has more than %d bytes, with those of its parents", quoted(name), maxPathBytes)}
	}
	part = &guess{Field: schema.Field{Name: strings.Clone(name)}, path: g.pathOf(name), byName: map[string]*guess{}}
	if g == in.root {
		part.Type, part.settled = in.Types[strings.ToLower(name)]
	}
	g.add(part)
	return part, nil
}

// Add reads the whole of one input, whose name is for Notes. It returns the Options.Locales with which to decode that input,
// and fails as Decode does.
func (in *Inference) Add(name string, input io.Reader, options Options) (Locales, error) {
	d := &decoder{Options: options, root: newMember(packed.Layout(in.known)), input: &rowLimit{Reader: input, limit: options.MaxBytes}}
	defer func() { in.Rows += d.rows }()
	if options.Format == CSV {
		locales, err := in.addCSV(d, name)
		return locales, d.explain(err)
	}
	return nil, d.explain(in.addText(d, d.jsonText(), func(in *Inference, d *decoder, text io.Reader) error { return in.addJSON(d, text, name) }))
}

func (in *Inference) addJSON(d *decoder, text io.Reader, input string) error {
	return d.eachObject(text, func(dec *jsontext.Decoder) (err error) {
		if d.IgnoreUnknown {
			err = dec.SkipValue()
		} else {
			err = in.addValue(dec, in.root, place{input: input, row: d.rows + 1})
		}
		if err == nil {
			d.countRow()
		}
		return err
	})
}

func (in *Inference) addValue(dec *jsontext.Decoder, g *guess, at place) error {
	kind := dec.PeekKind()
	isOpen := !g.settled || kind == '{' && g.Type.Kind == schema.Struct || kind == '[' && g.Type.Kind == schema.Array
	switch {
	case !isOpen || g.census.isSurelyText():
		return dec.SkipValue()
	case kind == '{' || kind == '[':
		return in.addNested(dec, g, kind, at)
	}
	value, err := dec.ReadValue()
	if err != nil {
		return err
	}
	l := lookOfJSON(value)
	if kind == '"' {
		value = unquote(value)
	}
	g.seen |= l
	g.census.add(l, string(value[:min(len(value), shownBytes+1)]), at)
	return nil
}

func (in *Inference) addNested(dec *jsontext.Decoder, g *guess, kind jsontext.Kind, at place) error {
	if _, err := dec.ReadToken(); err != nil {
		return err
	}
	if dec.StackDepth() > schema.MaxDepth {
		return &Problem{Column: g.path, Reason: fmt.Sprintf("is nested more than %d deep", schema.MaxDepth)}
	}
	l, end, outline := looksArray, jsontext.Kind(']'), "[…]"
	if kind == '{' {
		l, end, outline = looksStruct, '}', "{…}"
	}
	g.seen |= l
	g.census.add(l, outline, at)
	// Members mostly come in the same order as in the row before.
	likely := &g.first
	for dec.PeekKind() != end {
		name := elementName
		if kind == '{' {
			key, err := dec.ReadValue()
			if err != nil {
				return err
			}
			name = unquote(key)
		}
		part := *likely
		if part == nil || part.Name != string(name) {
			var err error
			if part, err = in.part(g, string(name)); err != nil {
				return err
			}
		}
		*likely, likely = part, &part.next
		if err := in.addValue(dec, part, at); err != nil {
			return err
		}
	}
	_, err := dec.ReadToken()
	return err
}

// Schema returns the table's columns with the new fields, which have no ids.
func (in *Inference) Schema() (schema.Schema, error) {
	root, err := in.root.field()
	return root.Type.Fields, err
}

// Notes tells what the user might not expect: titles that were left out, local spellings, and some types of new fields.
func (in *Inference) Notes() []string { return in.root.appendNotes(in.notes) }

func (g *guess) appendNotes(notes []string) []string {
	name, _ := g.typeName() // Schema reports the error
	why := g.census.explain(name)
	if !g.settled && why != "" {
		notes = append(notes, fmt.Sprintf("Column %q is a %s, %s.", g.path, name, why))
	}
	if !g.settled && name == "string" {
		return notes
	}
	if g.reading != "" {
		notes = append(notes, g.reading)
	}
	for _, part := range g.parts {
		notes = part.appendNotes(notes)
	}
	return notes
}

func (g *guess) field() (field schema.Field, err error) {
	field = g.Field
	if g.settled && g.mixed != "" {
		return field, fmt.Errorf("column %q is of the type %v, and has no one spelling: %s", g.path, g.Type, g.mixed)
	}
	if !g.settled {
		name, err := g.typeName()
		field.Type = schema.Named(name)
		if err != nil {
			return field, err
		}
	}
	field.Type.Fields = nil
	if !field.Type.Nested() {
		return field, nil
	}
	for _, part := range g.parts {
		inner, err := part.field()
		if err != nil {
			return field, err
		}
		field.Type.Fields = append(field.Type.Fields, inner)
	}
	if field.Type.Fields == nil && field.Type.Kind == schema.Array {
		field.Type = schema.ArrayOf(schema.Named("string"))
	}
	if field.Type.Fields == nil && field.Type.Kind == schema.Struct && g.path != "" {
		field.Type = schema.MapOf(schema.Named("string"), schema.Named("string"))
	}
	return field, nil
}

func (g *guess) typeName() (string, error) {
	doubt := func(what, advice string) (string, error) {
		if g.mixed != "" {
			what += ", and " + g.mixed
		}
		return "", fmt.Errorf("column %q has values such as %s, which look like %s: %s, or keep them as text with --type %s=string",
			g.path, g.example, what, advice, g.path)
	}
	switch {
	case g.seen&looksGrouped != 0 && g.seen.only(numbers|looksGrouped):
		return doubt("numbers in a local spelling", numberAdvice)
	case g.seen&looksLocalDate != 0 && g.seen.only(times|looksLocalDate):
		return doubt("dates in a local spelling", dateAdvice)
	}
	for _, candidate := range typesByLook {
		if g.seen.only(candidate.takes) && g.seen != looksNotFinite {
			return candidate.name, nil
		}
	}
	return "string", nil
}
